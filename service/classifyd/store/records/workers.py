"""Which training workers have been heard from lately."""

from sqlalchemy import delete, func, insert, or_, select

from classifyd.store.database.schema import workers
from classifyd.store.database.transactions import Transaction, now


def sign_in(transaction: Transaction, worker_id: str, lease_seconds: float) -> None:
    sign_out(transaction, worker_id)
    transaction.execute(insert(workers).values(id=worker_id, due_at=now() + lease_seconds))


def sign_out(transaction: Transaction, worker_id: str) -> None:
    """Forgets the workers that went silent, too."""
    gone = or_(workers.c.id == worker_id, workers.c.due_at < now())
    transaction.execute(delete(workers).where(gone))


def count_alive(transaction: Transaction) -> int:
    return transaction.execute(select(func.count()).where(workers.c.due_at > now())).scalar_one()
