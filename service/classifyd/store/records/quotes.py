"""Warnings and errors quote cells as examples. Those must not outlive the rows that held them."""

import re
from typing import Any

from sqlalchemy import select, update

from classifyd.store.database.schema import jobs, retries, versions
from classifyd.store.database.transactions import Transaction

# A string as `repr` writes it, where an apostrophe within a word opens none; or a number.
_VALUE = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|-?\d(?:[\d.,e+-]*\d)?)"""
# The words around it show that it is a name, a count or a score, and no cell.
_NO_CELL = (
    rf"(?:column|numbers in|[Rr]ow|[Vv]ersion|loss of|against) {_VALUE}"
    r"|\b\d[\d,]* (?:rows?|more|different|MiB|times)\b"
)
_MASKED = re.compile(rf"({_NO_CELL})|{_VALUE}")


def erase(
    transaction: Transaction, network_id: str, batch_id: str, added: int, removed: int
) -> None:
    """From the batch's own reply, and from the jobs and versions that it existed for."""
    own = (retries.c.network_id == network_id, retries.c.subject == batch_id)
    for key, reply in transaction.execute(select(*retries.c["key", "reply"]).where(*own)).all():
        query = update(retries).where(retries.c.key == key)
        transaction.execute(query.values(reply=reply | masked(reply)))

    spanned = (jobs.c.network_id == network_id, jobs.c.clock >= added, jobs.c.clock < removed)
    found = select(*jobs.c["id", "version", "warnings", "error", "promotion_reason"]).where(
        *spanned
    )
    for job in transaction.execute(found).all():
        before = {name: getattr(job, name) for name in ("warnings", "error", "promotion_reason")}
        if (after := masked(before)) != before:
            transaction.execute(update(jobs).where(jobs.c.id == job.id).values(after))
            _erase_from_version(transaction, network_id, job.version)


def _erase_from_version(transaction: Transaction, network_id: str, number: int | None) -> None:
    own = (versions.c.network_id == network_id, versions.c.number == number)
    if description := transaction.scalar(select(versions.c.description).where(*own)):
        description |= masked(description)
        transaction.execute(update(versions).where(*own).values(description=description))


def masked(record: dict[str, Any]) -> dict[str, Any]:
    """Its `warnings`, and its `error` and `promotion_reason` if it has those fields."""
    fields: dict[str, Any] = {"warnings": [_mask(each, "message") for each in record["warnings"]]}
    if "error" in record:
        fields["error"] = record["error"] and _mask(record["error"], "detail")
    if "promotion_reason" in record:
        fields |= _mask({"promotion_reason": record["promotion_reason"]}, "promotion_reason")
    return fields


def _mask(notice: dict[str, Any], text: str) -> dict[str, Any]:
    def blank(found: re.Match[str]) -> str:
        return found[0] if found[1] or found[0] == repr(notice.get("column")) else "'...'"

    return notice | {text: notice[text] and _MASKED.sub(blank, notice[text])}
