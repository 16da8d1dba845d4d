"""Storing, replacing and deleting batches of labelled rows."""

from collections.abc import Callable
from uuid import uuid4

from classifyd.catalog import summaries
from classifyd.catalog.replies import Page, Reply, moment, page_of
from classifyd.errors import NotFound, PreconditionFailed
from classifyd.limits import Limits
from classifyd.store import Store, Transaction, records
from classifyd.store.records.batches import BatchRecord
from classifyd.store.records.networks import NetworkRecord
from classifyd.store.records.paging import Window
from classifyd.store.records.retries import Retry
from classifyd.tables import Summary, Table, load_batch, prepare_batch

# Small batches live in the database: a file each would cost two more syncs and a slow job start.
_INLINE_BYTES = 32 * 1024


def describe(batch: BatchRecord) -> Reply:
    return {
        "id": batch.id,
        "revision": batch.added,
        "rows": batch.rows,
        "warnings": batch.warnings,
        "created_at": moment(batch.created_at),
    }


def put(
    store: Store,
    name: str,
    batch_id: str | None,
    read_table: Callable[[], Table],
    limits: Limits,
    retry: Retry | None = None,
    *,
    replace: bool = True,
) -> tuple[Reply, bool]:
    """Store the batch whole, in place of any with that id. Also tells whether it is new."""
    with store.reading() as transaction:
        network = records.networks.named(transaction, name)
        known = Summary.from_json(network.summary)
        if replaced := _to_replace(transaction, network, batch_id, replace):
            # A replacement need not agree with what it replaces.
            known = summaries.without(transaction, network, replaced)
    prepared = prepare_batch(
        read_table(),
        label=network.label,
        classes=network.classes,
        columns=network.kinds,
        known=known,
        limits=limits,
        class_map=network.policy.class_map,
    )
    with (
        store.blobs.staged(prepared.data, "arrows", _INLINE_BYTES) as blob,
        store.writing(name) as transaction,
    ):
        records.retries.refuse_repeat(transaction, retry)
        store.blobs.confirm(blob)
        network = records.networks.by_id(transaction, network.id)
        clock = network.clock + 1
        replaced = _to_replace(transaction, network, batch_id, replace)
        if replaced:
            records.batches.mark_removed(transaction, replaced, clock)
        batch = records.batches.add(
            transaction,
            blob,
            network_id=network.id,
            id=batch_id or uuid4().hex,
            position=replaced.position if replaced else clock,
            added=clock,
            rows=prepared.rows,
            summary=prepared.summary.to_json(),
            warnings=[warning.to_json() for warning in prepared.warnings],
        )
        if replaced:
            summary = summaries.after_changing(transaction, network, batch)
        else:
            summary = summaries.after_adding(transaction, network, batch, prepared.summary)
        if network.classes:
            summary.class_counts(network.classes)  # They may have been declared meanwhile.
        new_rows = network.new_rows + (
            0 if replaced and replaced.sha256 == blob.sha256 else batch.rows
        )
        records.networks.change(
            transaction, network, clock=clock, summary=summary.to_json(), new_rows=new_rows
        )
        reply = records.retries.remember(transaction, retry, network.id, describe(batch))
    if replaced:
        purge(store)
    return reply, replaced is None


def read(store: Store, name: str, batch_id: str) -> Reply:
    with store.reading() as transaction:
        return describe(_existing(transaction, records.networks.named(transaction, name), batch_id))


def read_rows(store: Store, name: str, batch_id: str) -> Table:
    with store.reading() as transaction:
        batch = _existing(transaction, records.networks.named(transaction, name), batch_id)
        blob = records.batches.content(transaction, batch)
    return load_batch(store.blobs.read(blob, f"batch {batch_id!r}"))


def read_page(store: Store, name: str, window: Window) -> Page:
    with store.reading() as transaction:
        network = records.networks.named(transaction, name)
        batches = records.batches.page(transaction, network.id, window)
    return page_of(batches, window.limit, describe, lambda batch: batch.position)


def delete(store: Store, name: str, batch_id: str) -> None:
    with store.deleting(name) as transaction:
        network = records.networks.named(transaction, name)
        clock = network.clock + 1
        batch = _existing(transaction, network, batch_id)
        records.batches.mark_removed(transaction, batch, clock)
        summary = summaries.after_changing(transaction, network, batch)
        records.networks.change(transaction, network, clock=clock, summary=summary.to_json())
        files = records.batches.purge(transaction, network.id)
    store.blobs.discard(files)


def purge(store: Store) -> None:
    """Erase the deleted and replaced batches that no unfinished job still trains on."""
    while True:
        with store.reading() as transaction:
            networks = records.batches.networks_to_purge(transaction)
        if not networks:
            return
        for network_id, name in networks.items():
            with store.deleting(name) as transaction:
                files = records.batches.purge(transaction, network_id)
            store.blobs.discard(files)


def _to_replace(
    transaction: Transaction, network: NetworkRecord, batch_id: str | None, allowed: bool
) -> BatchRecord | None:
    batch = records.batches.find(transaction, network.id, batch_id) if batch_id else None
    if batch and not allowed:
        detail = f"The network {network.name!r} has a batch {batch_id!r} already."
        raise PreconditionFailed("batch_exists", detail)
    return batch


def _existing(transaction: Transaction, network: NetworkRecord, batch_id: str) -> BatchRecord:
    if batch := records.batches.find(transaction, network.id, batch_id):
        return batch
    raise NotFound("batch_not_found", f"The network {network.name!r} has no batch {batch_id!r}.")
