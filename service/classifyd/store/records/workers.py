"""The processes that were heard from lately: those that train, and those that record predictions.

Only the second kind has `saved_until`, a time before which it holds no record in memory alone.
"""

from sqlalchemy import ColumnElement, Table, bindparam, delete, func, insert, or_, select, update

from classifyd.store.database.schema import workers
from classifyd.store.database.transactions import Transaction, now

LOCK = "/workers"
"""Taken in a network's place to write to this table. No network can have such a name."""


def has_lapsed(table: Table) -> ColumnElement[bool]:
    """A lease has ended, or lies so far ahead that the clock must have been set back."""
    return or_(table.c.due_at < now(), table.c.due_at > now() + 2 * table.c.lease_seconds)


_OWN = workers.c.id == bindparam("own")
_LEASE = {"due_at": now() + bindparam("lease"), "lease_seconds": bindparam("lease")}
_RENEW = update(workers).where(_OWN).values(saved_until=bindparam("saved"), **_LEASE)
_ADD = insert(workers).values(id=bindparam("own"), saved_until=bindparam("saved"), **_LEASE)
_OTHERS_BEHIND = (~_OWN, ~has_lapsed(workers), workers.c.saved_until <= bindparam("moment"))
_COUNT_BEHIND = select(func.count()).where(*_OTHERS_BEHIND)
_ASK = update(workers).where(*_OTHERS_BEHIND).values(asked_at=now())
_IS_ASKED = select(func.count()).where(
    _OWN, ~has_lapsed(workers), workers.c.asked_at >= workers.c.saved_until
)
_NOW = select(now())


def sign_in(
    transaction: Transaction, worker_id: str, lease_seconds: float, saved_until: float | None = None
) -> None:
    values = {"own": worker_id, "lease": lease_seconds, "saved": saved_until}
    if not transaction.execute(_RENEW, values).rowcount:
        sign_out(transaction, worker_id)
        transaction.execute(_ADD, values)


def sign_out(transaction: Transaction, worker_id: str) -> None:
    """Forgets the workers that went silent, too."""
    transaction.execute(delete(workers).where(or_(workers.c.id == worker_id, has_lapsed(workers))))


def count_alive(transaction: Transaction) -> int:
    """Of those that train."""
    query = select(func.count()).where(~has_lapsed(workers), workers.c.saved_until.is_(None))
    return transaction.execute(query).scalar_one()


def time(transaction: Transaction) -> float:
    return transaction.execute(_NOW).scalar_one()


def others_behind(transaction: Transaction, worker_id: str, moment: float) -> bool:
    """Whether another process may still hold a record from before that moment."""
    return bool(transaction.scalar(_COUNT_BEHIND, {"own": worker_id, "moment": moment}))


def ask_to_save(transaction: Transaction, worker_id: str, moment: float) -> None:
    transaction.execute(_ASK, {"own": worker_id, "moment": moment})


def is_asked_to_save(transaction: Transaction, worker_id: str) -> bool:
    return bool(transaction.scalar(_IS_ASKED, {"own": worker_id}))
