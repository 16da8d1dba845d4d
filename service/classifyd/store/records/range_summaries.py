"""The summary of a network's batches in each numbered range of positions."""

from typing import Any

from sqlalchemy import bindparam, insert, select, update

from classifyd.store.database.schema import range_summaries
from classifyd.store.database.transactions import Transaction

_OWN = range_summaries.c.network_id == bindparam("owner")
_ONE = (_OWN, range_summaries.c.number == bindparam("range"))
_FIND = select(range_summaries.c.summary).where(*_ONE)
_UPDATE = update(range_summaries).where(*_ONE)


def summary(transaction: Transaction, network_id: str, number: int) -> Any:
    """None if no batch was ever in the range."""
    return transaction.scalar(_FIND, {"owner": network_id, "range": number})


def summaries(transaction: Transaction, network_id: str) -> dict[int, Any]:
    query = (
        select(range_summaries.c.number, range_summaries.c.summary)
        .where(_OWN)
        .order_by(range_summaries.c.number)
    )
    return dict(transaction.execute(query, {"owner": network_id}).all())


def save(transaction: Transaction, network_id: str, number: int, summary: Any) -> None:
    values = {"owner": network_id, "range": number, "summary": summary}
    if not transaction.execute(_UPDATE, values).rowcount:
        query = insert(range_summaries).values(
            network_id=network_id, number=number, summary=summary
        )
        transaction.execute(query)
