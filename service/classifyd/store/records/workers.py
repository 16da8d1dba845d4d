"""Which training workers have been heard from lately."""

from sqlalchemy import ColumnElement, Table, delete, func, insert, or_, select

from classifyd.store.database.schema import workers
from classifyd.store.database.transactions import Transaction, now

LOCK = "/workers"
"""Taken in a network's place to write to this table. No network can have such a name."""


def has_lapsed(table: Table) -> ColumnElement[bool]:
    """A lease has ended, or lies so far ahead that the clock must have been set back."""
    return or_(table.c.due_at < now(), table.c.due_at > now() + 2 * table.c.lease_seconds)


def sign_in(transaction: Transaction, worker_id: str, lease_seconds: float) -> None:
    sign_out(transaction, worker_id)
    lease = {"due_at": now() + lease_seconds, "lease_seconds": lease_seconds}
    transaction.execute(insert(workers).values(id=worker_id, **lease))


def sign_out(transaction: Transaction, worker_id: str) -> None:
    """Forgets the workers that went silent, too."""
    transaction.execute(delete(workers).where(or_(workers.c.id == worker_id, has_lapsed(workers))))


def count_alive(transaction: Transaction) -> int:
    return transaction.execute(select(func.count()).where(~has_lapsed(workers))).scalar_one()
