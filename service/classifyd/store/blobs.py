"""Bytes that a row refers to, always read against their checksum."""

import hashlib
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from uuid import uuid4

from sqlalchemy import select, union_all

from classifyd.errors import ClassifydError, Damaged, Unavailable
from classifyd.store import schema
from classifyd.store.database import Database, Transaction
from classifyd.store.files import Files

_OUR_NAME = re.compile(r"[0-9a-f]{32}\.[a-z]+")


@dataclass(frozen=True)
class Blob:
    sha256: str
    file: str | None = None
    inline: bytes | None = None


class Blobs:
    def __init__(self, database: Database, files: Files) -> None:
        self._database = database
        self.files = files

    @contextmanager
    def staged(self, data: bytes, suffix: str, inline_up_to: int = -1) -> Iterator[Blob]:
        """Make the bytes durable, for the block to commit a row that names them."""
        checksum = hashlib.sha256(data).hexdigest()
        if len(data) <= inline_up_to:
            yield Blob(checksum, inline=data)
            return
        name = f"{uuid4().hex}.{suffix}"
        self.files.write(name, data)
        try:
            yield Blob(checksum, name)
        except Unavailable:
            raise  # The commit may have gone through. If it did not, the sweeper removes the file.
        except Exception:
            self.discard([name])
            raise

    def confirm(self, blob: Blob) -> None:
        """Call while writing the row: a writer that stalled may have lost its file to a sweep."""
        if blob.file and not self.files.exists(blob.file):
            raise Unavailable("store_unavailable", "Storing took too long. Try again.")

    def read(self, blob: Blob, what: str) -> bytes:
        data = self.files.read(blob.file) if blob.file else blob.inline
        if data is None or hashlib.sha256(data).hexdigest() != blob.sha256:
            fault = "is missing" if data is None else "does not match its checksum"
            raise Damaged(
                "damaged_file",
                f"The stored copy of {what} {fault}. Restore it from a backup, or replace it.",
            )
        return data

    def discard(self, names: Iterable[str | None]) -> None:
        """Remove files whose rows are gone. What cannot be removed now is swept later."""
        with suppress(ClassifydError):
            for name in filter(None, names):
                self.files.remove(name)

    def sweep(self, grace_seconds: float) -> None:
        """Remove the files that no row names, which a crash leaves behind."""
        horizon = time.time() - grace_seconds
        old = {
            name
            for name, written in self.files.written_at().items()
            if written < horizon and _OUR_NAME.fullmatch(name)
        }
        with self._database.reading() as transaction:
            orphans = old - named_files(transaction)
        if orphans:
            with self._database.writing() as transaction:
                self.discard(orphans - named_files(transaction))


def named_files(transaction: Transaction, network_id: str | None = None) -> set[str]:
    """The files that rows refer to: all of them, or one network's."""
    queries = []
    for table in (schema.batches, schema.versions, schema.jobs):
        query = select(table.c.file).where(table.c.file.is_not(None))
        queries.append(query.where(table.c.network_id == network_id) if network_id else query)
    return set(transaction.scalars(union_all(*queries)))
