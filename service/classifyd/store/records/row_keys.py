"""Each batch's index of its rows' keys. It is kept in the batch's row, and goes where that goes."""

from dataclasses import dataclass

import numpy as np
from sqlalchemy import or_, select, update

from classifyd.store.database.schema import batches, past_batches
from classifyd.store.database.transactions import Transaction
from classifyd.tables.row_keys import ENTRY, Index


@dataclass(frozen=True)
class Indexed:
    id: str
    added: int
    removed: int | None
    index: Index


def at(transaction: Transaction, network_id: str, clock: int) -> dict[int, Index]:
    """By revision, earliest first, those of the batches that existed at that clock."""
    query = select(batches.c.added, batches.c.row_keys).where(
        batches.c.network_id == network_id,
        batches.c.added <= clock,
        or_(batches.c.removed.is_(None), batches.c.removed > clock),
    )
    return {added: _index(data) for added, data in sorted(transaction.execute(query))}


def every(transaction: Transaction, network_id: str, *, past: bool = False) -> list[Indexed]:
    """Of the batches that are stored, even if only for a job; or else of those that are gone."""
    table = past_batches if past else batches
    query = select(*table.c["id", "added", "removed", "row_keys"]).where(
        table.c.network_id == network_id
    )
    return [
        Indexed(row.id, row.added, row.removed, _index(row.row_keys))
        for row in transaction.execute(query)
    ]


def save(transaction: Transaction, network_id: str, added: int, index: Index) -> None:
    for table in (batches, past_batches):
        query = update(table).where(table.c.network_id == network_id, table.c.added == added)
        transaction.execute(query.values(row_keys=index.tobytes()))


def clear(transaction: Transaction, network_id: str) -> None:
    for table in (batches, past_batches):
        query = update(table).where(table.c.network_id == network_id)
        transaction.execute(query.values(row_keys=None))


def _index(data: bytes | None) -> Index:
    return np.frombuffer(data or b"", ENTRY)
