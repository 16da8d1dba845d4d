"""Keeps the indexes of a network's keys, and the counts that follow from them.

Nothing is rewritten when a row is replaced. The earlier one stays in its batch, and whoever reads
the indexes passes it over.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from classifyd.errors import Conflict, Invalid
from classifyd.store import Store, Transaction, records
from classifyd.store.records.networks import NetworkRecord
from classifyd.tables import Summary
from classifyd.tables.row_keys import ENTRY, Index, are_current, hash_label, index_batch


def key_column(network: NetworkRecord) -> str:
    if network.policy.key is None:
        detail = f"The network {network.name!r} has no key. Set `key` to a column that names rows."
        raise Conflict("no_key_column", detail)
    return network.policy.key


def joined(indexes: Iterable[Index]) -> Index:
    # As bytes, since numpy joins arrays of records one field at a time.
    return np.frombuffer(b"".join(index.data for index in indexes), ENTRY)


def present(transaction: Transaction, network: NetworkRecord) -> Index:
    """Of every stored row, earliest first. Empty if the network has no key."""
    if network.policy.key is None:
        return joined([])
    return joined(records.row_keys.at(transaction, network.id, network.clock).values())


def count_replaced(transaction: Transaction, network: NetworkRecord) -> NetworkRecord:
    """Call after any change to the network's batches, once its clock has moved."""
    index = present(transaction, network)
    labels = Counter(map(str, index["label"][~are_current(index["key"])].tolist()))
    if labels == network.replaced_rows:
        return network
    return records.networks.change(transaction, network, replaced_rows=dict(labels))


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
    if column := network.policy.key:
        blobs = records.batches.contents_at(transaction, network.id, network.clock)
        for batch in records.past_batches.at(transaction, network.id, network.clock):
            if (index := ready.get(blobs[batch.id].sha256)) is None:
                data = store.blobs.read(blobs[batch.id], f"batch {batch.id!r}")
                index = _index(batch.id, data, column)
            records.row_keys.save(transaction, network.id, batch.added, index)
    return count_replaced(transaction, network)


def _index(batch_id: str, data: bytes, column: str) -> Index:
    try:
        return index_batch(data, column)
    except Invalid as fault:
        detail = f"The batch {batch_id!r} must be replaced or deleted first. {fault.detail}"
        raise Invalid(fault.code, detail, column=column) from None
