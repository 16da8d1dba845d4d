"""Idempotency keys. Each is written in the transaction of its effect, so both happen or neither."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import delete, insert, select
from sqlalchemy.exc import IntegrityError

from classifyd.errors import Invalid
from classifyd.store.database.schema import retries
from classifyd.store.database.transactions import Transaction, now

KEPT_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Retry:
    key: str
    fingerprint: str
    """A hash of the whole request, to tell a retry from another use of the key."""


class AlreadyDone(Exception):
    """The request had its effect earlier, and gets the reply that it got then."""

    def __init__(self, reply: dict[str, Any]) -> None:
        self.reply = reply


def refuse_repeat(transaction: Transaction, retry: Retry | None) -> None:
    if retry is None:
        return
    earlier = transaction.execute(select(retries).where(retries.c.key == retry.key)).first()
    if earlier is None:
        return
    if earlier.fingerprint != retry.fingerprint:
        raise _reused()
    raise AlreadyDone(earlier.reply)


def remember(
    transaction: Transaction, retry: Retry | None, network_id: str, reply: dict[str, Any]
) -> dict[str, Any]:
    if retry is not None:
        values = {
            **vars(retry),
            "network_id": network_id,
            "reply": reply,
            "subject": reply.get("batch", reply.get("id")),
        }
        try:
            transaction.execute(insert(retries).values(created_at=now()), values)
        except IntegrityError:  # A request to another network has just taken the key.
            raise _reused() from None
    return reply


def forget_old(transaction: Transaction) -> None:
    transaction.execute(delete(retries).where(retries.c.created_at < now() - KEPT_SECONDS))


def _reused() -> Invalid:
    return Invalid(
        "idempotency_key_reused",
        "This Idempotency-Key was used for a different request. Use a new key for each one.",
    )
