"""Connections to PostgreSQL that give up quickly on a server that is away."""

import logging
import threading
import time
from collections.abc import Generator
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus
from psycopg.waiting import wait_poll

from classifyd.errors import Invalid, Unavailable
from classifyd.logs import log

# How long the server may take over a greeting, and how long it may be silent before it gets one.
_GREETING_SECONDS = 3
# After a failure, the requests that queued behind it are refused without trying.
_REST_SECONDS = 0.5

_DEFAULTS = {
    "application_name": "classifyd",
    "connect_timeout": _GREETING_SECONDS,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 10_000,
    "target_session_attrs": "read-write",
}


class _Connection(psycopg.Connection[Any]):
    """libpq would wait for ever on a server that is frozen, since its kernel still answers."""

    server: "Postgres"

    def wait(self, gen: Any, interval: float = 0.1, *args: Any, **kwargs: Any) -> Any:
        # psycopg's default, in C, starts its interval afresh after a signal and runs no handler
        # until it ends: a worker that is sent SIGTERM again and again would never stop.
        steps = self._until_silence(gen)
        return wait_poll(steps, self.pgconn.socket, interval, *args, **kwargs)

    def _until_silence(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        # Only within a transaction can it have reason to be slow: a long query, or a lock.
        at_work = self.pgconn.transaction_status != TransactionStatus.IDLE
        heard = time.monotonic()
        try:
            wanted = next(steps)
            while True:
                if ready := (yield wanted):
                    heard = time.monotonic()
                elif time.monotonic() - heard > _GREETING_SECONDS:
                    if not (at_work and self.server.answers()):
                        break
                    heard = time.monotonic()
                wanted = steps.send(ready)
        except StopIteration as done:
            return done.value
        self.pgconn.finish()
        self.server.note_failure("it does not answer")
        raise psycopg.OperationalError("the server is silent")


class Postgres:
    def __init__(self, address: str) -> None:
        self._parameters: dict[str, Any] = _DEFAULTS | _parse(address) | {"client_encoding": "utf8"}
        self._failed_at: float | None = None
        self._trying = threading.Lock()

    def connect(self) -> psycopg.Connection[Any]:
        """While the server is away, one thread at a time tries it and the others fail at once."""
        if (failed_at := self._failed_at) is None:
            return self._connect_and_note()
        if time.monotonic() - failed_at < _REST_SECONDS or not self._trying.acquire(blocking=False):
            raise psycopg.OperationalError("the server was away a moment ago")
        try:
            return self._connect_and_note()
        finally:
            self._trying.release()

    def introduce(self) -> None:
        """Connect once, to tell whoever starts the service exactly what is wrong."""
        try:
            with self._connect() as connection:
                encoding = connection.info.parameter_status("server_encoding")
        except psycopg.Error as error:
            detail = f"The database at CLASSIFYD_DATABASE_URL cannot be used: {_cause(error)}"
            raise Unavailable("store_unavailable", detail) from None
        if encoding not in ("UTF8", "SQL_ASCII"):
            detail = f"The database's encoding is {encoding}. Create it with ENCODING 'UTF8'."
            raise Invalid("bad_database", detail)

    def answers(self) -> bool:
        """A refusal is an answer too: a server with no connection to spare is still at work."""
        try:
            self._connect().close()
        except psycopg.OperationalError as error:
            return not isinstance(error, psycopg.errors.ConnectionTimeout)
        return True

    def _connect(self) -> _Connection:
        # Transactions are begun by hand. Prepared statements would tie a client to one session.
        connection = _Connection.connect(
            autocommit=True, prepare_threshold=None, **self._parameters
        )
        connection.server = self
        return connection

    def _connect_and_note(self) -> _Connection:
        try:
            connection = self._connect()
        except psycopg.OperationalError as error:
            self.note_failure(_cause(error))
            raise
        if self._failed_at is not None:
            self._failed_at = None
            log("database_back")
        return connection

    def note_failure(self, cause: str) -> None:
        if self._failed_at is None:
            log("database_away", logging.WARNING, cause=cause)
        self._failed_at = time.monotonic()


def _cause(error: psycopg.Error) -> str:
    """It may name the host, port, user and database, but never the password."""
    return " ".join(str(error).partition("\n")[0].split())


def _parse(address: str) -> dict[str, Any]:
    """The refusal quotes nothing: in a mistyped address, any part may be the password."""
    refusal = Invalid(
        "bad_database",
        "CLASSIFYD_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
        "with any @, / or % in the password written as %40, %2F or %25. Leave it unset for SQLite.",
    )
    scheme, _, rest = address.strip().partition("://")
    if scheme.partition("+")[0] not in ("postgres", "postgresql"):
        raise refusal
    try:
        parts = conninfo_to_dict(f"postgresql://{rest}")
    except (psycopg.Error, UnicodeError):
        raise refusal from None
    host, port, name = (str(parts.get(part, "")) for part in ("host", "port", "dbname"))
    if "@" in host + name or port.strip("0123456789,"):
        raise refusal
    return parts
