"""The embedded database: one SQLite file in the store's folder."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path

import orjson
from sqlalchemy import URL, NullPool, create_engine, event, exc

from classifyd.limits import MEBIBYTE
from classifyd.store.database.reserve import Reserve
from classifyd.store.database.transactions import (
    PATIENCE_SECONDS,
    Database,
    Transaction,
    clear_errors,
    holding,
    to_json,
)

_PAGE_BYTES = 4096
_READER_SECONDS = 5
_LARGEST_TO_REPACK = 16 * MEBIBYTE
"""It takes about 20 ms for each MiB, during which nobody else can write."""


class SqliteDatabase(Database):
    """SQLite has one writer at a time, whatever it writes to."""

    embedded = True
    _begin_reading = "BEGIN"

    def __init__(self, path: Path) -> None:
        self.path = path
        self.reserve = Reserve(path.with_name("reserve"))
        self._writer = threading.Semaphore()
        super().__init__(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": PATIENCE_SECONDS, "isolation_level": None},
            json_serializer=to_json,
            json_deserializer=orjson.loads,
        )
        event.listen(self.engine, "connect", self._configure)

    def _configure(self, connection: sqlite3.Connection, _: object) -> None:
        # Emptying the log grows the database by as much, which the reserve must have room for.
        log_bytes = self.reserve.size // 2
        for pragma in (
            "synchronous=FULL",
            "foreign_keys=ON",
            "secure_delete=ON",
            f"wal_autocheckpoint={log_bytes // _PAGE_BYTES}",
            f"journal_size_limit={log_bytes}",
        ):
            connection.execute(f"PRAGMA {pragma}")

    def _thread_lock(self, network: str | None) -> AbstractContextManager[None]:
        return holding(self._writer)

    def _begin_writing(self, network: str | None) -> str:
        return "BEGIN IMMEDIATE"

    @contextmanager
    def first_look(self) -> Iterator[Transaction]:
        engine = create_engine("sqlite://", creator=self._connect_gently, poolclass=NullPool)
        with clear_errors(), engine.connect() as connection:
            yield connection

    def _connect_gently(self) -> sqlite3.Connection:
        if not self.path.exists():
            return sqlite3.connect(":memory:")
        # A connection that could write would fold the log that a crash left into the database.
        if Path(f"{self.path}-wal").exists():
            address = f"{self.path.as_uri()}?mode=ro&readonly_shm=1"
            connection = sqlite3.connect(address, timeout=PATIENCE_SECONDS, uri=True)
            with suppress(sqlite3.OperationalError):  # Its last user may be closing the log.
                connection.execute("PRAGMA schema_version")
                return connection
            connection.close()
        return sqlite3.connect(self.path, timeout=PATIENCE_SECONDS)

    @contextmanager
    def migrating(self) -> Iterator[Transaction]:
        self.engine.dispose()
        with clear_errors(), self.engine.connect() as connection:
            # Deleted pages then go back to the disk. An older file needs a VACUUM to begin.
            connection.exec_driver_sql("PRAGMA auto_vacuum=FULL")
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            # Rebuilding a table with foreign keys on would delete its children. The setting
            # stays with the pool's one connection, which runs the migration and is then closed.
            connection.exec_driver_sql("PRAGMA foreign_keys=OFF")
        try:
            with self.writing() as transaction:
                yield transaction
            with suppress(exc.OperationalError), self.engine.connect() as connection:
                connection.exec_driver_sql("VACUUM")
        finally:
            self.engine.dispose()

    @contextmanager
    def erasing(self) -> Iterator[None]:
        with self.reserve.released():
            self._checkpoint("PASSIVE")  # Before the block's own log can take the room for it.
            try:
                yield
            finally:
                self._empty_log()

    def repack(self) -> None:
        """A row that moves to another page may leave a copy, which secure_delete never zeroes."""
        if self.path.stat().st_size > _LARGEST_TO_REPACK:
            return
        with (
            self._writer,
            suppress(sqlite3.OperationalError),  # The disk may have no room for it.
            closing(sqlite3.connect(self.path, timeout=PATIENCE_SECONDS)) as connection,
        ):
            self._configure(connection, None)
            connection.execute("PRAGMA temp_store=MEMORY")
            connection.execute("VACUUM")
        self.scrub()

    def scrub(self) -> None:
        with self.reserve.held():
            self._empty_log()

    def _empty_log(self) -> None:
        """It still holds the pages of deleted rows. After a long reader, the next sweep does it."""
        deadline = time.monotonic() + _READER_SECONDS
        # SQLite's own time-out does not wait for another checkpoint, and keeps writers out.
        while self._checkpoint("TRUNCATE") and time.monotonic() < deadline:
            time.sleep(0.01)

    def _checkpoint(self, mode: str) -> bool:
        """Tells whether another connection was in the way."""
        with (
            suppress(sqlite3.OperationalError),
            closing(sqlite3.connect(self.path, timeout=0.2)) as connection,
        ):
            return bool(connection.execute(f"PRAGMA wal_checkpoint({mode})").fetchone()[0])
        return False
