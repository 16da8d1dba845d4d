"""Batches in the database.

A job trains on the batches that existed when it was submitted. So a batch has the network's clock
of when it was added and removed, and a removed one is kept until no unfinished job can see it.
It is then emptied of its cells, and its record stays for as long as a version learned from it.
So a version lists no batches itself, and storage grows with batches plus versions.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any
from uuid import uuid4

from sqlalchemy import ColumnElement, bindparam, delete, exists, insert, or_, select, update

from classifyd.errors import Overtaken
from classifyd.store.database.schema import batches, jobs, networks, versions
from classifyd.store.database.schema import row_keys as index
from classifyd.store.database.transactions import Transaction, in_parts, now
from classifyd.store.files.blobs import Blob
from classifyd.store.records import encoders, quotes, row_keys
from classifyd.store.records.jobs import UNFINISHED
from classifyd.store.records.paging import Window
from classifyd.tables import Summary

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
    removed: int | None


@dataclass(frozen=True)
class Source:
    """A batch that a job or a version has, whether or not it is still there."""

    id: str
    added: int
    rows: int
    created_at: float
    removed: int | None
    edited_after: int | None
    """The network's last version when a row of it was last erased or relabelled."""

    def is_as_learned_by(self, version: int) -> bool:
        return self.removed is None and (self.edited_after or 0) < version


_FIELDS = [batches.c[field.name] for field in fields(BatchRecord)]
_BLOB = batches.c["sha256", "file", "inline"]
_PRESENT = (batches.c.network_id == bindparam("network_id"), batches.c.removed.is_(None))
_FIND = select(*_FIELDS).where(*_PRESENT, batches.c.id == bindparam("id"))
_SUMMARIES = (
    select(batches.c.summary)
    .where(*_PRESENT, batches.c.id != bindparam("but"))
    .where(batches.c.position.between(bindparam("first"), bindparam("last")))
    .order_by(batches.c.position)
)
_ADD = insert(batches).values(created_at=now()).returning(*_FIELDS)


def find(transaction: Transaction, network_id: str, batch_id: str) -> BatchRecord | None:
    row = transaction.execute(_FIND, {"network_id": network_id, "id": batch_id}).first()
    return BatchRecord(*row) if row else None


def by_revisions(
    transaction: Transaction, network_id: str, revisions: Sequence[int]
) -> list[BatchRecord]:
    """Those that are known, removed or not."""
    query = select(*_FIELDS).where(batches.c.network_id == network_id).order_by(batches.c.added)
    return [
        BatchRecord(*row)
        for some in in_parts(revisions)
        for row in transaction.execute(query.where(batches.c.added.in_(some)))
    ]


def unindexed(transaction: Transaction, network_id: str, batch_id: str) -> list[BatchRecord]:
    """The revisions with that id that were replaced before the network had its key."""
    entries = (index.c.network_id == network_id, index.c.added == batches.c.added)
    query = select(*_FIELDS).where(batches.c.network_id == network_id, batches.c.id == batch_id)
    return [
        BatchRecord(*row) for row in transaction.execute(query.where(~exists().where(*entries)))
    ]


def page(transaction: Transaction, network_id: str, window: Window) -> list[BatchRecord]:
    query = window.of(select(*_FIELDS).where(*_PRESENT), batches.c.position)
    return [BatchRecord(*row) for row in transaction.execute(query, {"network_id": network_id})]


def summaries(transaction: Transaction, network_id: str, positions: range, but: str) -> list[Any]:
    chosen = {"network_id": network_id, "but": but, "first": positions[0], "last": positions[-1]}
    return list(transaction.scalars(_SUMMARIES, chosen))


def with_summary(transaction: Transaction, batch: BatchRecord) -> tuple[Blob, Summary]:
    """Its content, and the summary of that."""
    same = (batches.c.key == batch.key, batches.c.sha256 == batch.sha256)
    if row := transaction.execute(select(*_BLOB, batches.c.summary).where(*same)).first():
        return Blob(*row[:-1]), Summary.from_json(row.summary)
    raise Overtaken


def content(transaction: Transaction, batch: BatchRecord) -> Blob:
    return Blob(*transaction.execute(select(*_BLOB).where(batches.c.key == batch.key)).one())


def sources_at(transaction: Transaction, network_id: str, clock: int) -> list[Source]:
    """In order, the batches that existed at that reading of the network's clock."""
    query = select(*(batches.c[field.name] for field in fields(Source)))
    query = query.where(*_existed(network_id, clock)).order_by(batches.c.position)
    return [Source(*row) for row in transaction.execute(query)]


def contents_at(transaction: Transaction, network_id: str, clock: int) -> dict[str, Blob]:
    """By id, those of `sources_at`."""
    query = select(batches.c.id, *_BLOB).where(*_existed(network_id, clock))
    rows = transaction.execute(query.order_by(batches.c.position))
    return {batch_id: Blob(*blob) for batch_id, *blob in rows}


def _existed(network_id: str, clock: int) -> tuple[ColumnElement[bool], ...]:
    not_removed = or_(batches.c.removed.is_(None), batches.c.removed > clock)
    return batches.c.network_id == network_id, batches.c.added <= clock, not_removed


def add(transaction: Transaction, blob: Blob, **values: Any) -> BatchRecord:
    return BatchRecord(
        *transaction.execute(_ADD, {"key": uuid4().hex, **vars(blob), **values}).one()
    )


def mark_removed(transaction: Transaction, batch: BatchRecord, clock: int) -> None:
    transaction.execute(update(batches).where(batches.c.key == batch.key).values(removed=clock))


def rewrite(transaction: Transaction, batch: BatchRecord, blob: Blob, summary: Summary) -> None:
    """A row of it was erased or relabelled. Its warnings may show that row."""
    last_version = select(networks.c.last_version).where(networks.c.id == batches.c.network_id)
    values = {"rows": summary.rows, "summary": summary.to_json(), **vars(blob)}
    values |= quotes.masked({"warnings": batch.warnings})
    values["edited_after"] = last_version.scalar_subquery()
    transaction.execute(update(batches).where(batches.c.key == batch.key).values(values))


def remove(transaction: Transaction, batch: BatchRecord) -> None:
    transaction.execute(delete(batches).where(batches.c.key == batch.key))


_EMPTY: dict[str, Any] = {"sha256": "", "file": None, "inline": None, "summary": {}, "warnings": []}
_LEARNED = exists().where(
    versions.c.network_id == batches.c.network_id,
    versions.c.clock >= batches.c.added,
    versions.c.first_clock < batches.c.removed,
)
_PURGEABLE = (
    batches.c.removed.is_not(None),
    or_(batches.c.sha256 != "", ~_LEARNED),
    ~exists().where(
        jobs.c.network_id == batches.c.network_id,
        jobs.c.state.in_(UNFINISHED),
        jobs.c.clock >= batches.c.added,
        jobs.c.clock < batches.c.removed,
    ),
)
_NETWORKS_TO_PURGE = select(*networks.c["id", "name"]).where(
    networks.c.id.in_(select(batches.c.network_id).where(*_PURGEABLE))
)
_TO_PURGE = (
    select(*batches.c["key", "id", "added", "removed", "file"], _LEARNED.label("learned"))
    # Adding "" leaves SQLite only the index of removed batches, and not that of all the network's.
    .where(batches.c.network_id + "" == bindparam("owner"), *_PURGEABLE)
    .order_by(batches.c.removed.desc())
    .limit(_PURGED_AT_ONCE)
)


def networks_to_purge(transaction: Transaction) -> dict[str, str]:
    """By id, the names of those that have removed batches which no job needs."""
    return dict(transaction.execute(_NETWORKS_TO_PURGE).all())


def purge(transaction: Transaction, most: int, network_id: str) -> tuple[bool, list[str | None]]:
    """Empty or forget the batches that no job needs, deleting about `most` records at most.

    Tells whether all are done, and gives the files of those that are.
    """
    files: list[str | None] = []
    for batch in transaction.execute(_TO_PURGE, {"owner": network_id}).all():
        most -= encoders.erase_vectors_of(transaction, network_id, batch.key, most)
        most -= row_keys.retire(transaction, network_id, batch.added, most, keep=batch.learned)
        if not most:
            return False, files
        quotes.erase(transaction, network_id, batch.id, batch.added, batch.removed)
        ending = update(batches).values(_EMPTY) if batch.learned else delete(batches)
        transaction.execute(ending.where(batches.c.key == batch.key))
        files.append(batch.file)
        most -= 1
    return len(files) < _PURGED_AT_ONCE, files
