"""Which batches a version learned from: those that existed at its reading of the network's clock.

So a version lists none itself, and storage grows with batches plus versions, not their product.
An erased batch leaves a row here, without its cells, for as long as a version learned from it.
"""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, Table, delete, exists, insert, null, or_, select, union_all

from classifyd.store.database.schema import batches, past_batches, versions
from classifyd.store.database.transactions import Transaction


@dataclass(frozen=True)
class Source:
    id: str
    added: int
    rows: int
    created_at: float
    removed: int | None
    edited_after: int | None
    """The network's last version when a row of it was last erased or relabelled."""

    def is_as_learned_by(self, version: int) -> bool:
        return self.removed is None and (self.edited_after or 0) < version


def at(transaction: Transaction, network_id: str, clock: int) -> list[Source]:
    parts = [
        select(*table.c["position", "id", "added", "rows", "created_at", "removed"], edited).where(
            table.c.network_id == network_id,
            table.c.added <= clock,
            or_(table.c.removed.is_(None), table.c.removed > clock),
        )
        for table, edited in ((batches, batches.c.edited_after), (past_batches, null()))
    ]
    rows = transaction.execute(union_all(*parts).order_by("position"))
    return [Source(*row[1:]) for row in rows]


def remember(transaction: Transaction, key: str) -> None:
    """Call before erasing the removed batch with this key."""
    names = past_batches.c.keys()
    learned = select(*batches.c[tuple(names)]).where(batches.c.key == key, _learned(batches))
    transaction.execute(insert(past_batches).from_select(names, learned))


def forget_unlearned(transaction: Transaction, network_id: str) -> None:
    own = past_batches.c.network_id == network_id
    transaction.execute(delete(past_batches).where(own, ~_learned(past_batches)))


def _learned(table: Table) -> ColumnElement[bool]:
    return exists().where(
        versions.c.network_id == table.c.network_id,
        versions.c.clock >= table.c.added,
        versions.c.clock < table.c.removed,
    )
