"""The parts of one store, put together from where it is."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from sqlalchemy import URL, make_url, select

from classifyd.store import schema
from classifyd.store.blobs import Blobs
from classifyd.store.changes import PolledChanges, SqliteChanges
from classifyd.store.database import Database
from classifyd.store.files import Folder
from classifyd.store.migrate import migrate, needs_migration
from classifyd.store.queue import JobQueue


class Store:
    """Holds no connection until it is used, nor after `prepare`, so it survives a fork."""

    def __init__(self, location: str, database_url: str | None = None) -> None:
        self._folder = Path(location).resolve()
        if database_url:
            url = make_url(database_url).set(drivername="postgresql+psycopg")
        else:
            url = URL.create("sqlite", database=str(self._folder / "classifyd.db"))
        self.database = Database(url)
        self.reading = self.database.reading
        self.writing = self.database.writing
        self.blobs = Blobs(self.database, Folder(self._folder / "files"))
        self.queue = JobQueue(url)
        self.changes = (SqliteChanges if self.database.embedded else PolledChanges)(self.database)

    def prepare(self) -> None:
        """Create or migrate the store. Services that start together do so once."""
        self._folder.mkdir(parents=True, exist_ok=True)
        with _locked(self._folder) if self.database.embedded else nullcontext():
            try:
                with self.reading() as transaction:
                    outdated = needs_migration(transaction)
                if outdated:
                    migrate(self.database)
                (self._folder / "files").mkdir(exist_ok=True)
                with self.writing():
                    self.queue.create_tables()
            finally:
                self.database.engine.dispose()

    def check(self) -> None:
        """Raise Unavailable unless both the records and the files can be reached."""
        with self.reading() as transaction:
            transaction.execute(select(schema.generation)).one()
        self.blobs.files.check()


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
