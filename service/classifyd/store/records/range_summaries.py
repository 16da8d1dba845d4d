"""The summary of a network's batches in a range of positions."""

from typing import Any

from sqlalchemy import bindparam, delete, insert, select

from classifyd.store.database.schema import range_summaries as ranges
from classifyd.store.database.transactions import Transaction

_CHOSEN = (
    ranges.c.network_id == bindparam("network_id"),
    ranges.c.size == bindparam("size"),
    ranges.c.start.between(bindparam("start"), bindparam("last")),
)
_FIND = select(*ranges.c["start", "summary"]).where(*_CHOSEN)
_DELETE = delete(ranges).where(*_CHOSEN)


def find(transaction: Transaction, network_id: str, starts: range) -> dict[int, Any]:
    """By its start, each of those that are kept. A range is as long as the step between them."""
    chosen = {"size": starts.step, "start": starts.start, "last": starts.stop - 1}
    return dict(transaction.execute(_FIND, {"network_id": network_id, **chosen}).all())


def save(transaction: Transaction, network_id: str, positions: range, summary: Any) -> None:
    place = {"network_id": network_id, "size": len(positions), "start": positions.start}
    transaction.execute(_DELETE, {**place, "last": positions.start})
    transaction.execute(insert(ranges), {**place, "summary": summary})
