"""Shelves in the database. A shelf has the summary of the batches in one range of positions."""

from typing import Any

from sqlalchemy import bindparam, insert, select, update

from classifyd.store.database.schema import shelves
from classifyd.store.database.transactions import Transaction

_OWN = shelves.c.network_id == bindparam("owner")
_ONE = (_OWN, shelves.c.number == bindparam("shelf"))
_FIND = select(shelves.c.summary).where(*_ONE)
_UPDATE = update(shelves).where(*_ONE)


def summary(transaction: Transaction, network_id: str, number: int) -> Any:
    """None if no batch was ever on it."""
    return transaction.scalar(_FIND, {"owner": network_id, "shelf": number})


def summaries(transaction: Transaction, network_id: str) -> dict[int, Any]:
    query = select(shelves.c.number, shelves.c.summary).where(_OWN).order_by(shelves.c.number)
    return dict(transaction.execute(query, {"owner": network_id}).tuples().all())


def save(transaction: Transaction, network_id: str, number: int, summary: Any) -> None:
    values = {"owner": network_id, "shelf": number, "summary": summary}
    if not transaction.execute(_UPDATE, values).rowcount:
        query = insert(shelves).values(network_id=network_id, number=number, summary=summary)
        transaction.execute(query)
