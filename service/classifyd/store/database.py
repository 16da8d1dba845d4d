"""Transactions, on SQLite or PostgreSQL. Writers take turns on both, so rules hold on both."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import orjson
from sqlalchemy import URL, Connection, Double, create_engine, event, exc
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from classifyd.errors import StorageFull, Unavailable

Transaction = Connection

_PATIENCE_SECONDS = 30
_POSTGRES_DISK_FULL = "53100"


class now(FunctionElement[float]):
    """Seconds since 1970 on the database's clock, the one clock that every machine shares."""

    type = Double()
    inherit_cache = True


@compiles(now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(now, "postgresql")
def _postgres_now(*_: Any, **__: Any) -> str:
    return "extract(epoch from clock_timestamp())::float8"


class Database:
    """Opens no connection until it is used, so it may be made before forking."""

    def __init__(self, url: URL) -> None:
        self.url = url
        self.embedded = url.get_backend_name() == "sqlite"
        if self.embedded:
            connect_args: dict[str, Any] = {"timeout": _PATIENCE_SECONDS, "isolation_level": None}
            self._begin_reading, self._begin_writing = "BEGIN", "BEGIN IMMEDIATE"
        else:
            connect_args = {"connect_timeout": 3}
            self._begin_reading = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            self._begin_writing = "SELECT pg_advisory_xact_lock(hashtext('classifyd'))"
        self.engine = create_engine(
            url,
            connect_args=connect_args,
            hide_parameters=True,
            json_serializer=lambda value: orjson.dumps(value).decode(),
            json_deserializer=orjson.loads,
            pool_pre_ping=not self.embedded,
        )
        if self.embedded:
            event.listen(self.engine, "connect", _configure_sqlite)
        # Threads queue here, in order, instead of in SQLite's sleep-and-retry loop.
        self._writer = threading.Lock()

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        """A consistent view."""
        with _clear_errors(), self.engine.connect() as connection:
            connection.exec_driver_sql(self._begin_reading)
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        """The only writer until the block ends. An exception rolls everything back."""
        if not self._writer.acquire(timeout=_PATIENCE_SECONDS):
            raise _unavailable()
        try:
            with _clear_errors(), self.engine.connect() as connection:
                connection.exec_driver_sql(self._begin_writing)
                yield connection
                connection.commit()
        finally:
            self._writer.release()

    def scrub(self) -> None:
        """Empty SQLite's log, which still holds the pages of deleted rows."""
        if self.embedded:
            # A long reader may prevent it just now; the next sweep tries again.
            with suppress(sqlite3.OperationalError):
                connection = sqlite3.connect(str(self.url.database), timeout=1)
                try:
                    connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
                finally:
                    connection.close()


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    for pragma in ("synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")


def _unavailable() -> Unavailable:
    return Unavailable("store_unavailable", "The database cannot be reached. Try again shortly.")


@contextmanager
def _clear_errors() -> Iterator[None]:
    try:
        yield
    except (exc.OperationalError, exc.InterfaceError) as error:
        if (
            getattr(error.orig, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
            or getattr(error.orig, "sqlstate", None) == _POSTGRES_DISK_FULL
        ):
            detail = "The database's disk is full. Nothing was stored."
            raise StorageFull("storage_full", detail) from error
        raise _unavailable() from error
    except exc.TimeoutError as error:
        raise _unavailable() from error
