"""Recorded predictions. They are only appended, so a key may have several: its latest counts."""

from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

from sqlalchemy import Exists, bindparam, delete, exists, insert, select, tuple_, update

from classifyd.store.database.schema import erasures, predictions
from classifyd.store.database.transactions import Transaction, append_rows, in_parts, now

LONGEST_WAIT = 600
"""Seconds after which an unsaved record is dropped, so that erasures can be forgotten."""

_EXPIRED_AT_ONCE = 20_000


class Recorded(NamedTuple):
    key: str
    predicted_at: float
    version: int
    confidence: float
    """The likeliest class's probability."""
    answer: int
    """The index of the class that it was answered with, or WITHHELD."""
    probabilities: bytes
    """float32, in the order of the version's classes."""
    cells: bytes
    """A JSON object."""
    outcome: str | None = None
    outcome_at: float | None = None


_FIELDS = select(*predictions.c[Recorded._fields])
_OWN = predictions.c.network_id == bindparam("owner")
_KEPT = predictions.c.predicted_at >= bindparam("since")


def append(transaction: Transaction, network_id: str, recorded: Sequence[Recorded]) -> None:
    """Leaves out those whose key was erased while they waited in a process's memory."""
    query = select(erasures.c.key_hash, erasures.c.erased_at).where(
        erasures.c.network_id == network_id,
        erasures.c.erased_at >= min(each.predicted_at for each in recorded),
    )
    if erased := dict(transaction.execute(query.order_by(erasures.c.erased_at)).all()):
        recorded = [it for it in recorded if it.predicted_at > erased.get(_hash(it.key), 0)]
    rows = [(network_id, _percent(each.confidence), *each[:-2]) for each in recorded]
    append_rows(transaction, predictions, ("network_id", "percent", *Recorded._fields[:-2]), rows)


def latest(
    transaction: Transaction, network_id: str, keys: Sequence[str], since: float
) -> dict[str, Recorded]:
    query = _FIELDS.where(_OWN, predictions.c.key.in_(bindparam("keys")), ~_has_later())
    return {
        row.key: Recorded(*row)
        for some in in_parts(keys)
        for row in transaction.execute(query, {"owner": network_id, "keys": some})
        if row.predicted_at >= since
    }


def without_outcome(
    transaction: Transaction,
    network_id: str,
    since: float,
    after: tuple[float, str],
    limit: int,
) -> list[Recorded]:
    order = predictions.c["percent", "confidence", "key"]
    query = _FIELDS.where(_OWN, _KEPT, predictions.c.outcome.is_(None), ~_has_later())
    query = query.where(tuple_(*order) > (_percent(after[0]), *after)).order_by(*order).limit(limit)
    rows = transaction.execute(query, {"owner": network_id, "since": since})
    return [Recorded(*row) for row in rows]


def set_outcome(
    transaction: Transaction, network_id: str, keys: Sequence[str], outcome: str, moment: float
) -> None:
    query = update(predictions).where(_OWN, predictions.c.key.in_(bindparam("keys")))
    query = query.values(outcome=outcome, outcome_at=moment)
    for some in in_parts(keys):
        transaction.execute(query, {"owner": network_id, "keys": some})


def erase(transaction: Transaction, network_id: str, key: str, moment: float) -> bool:
    """Those made until that moment, even if they are not yet saved. Tells whether any were."""
    mark = {"network_id": network_id, "key_hash": _hash(key), "erased_at": moment}
    transaction.execute(insert(erasures), mark)
    query = delete(predictions).where(_OWN, predictions.c.key == key)
    return bool(transaction.execute(query, {"owner": network_id}).rowcount)


def clear(transaction: Transaction, network_id: str) -> None:
    transaction.execute(delete(predictions).where(_OWN), {"owner": network_id})


def expire_some(transaction: Transaction, network_id: str, since: float) -> None:
    """Delete the oldest of those made before `since`."""
    times = select(predictions.c.predicted_at).where(_OWN, ~_KEPT)
    query = times.order_by(predictions.c.predicted_at).offset(_EXPIRED_AT_ONCE).limit(1)
    last = transaction.scalar(query, {"owner": network_id, "since": since})
    expired = delete(predictions).where(_OWN, predictions.c.predicted_at <= (last or since))
    transaction.execute(expired, {"owner": network_id})


def any_before(transaction: Transaction, network_id: str, since: float) -> bool:
    query = select(exists().where(_OWN, ~_KEPT))
    return bool(transaction.scalar(query, {"owner": network_id, "since": since}))


def forget_old_erasures(transaction: Transaction) -> None:
    transaction.execute(delete(erasures).where(erasures.c.erased_at < now() - 2 * LONGEST_WAIT))


def _percent(confidence: float) -> int:
    """The index has this in place of the confidence, so that a save changes few of its pages."""
    return int(100 * confidence)


def _has_later() -> Exists:
    later = predictions.alias("later")
    return exists().where(
        later.c.network_id == predictions.c.network_id,
        later.c.key == predictions.c.key,
        later.c.predicted_at > predictions.c.predicted_at,
    )


def _hash(key: str) -> str:
    return sha256(key.encode()).hexdigest()
