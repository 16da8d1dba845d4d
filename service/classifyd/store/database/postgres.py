"""Connections to PostgreSQL that give up quickly on a server that is away or frozen."""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from weakref import WeakSet

import orjson
import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus
from psycopg.types.json import set_json_dumps, set_json_loads

from classifyd.errors import Invalid, Unavailable
from classifyd.logs import log

# After a failure, the requests that queued behind it are refused without trying.
_REST_SECONDS = 0.5
_WATCH_SECONDS = 1

_DEFAULTS = {
    "application_name": "classifyd",
    "connect_timeout": 3,
    # With these three, libpq gives up after 10 s on a machine that has stopped answering.
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 10_000,
    "target_session_attrs": "read-write",
}


class Postgres:
    def __init__(self, address: str, to_json: Callable[[object], str]) -> None:
        self._to_json = to_json
        self._parameters: dict[str, Any] = _DEFAULTS | _parse(address) | {"client_encoding": "utf8"}
        self._failed_at: float | None = None
        self._trying = threading.Lock()
        self._connections: WeakSet[psycopg.Connection[Any]] = WeakSet()
        self._listing = threading.Lock()
        self._is_watched = False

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

    def _connect(self) -> psycopg.Connection[Any]:
        # Transactions are begun by hand. Prepared statements would tie a client to one session.
        connection = psycopg.connect(autocommit=True, prepare_threshold=None, **self._parameters)
        # SQLAlchemy's serializer reaches only the connections that SQLAlchemy makes itself.
        set_json_dumps(self._to_json, connection)
        set_json_loads(orjson.loads, connection)
        return connection

    def _connect_and_note(self) -> psycopg.Connection[Any]:
        try:
            connection = self._connect()
        except psycopg.OperationalError as error:
            self._note_failure(error)
            raise
        if self._failed_at is not None:
            self._failed_at = None
            log("database_back")
        with self._listing:
            self._connections.add(connection)
            if not self._is_watched:
                self._is_watched = True
                threading.Thread(target=self._watch, daemon=True).start()
        return connection

    def _watch(self) -> None:
        """A frozen server's kernel still answers, so no time-out of libpq's ends a query to it.

        It is told from a slow query by whether a new connection gets an answer.
        """
        while True:
            waiting = self._waiting()
            time.sleep(_WATCH_SECONDS)
            if waiting & self._waiting() and self._is_frozen():
                for connection in self._waiting():
                    with (
                        suppress(OSError, psycopg.Error),
                        socket.socket(fileno=os.dup(connection.fileno())) as line,
                    ):
                        line.shutdown(socket.SHUT_RDWR)

    def _waiting(self) -> set[psycopg.Connection[Any]]:
        with self._listing:
            connections = list(self._connections)
        active = TransactionStatus.ACTIVE
        return {each for each in connections if each.info.transaction_status == active}

    def _is_frozen(self) -> bool:
        try:
            self._connect().close()
        except psycopg.errors.ConnectionTimeout as error:
            self._note_failure(error)
            return True
        except psycopg.Error:
            pass  # A refusal is an answer.
        return False

    def _note_failure(self, error: psycopg.Error) -> None:
        if self._failed_at is None:
            log("database_away", logging.WARNING, cause=_cause(error))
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
