"""Bytes that a row refers to, always read against their checksum."""

import hashlib
import logging
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from uuid import uuid4

from sqlalchemy import bindparam, insert, select, union_all

from classifyd.errors import ClassifydError, Damaged, Overtaken, Unavailable
from classifyd.logs import log
from classifyd.store.database import schema
from classifyd.store.database.transactions import Database, Transaction
from classifyd.store.files.folder import Files
from classifyd.store.files.pairing import Pairing, marker_of

_OUR_NAME = re.compile(r"[0-9a-f]{32}\.[a-z]+")
_CONDEMNED = select(schema.swept).where(schema.swept.c.file == bindparam("file"))


@dataclass(frozen=True)
class Blob:
    sha256: str
    file: str | None = None
    inline: bytes | None = None


class Blobs:
    def __init__(self, database: Database, files: Files, pairing: Pairing) -> None:
        self._database = database
        self._pairing = pairing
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
        if blob.file and self._database.current_write().scalar(_CONDEMNED, {"file": blob.file}):
            raise Unavailable("store_unavailable", "Storing took too long. Try again.")

    def read(self, blob: Blob, what: str) -> bytes:
        data = self.files.read(blob.file) if blob.file else blob.inline
        if data is None:
            self.check_place()  # A folder that is not mounted is an outage, not damage.
            with self._database.reading() as transaction:
                if blob.file not in named_files(transaction):
                    raise Overtaken  # It was deleted or rewritten since its record was read.
        if data is None or hashlib.sha256(data).hexdigest() != blob.sha256:
            fault = "is missing" if data is None else "does not match its checksum"
            raise Damaged(
                "damaged_file",
                f"The stored copy of {what} {fault}. Restore it from a backup, or replace it.",
            )
        return data

    def check_place(self) -> None:
        """Raise Unavailable unless these are the database's own files."""
        with self._database.reading() as transaction:
            marker = marker_of(transaction)
        self._pairing.confirm(marker)

    def discard(self, names: Iterable[str | None]) -> None:
        """Remove files whose rows are gone. What cannot be removed now is swept later."""
        try:
            for name in filter(None, names):
                self.files.remove(name)
        except ClassifydError as error:
            log("file_not_removed", logging.ERROR, cause=error.detail)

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
        if not orphans:
            return
        # Condemned first and removed afterwards, so that no stall of the sweeper or of a writer,
        # however long, ends in a row whose file is gone.
        with self._database.erasing(), self._database.writing() as transaction:
            self._pairing.require_sole_owner(transaction)
            orphans -= named_files(transaction)
            if fresh := orphans - set(transaction.scalars(select(schema.swept))):
                transaction.execute(insert(schema.swept), [{"file": name} for name in fresh])
        self.discard(orphans)


def named_files(transaction: Transaction, network_id: str | None = None) -> set[str]:
    """The files that rows refer to: all of them, or one network's."""
    return set(checksums(transaction, network_id))


def checksums(transaction: Transaction, network_id: str | None = None) -> dict[str, str]:
    """Those of the files that rows refer to, by name."""
    queries = [] if network_id else [select(*schema.encoders.c["file", "sha256"])]
    for table in (schema.batches, schema.versions, schema.jobs):
        query = select(table.c.file, table.c.sha256).where(table.c.file.is_not(None))
        queries.append(query.where(table.c.network_id == network_id) if network_id else query)
    return {row.file: row.sha256 for row in transaction.execute(union_all(*queries))}
