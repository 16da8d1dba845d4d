"""Text encoders in the database, and the vectors that they have worked out.

A vector belongs to a batch that has its text, and so it is deleted with that batch.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import asdict, dataclass

from sqlalchemy import bindparam, insert, select, update

from classifyd.store.database.schema import batches, encoders, vectors
from classifyd.store.database.transactions import Transaction
from classifyd.store.files.blobs import Blob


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


def add(transaction: Transaction, record: EncoderRecord) -> None:
    transaction.execute(insert(encoders), asdict(record))


def vectors_of(
    transaction: Transaction, network_id: str, encoder: str
) -> Iterator[tuple[bytes, bytes]]:
    """Each text's digest, and its vector."""
    query = select(vectors.c.digest, vectors.c.vector).join_from(vectors, batches)
    query = query.where(batches.c.network_id == network_id, vectors.c.encoder == encoder)
    yield from transaction.execute(query.execution_options(yield_per=1_000)).tuples()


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
    keys = dict(transaction.execute(query).tuples().all())
    kept = select(vectors.c.batch_key, vectors.c.digest).where(
        vectors.c.batch_key.in_(keys.values()),
        vectors.c.encoder == encoder,
        vectors.c.digest.in_(digests),
    )
    by_other_jobs = set(transaction.execute(kept).tuples())
    rows = [
        {"batch_key": keys[revision], "encoder": encoder, "digest": digest, "vector": vector}
        for revision, digest, vector in found
        if revision in keys and (keys[revision], digest) not in by_other_jobs
    ]
    if rows:
        transaction.execute(insert(vectors), rows)


def hand_on_vectors(
    transaction: Transaction, old_key: str, new_key: str, digests: Callable[[], Iterable[bytes]]
) -> None:
    """To the batch that replaces theirs, if it has their texts. `digests` are those of its own."""
    own = vectors.c.batch_key == old_key
    held = transaction.execute(select(vectors.c.encoder, vectors.c.digest).where(own)).all()
    wanted = set(digests()) if held else set()
    if moved := [{"by": by, "of": digest} for by, digest in held if digest in wanted]:
        same = (vectors.c.encoder == bindparam("by"), vectors.c.digest == bindparam("of"))
        transaction.execute(update(vectors).where(own, *same).values(batch_key=new_key), moved)
