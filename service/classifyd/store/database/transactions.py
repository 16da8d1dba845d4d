"""Transactions, on SQLite or PostgreSQL. On both, the writers to one network take turns."""

import threading
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import chain
from typing import Any
from weakref import WeakValueDictionary

import orjson
from sqlalchemy import URL, Connection, Double, Table, create_engine, exc
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from classifyd.errors import ClassifydError, Damaged, Invalid, StorageFull, Unavailable
from classifyd.extras import needing_extra

Transaction = Connection

_ROWS_IN_A_STATEMENT = 100
_VALUES_IN_A_QUERY = 5_000

PATIENCE_SECONDS = 30
# PostgreSQL drops a writer that is silent this long: sooner than the leases that it holds up end.
FROZEN_WRITER_SECONDS = 10
_STORE_LOCK = int.from_bytes(b"classify")
_NETWORK_LOCKS = int.from_bytes(b"clas")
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


def append_rows(
    transaction: Transaction, table: Table, names: Sequence[str], rows: Sequence[tuple[Any, ...]]
) -> None:
    """Each driver's quickest way. SQLAlchemy's costs more for a row than predicting it does."""
    target = f"{table.name} ({', '.join(names)})"
    if transaction.dialect.name == "sqlite":
        # Many rows in a statement, since each statement gives up Python's lock and waits for it.
        marks = f"({', '.join('?' * len(names))})"
        for start in range(0, len(rows), _ROWS_IN_A_STATEMENT):
            some = rows[start : start + _ROWS_IN_A_STATEMENT]
            statement = f"INSERT INTO {target} VALUES {', '.join([marks] * len(some))}"
            transaction.exec_driver_sql(statement, tuple(chain.from_iterable(some)))
        return
    cursor: Any = transaction.connection.cursor()
    failure = transaction.dialect.loaded_dbapi.Error
    try:
        with cursor, cursor.copy(f"COPY {target} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
    except failure as error:
        raise exc.DBAPIError.instance(None, None, error, failure) from None


def in_parts(values: Sequence[Any]) -> Iterator[Sequence[Any]]:
    """Each is short enough for a query's IN."""
    for start in range(0, len(values), _VALUES_IN_A_QUERY):
        yield values[start : start + _VALUES_IN_A_QUERY]


class Database(ABC):
    """Opens no connection until it is used, so it may be made before forking."""

    embedded: bool
    _begin_reading: str

    def __init__(self, url: URL, **engine_options: Any) -> None:
        self.engine = create_engine(url, hide_parameters=True, **engine_options)
        self._this_thread = threading.local()

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        """A consistent view."""
        with clear_errors(), self.engine.connect() as connection:
            connection.exec_driver_sql(self._begin_reading)
            yield connection

    @contextmanager
    def writing(self, network: str | None = None) -> Iterator[Transaction]:
        """The only writer to the network of that name, or with none named, to the whole store.

        An exception rolls everything back.
        """
        with self._thread_lock(network), clear_errors(), self.engine.connect() as connection:
            connection.exec_driver_sql(self._begin_writing(network))
            self._this_thread.write = connection
            yield connection
            connection.commit()

    def current_write(self) -> Transaction:
        """The transaction of the `writing` block that the calling thread is in."""
        transaction: Transaction = self._this_thread.write
        return transaction

    @abstractmethod
    def _thread_lock(self, network: str | None) -> AbstractContextManager[None]:
        """A process's threads queue on it, so that they hold no connection while they wait."""

    @abstractmethod
    def _begin_writing(self, network: str | None) -> str: ...

    @abstractmethod
    def first_look(self) -> AbstractContextManager[Transaction]:
        """A view that changes nothing, for a database that may turn out not to be ours."""

    @abstractmethod
    def migrating(self) -> AbstractContextManager[Transaction]: ...

    def fingerprint(self, transaction: Transaction) -> str | None:
        """Differs in a copy of the database. None where a copy takes the files along."""
        return None

    def erasing(self) -> AbstractContextManager[None]:
        """For a block that deletes rows: room to do so on a full disk, and no trace afterwards."""
        return nullcontext()

    def repack(self) -> None:  # noqa: B027
        """Write the database afresh if that is quick, so that no page keeps a stale row."""

    def scrub(self) -> None:  # noqa: B027
        """Erase the traces of deleted rows, where the database lets a client do so."""


class PostgresDatabase(Database):
    embedded = False
    _begin_reading = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

    def __init__(self, address: str) -> None:
        with needing_extra("postgres", "CLASSIFYD_DATABASE_URL"):
            from classifyd.store.database.postgres import Postgres
        self.server = Postgres(address, to_json)
        self._writers: WeakValueDictionary[str | None, threading.Semaphore] = WeakValueDictionary()
        self._adding_writer = threading.Lock()
        # One connection is always left for reading.
        self._write_connections = threading.Semaphore(_POSTGRES_CONNECTIONS - 1)
        super().__init__(
            URL.create("postgresql+psycopg"),
            creator=self.server.connect,
            pool_pre_ping=True,
            pool_size=_POSTGRES_CONNECTIONS,
            max_overflow=0,
            pool_timeout=PATIENCE_SECONDS,
            use_native_hstore=False,
        )

    @contextmanager
    def _thread_lock(self, network: str | None) -> Iterator[None]:
        with self._adding_writer:
            writer = self._writers.setdefault(network, threading.Semaphore())
        with holding(writer), holding(self._write_connections):
            yield

    def _begin_writing(self, network: str | None) -> str:
        locks = f"SELECT pg_advisory_xact_lock({_STORE_LOCK})"
        if network is not None:
            # Two names with one hash merely take turns.
            own = zlib.crc32(network.encode()) >> 1
            locks = (
                f"SELECT pg_advisory_xact_lock_shared({_STORE_LOCK});"
                f"SELECT pg_advisory_xact_lock({_NETWORK_LOCKS}, {own})"
            )
        # At any stricter level, a writer would not see what the one before it committed.
        return (
            "BEGIN ISOLATION LEVEL READ COMMITTED;"
            f"SET LOCAL lock_timeout = '{PATIENCE_SECONDS}s';"
            f"SET LOCAL idle_in_transaction_session_timeout = '{FROZEN_WRITER_SECONDS}s';"
            f"SET LOCAL tcp_user_timeout = '{FROZEN_WRITER_SECONDS}s';{locks}"
        )

    def first_look(self) -> AbstractContextManager[Transaction]:
        self.server.introduce()
        return self.reading()

    @contextmanager
    def migrating(self) -> Iterator[Transaction]:
        """Without time limits: files are rewritten between statements, and other nodes wait."""
        with clear_errors(), self.engine.begin() as transaction:
            transaction.exec_driver_sql(
                "BEGIN ISOLATION LEVEL READ COMMITTED;"
                "SET LOCAL idle_in_transaction_session_timeout = 0;"
                f"SELECT pg_advisory_xact_lock({_STORE_LOCK})"
            )
            yield transaction

    def fingerprint(self, transaction: Transaction) -> str:
        """A standby that takes over has the same one."""
        query = (
            "SELECT concat_ws('-', system_identifier, oid, 'identity'::regclass::oid) "
            "FROM pg_control_system(), pg_database WHERE datname = current_database()"
        )
        return str(transaction.exec_driver_sql(query).scalar_one())


@contextmanager
def holding(lock: threading.Semaphore) -> Iterator[None]:
    if not lock.acquire(timeout=PATIENCE_SECONDS):
        raise _unavailable()
    try:
        yield
    finally:
        lock.release()


def to_json(value: object) -> str:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode()


def _unavailable() -> Unavailable:
    return Unavailable("store_unavailable", "The database cannot be reached. Try again shortly.")


@contextmanager
def clear_errors() -> Iterator[None]:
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
