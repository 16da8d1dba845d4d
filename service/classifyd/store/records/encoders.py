"""Text encoders in the database, and the vectors that they have worked out.

A vector belongs to a batch that has its text, and so it is deleted with that batch.
"""

from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass

from sqlalchemy import bindparam, delete, insert, select, update

from classifyd.store.database.schema import batches, encoders, vectors
from classifyd.store.database.transactions import Transaction
from classifyd.store.files.blobs import Blob

_ERASED_AT_ONCE = 500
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
    rows = transaction.execute(select(encoders).order_by(encoders.c.name))
    return {row.sha256: EncoderRecord(**row._mapping) for row in rows}


def put(transaction: Transaction, record: EncoderRecord) -> None:
    """One that is there keeps its name and takes the new file. The sweeper removes the old."""
    query = update(encoders).where(encoders.c.sha256 == record.sha256).values(file=record.file)
    if not transaction.execute(query).rowcount:
        transaction.execute(insert(encoders), asdict(record))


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


def erase_some_vectors(transaction: Transaction, network_id: str, batch_keys: list[str]) -> bool:
    """As many of those batches' as the disk's reserve has room for. Tells whether it found any."""
    query = select(vectors.c.digest).where(vectors.c.batch_key.in_(batch_keys))
    digests = transaction.scalars(query.limit(_ERASED_AT_ONCE)).all()
    erase_vectors(transaction, network_id, digests)
    return bool(digests)
