"""Transactions, on SQLite or PostgreSQL. Writers take turns on both, so rules hold on both."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import orjson
from sqlalchemy import URL, Connection, Double, NullPool, create_engine, event, exc
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from classifyd.errors import ClassifydError, Damaged, Invalid, StorageFull, Unavailable
from classifyd.store.extras import needing_extra

Transaction = Connection

_PATIENCE_SECONDS = 30
# PostgreSQL drops a writer that is silent this long: sooner than the leases that it holds up end.
FROZEN_WRITER_SECONDS = 10
_WRITE_LOCK = int.from_bytes(b"classify")
# For each process. Python's lock keeps one from making use of more.
_POSTGRES_CONNECTIONS = 3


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

    embedded: bool
    _begin_reading: str
    _begin_writing: tuple[str, ...]

    def __init__(self, url: URL, **engine_options: Any) -> None:
        self.engine = create_engine(
            url,
            hide_parameters=True,
            json_serializer=lambda value: orjson.dumps(value).decode(),
            json_deserializer=orjson.loads,
            **engine_options,
        )
        # Threads queue here, in order, and hold no connection while they do.
        self._writer = threading.Lock()
        self._this_thread = threading.local()

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        """A consistent view."""
        with _clear_errors(), self.engine.connect() as connection:
            connection.exec_driver_sql(self._begin_reading)
            yield connection

    @contextmanager
    def writing(self, network: str | None = None) -> Iterator[Transaction]:
        """The only writer to the network of that name, or with none named, to the whole store.

        An exception rolls everything back.
        """
        if not self._writer.acquire(timeout=_PATIENCE_SECONDS):
            raise _unavailable()
        try:
            with _clear_errors(), self.engine.connect() as connection:
                for statement in self._begin_writing:
                    connection.exec_driver_sql(statement)
                self._this_thread.write = connection
                yield connection
                connection.commit()
        finally:
            self._writer.release()

    def write_in_hand(self) -> Transaction:
        """That of the `writing` block which the caller is in."""
        transaction: Transaction = self._this_thread.write
        return transaction

    def first_look(self) -> AbstractContextManager[Transaction]:
        """A view that changes nothing, for a database that may turn out not to be ours."""
        return self.reading()

    def migrating(self) -> AbstractContextManager[Transaction]:
        return self.writing()

    def scrub(self) -> None:
        """Erase the traces of deleted rows, where the database lets a client do so."""


class SqliteDatabase(Database):
    embedded = True
    _begin_reading = "BEGIN"
    _begin_writing = ("BEGIN IMMEDIATE",)

    def __init__(self, path: Path) -> None:
        self.path = path
        super().__init__(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": _PATIENCE_SECONDS, "isolation_level": None},
        )
        event.listen(self.engine, "connect", _configure_sqlite)

    @contextmanager
    def first_look(self) -> Iterator[Transaction]:
        engine = create_engine("sqlite://", creator=self._connect_gently, poolclass=NullPool)
        with _clear_errors(), engine.connect() as connection:
            yield connection

    def _connect_gently(self) -> sqlite3.Connection:
        if not self.path.exists():
            return sqlite3.connect(":memory:")
        # A connection that could write would fold the log that a crash left into the database.
        if Path(f"{self.path}-wal").exists():
            address = f"{self.path.as_uri()}?mode=ro&readonly_shm=1"
            connection = sqlite3.connect(address, timeout=_PATIENCE_SECONDS, uri=True)
            with suppress(sqlite3.OperationalError):  # Its last user may be closing the log.
                connection.execute("PRAGMA schema_version")
                return connection
            connection.close()
        return sqlite3.connect(self.path, timeout=_PATIENCE_SECONDS)

    @contextmanager
    def migrating(self) -> Iterator[Transaction]:
        self.engine.dispose()
        with _clear_errors(), self.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            # Rebuilding a table with foreign keys on would delete its children. The setting
            # stays with the pool's one connection, which runs the migration and is then closed.
            connection.exec_driver_sql("PRAGMA foreign_keys=OFF")
        try:
            with self.writing() as transaction:
                yield transaction
        finally:
            self.engine.dispose()

    def scrub(self) -> None:
        """Empty the log, which still holds the pages of deleted rows."""
        # A long reader may prevent it just now; the next sweep tries again.
        with (
            suppress(sqlite3.OperationalError),
            closing(sqlite3.connect(self.path, timeout=1)) as connection,
        ):
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")


class PostgresDatabase(Database):
    embedded = False
    _begin_reading = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

    def __init__(self, address: str) -> None:
        with needing_extra("postgres", "CLASSIFYD_DATABASE_URL"):
            from classifyd.store.database.postgres import Postgres
        self.server = Postgres(address)
        frozen = f"'{FROZEN_WRITER_SECONDS}s'"
        self._begin_writing = (
            # At any stricter level, a writer would not see what the one before it committed.
            "BEGIN ISOLATION LEVEL READ COMMITTED;"
            f"SET LOCAL lock_timeout = '{_PATIENCE_SECONDS}s';"
            f"SET LOCAL idle_in_transaction_session_timeout = {frozen};"
            f"SET LOCAL tcp_user_timeout = {frozen}",
            f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})",
        )
        super().__init__(
            URL.create("postgresql+psycopg"),
            creator=self.server.connect,
            pool_pre_ping=True,
            pool_size=_POSTGRES_CONNECTIONS,
            max_overflow=0,
            pool_timeout=_PATIENCE_SECONDS,
            use_native_hstore=False,
        )

    def first_look(self) -> AbstractContextManager[Transaction]:
        self.server.introduce()
        return self.reading()


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    for pragma in ("synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")


def _unavailable() -> Unavailable:
    return Unavailable("store_unavailable", "The database cannot be reached. Try again shortly.")


@contextmanager
def _clear_errors() -> Iterator[None]:
    try:
        yield
    except exc.TimeoutError as error:
        raise _unavailable() from error
    except exc.DBAPIError as error:
        if clear := _explain(error):
            raise clear from error
        raise


def _explain(error: exc.DBAPIError) -> ClassifydError | None:
    """None for what can only be a fault in our own SQL."""
    match getattr(error.orig, "sqlite_errorname", None) or getattr(error.orig, "sqlstate", None):
        case "SQLITE_FULL" | "53100":
            return StorageFull("storage_full", "The database's disk is full. Nothing was stored.")
        case "SQLITE_CORRUPT" | "SQLITE_NOTADB":
            return Damaged("damaged_database", "The database is damaged. Restore it from a backup.")
        case "25006":
            return Unavailable("store_unavailable", "The database is read-only just now.")
        case "42501":
            detail = "The database user lacks a privilege. Make it the owner of the database."
            return Unavailable("store_unavailable", detail)
    if isinstance(error, exc.DataError):
        detail = "The request has a NUL character, or a number too large, where it cannot be kept."
        return Invalid("unstorable_value", detail)
    if error.connection_invalidated or isinstance(error, exc.OperationalError | exc.InterfaceError):
        return _unavailable()
    return None
