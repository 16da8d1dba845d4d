"""Keeps the index of a network's keys, and the counts that follow from it.

Nothing is rewritten when a row is replaced. The earlier one stays in its batch, and whoever reads
the index passes it over.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from classifyd.errors import Conflict, Invalid
from classifyd.store import Store, Transaction, records
from classifyd.store.key_index import (
    Index,
    are_current,
    count_changed,
    hash_keys,
    hash_label,
    index_batch,
    joined,
)
from classifyd.store.records.batches import BatchRecord
from classifyd.store.records.networks import NetworkRecord
from classifyd.tables import Summary


def key_column(network: NetworkRecord) -> str:
    if network.policy.key is None:
        detail = f"The network {network.name!r} has no key. Set `key` to a column that names rows."
        raise Conflict("no_key_column", detail)
    return network.policy.key


def reindex(
    transaction: Transaction, network: NetworkRecord, old: BatchRecord | None, new: Index
) -> tuple[NetworkRecord, int]:
    """Call before one batch goes or another comes, or both. Also counts the rows that change."""
    gone = records.row_keys.of_batches(transaction, network.id, [old.added] if old else [])
    before = records.row_keys.present(transaction, network.id, joined(gone, new)["key"])
    after = joined(before[before["batch"] != old.added] if old else before, new)
    records.row_keys.add(transaction, network.id, new)
    return recount(transaction, network, before, after), count_changed(new, before)


def recount(
    transaction: Transaction, network: NetworkRecord, before: Index, after: Index
) -> NetworkRecord:
    """From all the entries that some keys had, and all that they have now."""
    replaced = Counter(network.replaced_rows) - _replaced(before) + _replaced(after)
    if replaced == network.replaced_rows:
        return network
    return records.networks.change(transaction, network, replaced_rows=dict(replaced))


def _replaced(index: Index) -> Counter[str]:
    return Counter(map(str, index["label"][~are_current(index["key"])].tolist()))


def current(transaction: Transaction, network: NetworkRecord, keys: Iterable[str]) -> Index:
    """The entries of the latest rows with those keys."""
    key_column(network)
    found = records.row_keys.present(transaction, network.id, hash_keys(keys))
    return found[are_current(found["key"])]


def current_summary(network: NetworkRecord) -> Summary:
    """Its rows and labels leave the replaced rows out."""
    summary, replaced = Summary.from_json(network.summary), Counter(network.replaced_rows)
    labels = [(name, count - replaced[str(hash_label(name))]) for name, count in summary.labels]
    kept = [(name, count) for name, count in labels if count]
    return replace(summary, rows=summary.rows - replaced.total(), labels=kept)


def index_ahead(store: Store, name: str, column: str) -> dict[str, Index]:
    """By checksum, the indexes that a new key needs. Making them is too slow for the lock."""
    with store.reading() as transaction:
        network = records.networks.named(transaction, name)
        if column == network.policy.key:
            return {}
        blobs = records.batches.contents_at(transaction, network.id, network.clock)
    return {
        blob.sha256: _index(batch_id, store.blobs.read(blob, f"batch {batch_id!r}"), column)
        for batch_id, blob in blobs.items()
    }


def adopt(
    store: Store, transaction: Transaction, network: NetworkRecord, ready: Mapping[str, Index]
) -> NetworkRecord:
    """The network's key has just changed. Predictions recorded under the old one are erased."""
    for job in records.jobs.unfinished(transaction, network.id):
        detail = f"The key cannot change while job {job.id} is unfinished. Wait, or cancel it."
        raise Conflict("job_unfinished", detail)
    records.row_keys.clear(transaction, network.id)
    records.predictions.clear(transaction, network.id)
    indexes = {}
    if column := network.policy.key:
        blobs = records.batches.contents_at(transaction, network.id, network.clock)
        for batch in records.batches.sources_at(transaction, network.id, network.clock):
            if (index := ready.get(blobs[batch.id].sha256)) is None:
                data = store.blobs.read(blobs[batch.id], f"batch {batch.id!r}")
                index = _index(batch.id, data, column)
            index["batch"] = batch.added
            records.row_keys.add(transaction, network.id, index)
            indexes[batch.added] = index.tobytes()  # Two batches may have the same contents.
    replaced = _replaced(joined(*(indexes[revision] for revision in sorted(indexes))))
    return records.networks.change(transaction, network, replaced_rows=dict(replaced))


def _index(batch_id: str, data: bytes, column: str) -> Index:
    try:
        return index_batch(data, column)
    except Invalid as fault:
        detail = f"The batch {batch_id!r} must be replaced or deleted first. {fault.detail}"
        raise Invalid(fault.code, detail, column=column) from None
