"""The index from a network's keys to its stored rows.

A record has one batch's entries for the keys in one bucket. So a key is found in a few records,
however many batches there are, and the largest batch adds no more records than there are buckets.

An emptied batch still tells which versions learned from a key. Its entries move to a few wide
buckets, numbered below 0, where uploads do not meet them.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Select, bindparam, delete, exists, select

from classifyd.store.database.schema import batches, row_keys
from classifyd.store.database.transactions import Transaction, append_rows, in_parts
from classifyd.store.key_index import Index, are_among, joined

Keys = NDArray[np.uint64]

_BITS, _PAST_BITS = 16, 8

_OWN = row_keys.c.network_id == bindparam("owner")
_ENTRIES = select(row_keys.c.entries).where(_OWN)
_OF_BATCHES = _ENTRIES.where(row_keys.c.added.in_(bindparam("some")))
_IN_BUCKETS = _ENTRIES.where(row_keys.c.bucket.in_(bindparam("some")))
_PRESENT_IN_BUCKETS = _IN_BUCKETS.where(
    exists().where(
        batches.c.network_id == row_keys.c.network_id,
        batches.c.added == row_keys.c.added,
        batches.c.removed.is_(None),
    )
)


def add(transaction: Transaction, network_id: str, index: Index, *, past: bool = False) -> None:
    """The entries are all of one batch."""
    if not len(index):
        return
    index = index.take(np.argsort(index["key"]))
    buckets, starts = np.unique(_buckets(index["key"], past), return_index=True)
    data, revision = index.tobytes(), int(index["batch"][0])
    spans = pairwise([*(starts * index.itemsize).tolist(), len(data)])
    rows = [
        (network_id, revision, bucket, data[start:end])
        for bucket, (start, end) in zip(buckets.tolist(), spans, strict=True)
    ]
    append_rows(transaction, row_keys, row_keys.c.keys(), rows)


def present(transaction: Transaction, network_id: str, keys: Keys) -> Index:
    """The entries with those keys in the batches that are not removed, earliest first."""
    buckets = np.unique(_buckets(keys, past=False)).tolist()
    found = _read(transaction, _PRESENT_IN_BUCKETS, network_id, buckets)
    return _in_order(found[are_among(found["key"], np.sort(keys))])


def every(transaction: Transaction, network_id: str, key: Keys) -> Index:
    """Those with one key, in removed batches too."""
    found = _read(transaction, _IN_BUCKETS, network_id, _both_buckets(key))
    return _in_order(found[found["key"] == key])


def of_batches(transaction: Transaction, network_id: str, revisions: Sequence[int]) -> Index:
    return _in_order(_read(transaction, _OF_BATCHES, network_id, revisions))


def erase(transaction: Transaction, network_id: str, key: Keys, revision: int) -> None:
    for past, bucket in enumerate(_both_buckets(key)):
        taken = _take(transaction, network_id, revision, [bucket])
        add(transaction, network_id, taken[taken["key"] != key], past=bool(past))


def retire(
    transaction: Transaction, network_id: str, revision: int, most: int, *, keep: bool
) -> int:
    """Delete up to that many of a batch's records, or to `keep` them, move them. Gives how many."""
    query = select(row_keys.c.bucket).where(_OWN, row_keys.c.added == revision)
    query = query.where(row_keys.c.bucket >= 0) if keep else query
    first = query.order_by(row_keys.c.bucket).limit(most)
    buckets = transaction.scalars(first, {"owner": network_id}).all()
    taken = _take(transaction, network_id, revision, buckets)
    if keep:
        add(transaction, network_id, taken, past=True)
    return len(buckets)


def clear(transaction: Transaction, network_id: str) -> None:
    transaction.execute(delete(row_keys).where(_OWN), {"owner": network_id})


def _buckets(keys: Keys, past: bool) -> NDArray[np.int64]:
    top: NDArray[np.int64] = (keys >> np.uint64(64 - (_PAST_BITS if past else _BITS))).astype(
        np.int64
    )
    return top - 2**_PAST_BITS if past else top


def _both_buckets(key: Keys) -> list[int]:
    return [_buckets(key, past).item() for past in (False, True)]


def _take(
    transaction: Transaction, network_id: str, revision: int, buckets: Sequence[int]
) -> Index:
    chosen = (_OWN, row_keys.c.added == revision, row_keys.c.bucket.in_(bindparam("some")))
    query: Any = delete(row_keys).where(*chosen).returning(row_keys.c.entries)
    return _read(transaction, query, network_id, buckets)


def _read(
    transaction: Transaction, query: Select[Any], network_id: str, numbers: Sequence[int]
) -> Index:
    found: list[bytes] = []
    for some in in_parts(numbers):
        found += transaction.scalars(query, {"owner": network_id, "some": some}).all()
    return joined(*found)


def _in_order(index: Index) -> Index:
    return index.take(np.argsort(index["batch"].astype(np.int64) << 32 | index["row"]))
