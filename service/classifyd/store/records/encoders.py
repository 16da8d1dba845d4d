"""Text encoders in the database, and the vectors that they have worked out.

A vector belongs to a batch that has its text, and so it is deleted with that batch.
"""

from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass

from sqlalchemy import bindparam, delete, insert, select, update

from classifyd.store.database.schema import batches, encoders, jobs, vectors, versions
from classifyd.store.database.transactions import Transaction, now
from classifyd.store.files.blobs import Blob

_FIELDS = encoders.c["sha256", "file", "name", "width"]
_HAS_DIGEST = vectors.c.digest == bindparam("of")


@dataclass(frozen=True)
class EncoderRecord:
    sha256: str
    file: str
    name: str
    width: int

    @property
    def blob(self) -> Blob:
        return Blob(self.sha256, self.file)


def every(transaction: Transaction) -> dict[str, EncoderRecord]:
    """By checksum."""
    rows = transaction.execute(select(*_FIELDS).order_by(encoders.c.name))
    return {row.sha256: EncoderRecord(**row._mapping) for row in rows}


def put(transaction: Transaction, record: EncoderRecord) -> None:
    """One that is there keeps its name and takes the new file. The sweeper removes the old."""
    query = update(encoders).where(encoders.c.sha256 == record.sha256).values(file=record.file)
    if not transaction.execute(query).rowcount:
        transaction.execute(insert(encoders).values(wanted_at=now()), asdict(record))


def mark_wanted(transaction: Transaction, sha256: str) -> None:
    transaction.execute(update(encoders).where(encoders.c.sha256 == sha256).values(wanted_at=now()))


def stale(transaction: Transaction, seconds: float) -> list[EncoderRecord]:
    """Those that have not been marked as wanted for that long."""
    query = select(*_FIELDS).where(encoders.c.wanted_at < now() - seconds)
    return [EncoderRecord(*row) for row in transaction.execute(query)]


def needed(transaction: Transaction) -> set[str | None]:
    """The checksums that versions and unfinished jobs name."""
    descriptions = transaction.scalars(select(versions.c.description))
    plans = transaction.scalars(select(jobs.c.plan).where(jobs.c.ended_at.is_(None)))
    of_versions = {(each.get("text_encoder") or {}).get("sha256") for each in descriptions}
    return of_versions | {plan.get("text_encoder") for plan in plans}


def remove(transaction: Transaction, record: EncoderRecord) -> None:
    transaction.execute(delete(vectors).where(vectors.c.encoder == record.sha256))
    transaction.execute(delete(encoders).where(encoders.c.sha256 == record.sha256))


def vectors_of(
    transaction: Transaction, network_id: str, encoder: str
) -> Iterator[tuple[bytes, bytes]]:
    """Each text's digest, and its vector."""
    query = select(vectors.c.digest, vectors.c.vector).where(
        vectors.c.network_id == network_id, vectors.c.encoder == encoder
    )
    yield from transaction.execute(query.execution_options(yield_per=1_000))


def add_vectors(
    transaction: Transaction,
    network_id: str,
    encoder: str,
    found: Collection[tuple[int, bytes, bytes]],
) -> None:
    """Each is a batch's revision, a digest and a vector. None is kept for a batch that is gone."""
    revisions, digests, _ = zip(*found, strict=True)
    query = select(batches.c.added, batches.c.key).where(
        batches.c.network_id == network_id, batches.c.added.in_(set(revisions))
    )
    keys = dict(transaction.execute(query).all())
    kept = select(vectors.c.digest).where(
        vectors.c.network_id == network_id,
        vectors.c.digest.in_(digests),
        vectors.c.encoder == encoder,
    )
    by_other_jobs = set(transaction.scalars(kept))
    rows = [
        {"digest": digest, "batch_key": keys[revision], "vector": vector}
        for revision, digest, vector in found
        if revision in keys and digest not in by_other_jobs
    ]
    if rows:
        transaction.execute(insert(vectors).values(network_id=network_id, encoder=encoder), rows)


def digests_in(transaction: Transaction, batch_key: str) -> set[bytes]:
    return set(
        transaction.scalars(select(vectors.c.digest).where(vectors.c.batch_key == batch_key))
    )


def move_vectors(
    transaction: Transaction, network_id: str, digests: Collection[bytes], batch_key: str
) -> None:
    """To another batch that has their texts."""
    query = update(vectors).where(vectors.c.network_id == network_id, _HAS_DIGEST)
    if digests:
        transaction.execute(query.values(batch_key=batch_key), [{"of": each} for each in digests])


def erase_vectors(transaction: Transaction, network_id: str, digests: Collection[bytes]) -> None:
    query = delete(vectors).where(vectors.c.network_id == network_id, _HAS_DIGEST)
    if digests:
        transaction.execute(query, [{"of": each} for each in digests])


def erase_vectors_of(transaction: Transaction, network_id: str, batch_key: str, most: int) -> int:
    """Up to that many. Gives how many it found."""
    query = select(vectors.c.digest).where(vectors.c.batch_key == batch_key)
    digests = transaction.scalars(query.limit(most)).all()
    erase_vectors(transaction, network_id, digests)
    return len(digests)
