"""Correcting the label of a row that has no key, only a number in its batch."""

from classifyd.catalog import batches, summaries
from classifyd.catalog.replies import Reply
from classifyd.errors import Conflict, Invalid, NotFound, Overtaken
from classifyd.store import Store, Transaction, records
from classifyd.store.records.networks import NetworkRecord
from classifyd.tables import BatchFile, Summary
from classifyd.tables.cells import quoted, spell
from classifyd.tables.edit import relabel_row
from classifyd.tables.parse.labels import class_places
from classifyd.tables.typed import Label


def relabel(store: Store, name: str, batch_id: str, row: int, label: Label) -> Reply:
    """In place, since a new revision would count all of the batch's rows as newly arrived."""
    with store.reading() as transaction:
        network = _relabellable(transaction, name)
        chosen = _class_named(network, label)
        batch = batches.existing(transaction, network, batch_id)
        old, summary = records.batches.with_summary(transaction, batch)
    file = BatchFile(store.blobs.read(old, f"batch {batch_id!r}"))
    if row not in file.row_numbers:
        raise NotFound("row_not_found", f"The batch {batch_id!r} has no row {row}.")
    changed = relabel_row(file, row, chosen, summary)
    with batches.staged(store, changed.data) as blob, store.writing(name) as transaction:
        store.blobs.confirm(blob)
        network = _relabellable(transaction, name)
        _class_named(network, chosen)
        if batches.existing(transaction, network, batch_id) != batch:
            raise Overtaken
        records.batches.rewrite(transaction, batch, blob, changed.summary)
        whole = summaries.after_changing(transaction, network, batch).to_json()
        records.networks.change(transaction, network, summary=whole, new_rows=network.new_rows + 1)
    store.blobs.discard([old.file])
    return {"label": chosen}


def _relabellable(transaction: Transaction, name: str) -> NetworkRecord:
    network = records.networks.named(transaction, name)
    if network.policy.key:
        detail = f"The network {name!r} has a key. Correct the row by that, under `rows`."
        raise Conflict("has_key_column", detail)
    if records.jobs.unfinished(transaction, network.id):
        detail = "A job is training on these rows. Wait for it to end, or cancel it."
        raise Conflict("job_unfinished", detail)
    return network


def _class_named(network: NetworkRecord, label: Label) -> Label:
    """A correction makes no new class, but may use a name that `class_map` gives."""
    stored = [name for name, _ in Summary.from_json(network.summary).class_counts(None)]
    classes = network.allowed_labels or [*stored, *network.policy.class_map.values()]
    if (place := class_places([spell(label)], classes, True)[0]) < 0:
        detail = f"{quoted([spell(label)])} is not one of the network's classes."
        raise Invalid("unknown_class", detail, column=network.label)
    return classes[int(place)]
