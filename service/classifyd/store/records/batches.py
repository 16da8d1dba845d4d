"""Batches in the database.

A job trains on the batches that existed when it was submitted. So a batch has the network's clock
of when it was added and removed, and a removed one is kept until no unfinished job can see it.
"""

from dataclasses import dataclass, fields
from typing import Any
from uuid import uuid4

from sqlalchemy import bindparam, delete, exists, insert, or_, select, update

from classifyd.store.database.schema import batches, jobs, networks
from classifyd.store.database.transactions import Transaction, now
from classifyd.store.files.blobs import Blob
from classifyd.store.records import encoders, past_batches, quotes
from classifyd.store.records.jobs import UNFINISHED
from classifyd.store.records.paging import Window

# Few enough for the disk's reserve to hold their transaction.
_PURGED_AT_ONCE = 100


@dataclass(frozen=True)
class BatchRecord:
    key: str
    id: str
    position: int
    """Its place among the network's batches, which a replacement keeps."""
    rows: int
    warnings: list[dict[str, str]]
    created_at: float
    sha256: str
    added: int
    """The network's clock at its upload. No other contents have it, so it is their revision."""


_FIELDS = [batches.c[field.name] for field in fields(BatchRecord)]
_BLOB = batches.c["sha256", "file", "inline"]
_PRESENT = (batches.c.network_id == bindparam("network_id"), batches.c.removed.is_(None))
_FIND = select(*_FIELDS).where(*_PRESENT, batches.c.id == bindparam("id"))
_ADD = insert(batches).values(created_at=now()).returning(*_FIELDS)


def find(transaction: Transaction, network_id: str, batch_id: str) -> BatchRecord | None:
    row = transaction.execute(_FIND, {"network_id": network_id, "id": batch_id}).first()
    return BatchRecord(*row) if row else None


def by_revision(transaction: Transaction, network_id: str, added: int) -> BatchRecord:
    query = select(*_FIELDS).where(batches.c.network_id == network_id, batches.c.added == added)
    return BatchRecord(*transaction.execute(query).one())


def page(transaction: Transaction, network_id: str, window: Window) -> list[BatchRecord]:
    query = window.of(select(*_FIELDS).where(*_PRESENT), batches.c.position)
    return [BatchRecord(*row) for row in transaction.execute(query, {"network_id": network_id})]


def summaries(transaction: Transaction, network_id: str, positions: range, but: str) -> list[Any]:
    query = select(batches.c.summary).where(*_PRESENT, batches.c.id != but)
    query = query.where(batches.c.position.between(positions[0], positions[-1]))
    return list(transaction.scalars(query.order_by(batches.c.position), {"network_id": network_id}))


def summary(transaction: Transaction, batch: BatchRecord) -> Any:
    return transaction.scalar(select(batches.c.summary).where(batches.c.key == batch.key))


def content(transaction: Transaction, batch: BatchRecord) -> Blob:
    return Blob(*transaction.execute(select(*_BLOB).where(batches.c.key == batch.key)).one())


def contents_at(transaction: Transaction, network_id: str, clock: int) -> dict[str, Blob]:
    """By id and in order, the batches that existed at that reading of the network's clock."""
    query = select(batches.c.id, *_BLOB).where(
        batches.c.network_id == network_id,
        batches.c.added <= clock,
        or_(batches.c.removed.is_(None), batches.c.removed > clock),
    )
    rows = transaction.execute(query.order_by(batches.c.position))
    return {batch_id: Blob(*blob) for batch_id, *blob in rows}


def add(transaction: Transaction, blob: Blob, **values: Any) -> BatchRecord:
    return BatchRecord(
        *transaction.execute(_ADD, {"key": uuid4().hex, **vars(blob), **values}).one()
    )


def mark_removed(transaction: Transaction, batch: BatchRecord, clock: int) -> None:
    transaction.execute(update(batches).where(batches.c.key == batch.key).values(removed=clock))


def rewrite(transaction: Transaction, batch: BatchRecord, blob: Blob, **values: Any) -> None:
    """A row of it was erased or relabelled. Its warnings may show that row."""
    last_version = select(networks.c.last_version).where(networks.c.id == batches.c.network_id)
    values |= vars(blob) | quotes.masked({"warnings": batch.warnings})
    values["edited_after"] = last_version.scalar_subquery()
    transaction.execute(update(batches).where(batches.c.key == batch.key).values(values))


def remove(transaction: Transaction, batch: BatchRecord) -> None:
    transaction.execute(delete(batches).where(batches.c.key == batch.key))


_PURGEABLE = (
    batches.c.removed.is_not(None),
    ~exists().where(
        jobs.c.network_id == batches.c.network_id,
        jobs.c.state.in_(UNFINISHED),
        jobs.c.clock >= batches.c.added,
        jobs.c.clock < batches.c.removed,
    ),
)


def networks_to_purge(transaction: Transaction) -> dict[str, str]:
    """By id, the names of those that have removed batches which no job needs."""
    owners = select(batches.c.network_id).where(*_PURGEABLE)
    query = select(networks.c.id, networks.c.name).where(networks.c.id.in_(owners))
    return dict(transaction.execute(query).all())


def purge(transaction: Transaction, network_id: str) -> list[str | None]:
    """Erase some of the removed batches that no job needs, and give their files."""
    query = select(*batches.c["key", "id", "added", "removed", "file"])
    query = query.where(batches.c.network_id == network_id, *_PURGEABLE)
    found = transaction.execute(
        query.order_by(batches.c.removed.desc()).limit(_PURGED_AT_ONCE)
    ).all()
    if encoders.erase_some_vectors(transaction, network_id, [batch.key for batch in found]):
        return []
    for batch in found:
        past_batches.remember(transaction, batch.key)
        quotes.erase(transaction, network_id, batch.id, batch.added, batch.removed)
        transaction.execute(delete(batches).where(batches.c.key == batch.key))
    return [batch.file for batch in found]
