"""The parts of one store, put together from where it is."""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from classifyd.errors import Conflict, Invalid, StorageFull
from classifyd.extras import needing_extra
from classifyd.store.database.changes import Changes, PolledChanges, SqliteChanges
from classifyd.store.database.migrate import migrate, stored_format
from classifyd.store.database.schema import FORMAT
from classifyd.store.database.sqlite import SqliteDatabase
from classifyd.store.database.transactions import Database, PostgresDatabase, Transaction
from classifyd.store.files.blobs import Blobs
from classifyd.store.files.folder import Files, Folder, clear_disk_errors, locked
from classifyd.store.files.pairing import Pairing, foreign_files, marker_of
from classifyd.store.forking import run_apart
from classifyd.store.queue import JobQueue

Step = Callable[[Transaction, int], tuple[bool, list[str | None]]]
"""Deletes up to that many records. Tells whether it has finished, and gives files to discard."""


class Store:
    """Holds no connection until it is used, nor after `prepare`, so it survives a fork."""

    def __init__(self, location: str, database_url: str | None = None) -> None:
        self.folder = None if "://" in location else Path(location).expanduser().resolve()
        self.database: Database
        self.changes: Changes
        if database_url:
            self.database = postgres = PostgresDatabase(database_url)
            self.changes = PolledChanges(postgres)
            self.queue = JobQueue.on_postgres(postgres)
        elif self.folder:
            self.database = sqlite = SqliteDatabase(self.folder / "classifyd.db")
            self.changes = SqliteChanges(sqlite)
            self.queue = JobQueue.on_sqlite(sqlite)
        else:
            detail = "Without CLASSIFYD_DATABASE_URL, --store must be a folder, for SQLite's file."
            raise Invalid("bad_store", detail)
        self.reading = self.changes.reading
        self.writing = self.changes.writing
        root, files = _places(self.folder or location)
        self._pairing = Pairing(self.database, root, files)
        self.blobs = Blobs(self.database, files, self._pairing)

    @contextmanager
    def deleting(self, network: str | None = None) -> Iterator[Transaction]:
        """`writing`, for deletions: it works on a full disk, and leaves no trace of the rows."""
        with self.database.erasing(), self.writing(network) as transaction:
            yield transaction

    def delete_in_steps(self, network: str, step: Step) -> None:
        """In one where the disk has room for its log, and otherwise in smaller ones."""
        most_records, done = 16**5, False
        while not done:
            try:
                with self.deleting(network) as transaction:
                    finished, files = step(transaction, most_records)
            except StorageFull:
                if most_records == 1:
                    raise
                most_records //= 16
            else:
                self.blobs.discard(files)
                done = finished

    def prepare(self) -> None:
        """`create_or_migrate`, for a service: it may fork afterwards, and counts as running."""
        # Opening the database takes some room, and a full disk must not keep deletions out.
        embedded = self.database if isinstance(self.database, SqliteDatabase) else None
        with embedded.reserve.released() if embedded else nullcontext():
            run_apart(self.create_or_migrate)  # S3's client and Arrow start threads.
        self.database.scrub()
        if embedded:
            # Never closed: the children inherit it, and the lock ends with the last of them.
            fcntl.flock(self._open_marker(), fcntl.LOCK_SH)

    def create_or_migrate(self) -> None:
        """Services that start together do so once. A store that is refused is left untouched."""
        with _locked(self.folder) if self.folder and self.database.embedded else nullcontext():
            try:
                # Listed first: a marker is written only after its database has been created.
                markers = self._pairing.markers()
                found = self.stored_format()
                if markers and not found:
                    raise foreign_files()
                if found < FORMAT:
                    migrate(self.database, self.blobs, self._pairing)
                with self.database.writing() as transaction:
                    self._pairing.establish(transaction)
                    self.blobs.files.create()
                # Huey has its own connection. On PostgreSQL, nodes must take turns to use it here.
                with nullcontext() if self.database.embedded else self.database.writing():
                    self.queue.create_tables()
            finally:
                self.database.engine.dispose()

    def stored_format(self) -> int:
        """0 where there is no store yet. Refuses one from a newer release."""
        with self.database.first_look() as transaction:
            return stored_format(transaction)

    def check(self) -> None:
        """Raise Unavailable unless the records, and the files that are theirs, can be used."""
        self.blobs.check_place()
        self.blobs.files.check()

    @contextmanager
    def at_rest(self) -> Iterator[None]:
        """For an embedded store: no service is running on it, and none starts, within the block."""
        marker = self._open_marker()
        try:
            try:
                fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                detail = "A service is running on the store. Stop it, so that no write is missed."
                raise Conflict("store_in_use", detail) from None
            yield
        finally:
            os.close(marker)

    def _open_marker(self) -> int:
        with self.database.reading() as transaction:
            marker = marker_of(transaction)
        self.database.engine.dispose()
        return os.open(f"{self.folder}/{marker}", os.O_RDONLY)


def _places(location: Path | str) -> tuple[Files, Files]:
    """Where the marker is, and where the files are."""
    if isinstance(location, Path):
        return Folder(location), Folder(location / "files")
    if not location.startswith("s3://"):
        raise Invalid("bad_store", "--store must be a folder, or an s3:// address.")
    with needing_extra("s3", "An s3:// store"):
        from classifyd.store.files.bucket import Bucket
    return Bucket(location), Bucket(f"{location.rstrip('/')}/files")


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    Folder(folder).create()
    with clear_disk_errors(), locked(folder):
        yield
