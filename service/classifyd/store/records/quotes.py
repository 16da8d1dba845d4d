"""Warnings and errors quote cells as examples. Those must not outlive the rows that held them."""

import re
from collections.abc import Container
from typing import Any

from sqlalchemy import select, update

from classifyd.store.database.schema import jobs, networks, retries, versions
from classifyd.store.database.transactions import Transaction
from classifyd.tables.cells import spell

# A string as `repr` writes it, where an apostrophe within a word opens none; or a number.
_VALUE = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|-?\d(?:[\d.,e+-]*\d)?)"""
# The words around it show that it is a name, a count or a score, and no cell.
_NO_CELL = (
    rf"(?:column|numbers in|[Rr]ow|[Vv]ersion(?: from)?|loss of|against) {_VALUE}"
    r"|found \d[\d,]* of the \d[\d,]*"
    r"|\b\d[\d,]* (?:rows?|more|different|MiB|times)\b"
)
_MASKED = re.compile(rf"({_NO_CELL})|{_VALUE}")


def erase(
    transaction: Transaction, network_id: str, batch_id: str, added: int, removed: int
) -> None:
    """From the batch's own reply, and from the jobs and versions that it existed for.

    Call it once the network's summary is without the rows, since its classes are left in.
    """
    own = (retries.c.network_id == network_id, retries.c.subject == batch_id)
    for key, reply in transaction.execute(select(*retries.c["key", "reply"]).where(*own)).all():
        query = update(retries).where(retries.c.key == key)
        transaction.execute(query.values(reply=reply | masked(reply)))

    spanned = (jobs.c.network_id == network_id, jobs.c.clock >= added, jobs.c.clock < removed)
    found = select(*jobs.c["id", "version", "warnings", "error", "promotion_reason"]).where(
        *spanned
    )
    quoting = transaction.execute(found).all()
    classes = _quoted_classes(transaction, network_id) if quoting else set()
    for job in quoting:
        before = {name: getattr(job, name) for name in ("warnings", "error", "promotion_reason")}
        if (after := masked(before, classes)) != before:
            transaction.execute(update(jobs).where(jobs.c.id == job.id).values(after))
            _erase_from_version(transaction, network_id, job.version, classes)


def _quoted_classes(transaction: Transaction, network_id: str) -> set[str]:
    query = select(networks.c.summary["labels"], networks.c.policy["class_map"])
    counts, class_map = transaction.execute(query.where(networks.c.id == network_id)).one()
    labels = [*(label for label, _ in counts), *(class_map or {}).values()]
    return {repr(spell(label)) for label in labels}


def _erase_from_version(
    transaction: Transaction, network_id: str, number: int | None, kept: Container[str]
) -> None:
    own = (versions.c.network_id == network_id, versions.c.number == number)
    if description := transaction.scalar(select(versions.c.description).where(*own)):
        description |= masked(description, kept)
        transaction.execute(update(versions).where(*own).values(description=description))


def masked(record: dict[str, Any], kept: Container[str] = ()) -> dict[str, Any]:
    """Its `warnings`, and its `error` and `promotion_reason` if it has those fields."""
    fields: dict[str, Any] = {
        "warnings": [_mask(each, "message", kept) for each in record["warnings"]]
    }
    if "error" in record:
        fields["error"] = record["error"] and _mask(record["error"], "detail", kept)
    if "promotion_reason" in record:
        fields |= _mask({"promotion_reason": record["promotion_reason"]}, "promotion_reason", kept)
    return fields


def _mask(notice: dict[str, Any], text: str, kept: Container[str]) -> dict[str, Any]:
    def blank(found: re.Match[str]) -> str:
        is_no_cell = found[1] or found[0] in kept or found[0] == repr(notice.get("column"))
        return found[0] if is_no_cell else "'...'"

    return notice | {text: notice[text] and _MASKED.sub(blank, notice[text])}
