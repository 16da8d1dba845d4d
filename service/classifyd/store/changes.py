"""Tells, in microseconds, whether anything that predictions depend on has changed."""

import sqlite3
import threading
import time
from contextlib import suppress

from sqlalchemy import select, update

from classifyd.errors import ClassifydError
from classifyd.store import schema
from classifyd.store.database import Database, Transaction

_POLL_SECONDS = 0.2


def announce(transaction: Transaction) -> None:
    """Call in every transaction that changes what a network's name or version number means."""
    transaction.execute(update(schema.generation).values(number=schema.generation.c.number + 1))


class SqliteChanges:
    """Exact: SQLite says at once whether another connection has committed."""

    def __init__(self, database: Database) -> None:
        self._path = str(database.url.database)
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._commits = self._generation = -1

    def generation(self) -> int:
        # While the file cannot be read, nothing can be promoted either.
        with self._lock, suppress(sqlite3.Error):
            if self._connection is None:
                self._connection = sqlite3.connect(self._path, check_same_thread=False)
            [(commits,)] = self._connection.execute("PRAGMA data_version")
            if commits != self._commits:
                [(self._generation,)] = self._connection.execute("SELECT number FROM generation")
                self._commits = commits
        return self._generation


class PolledChanges:
    """At most a poll behind, and never waits for the database."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._started = threading.Lock()
        self._generation = -1

    def generation(self) -> int:
        if self._started.acquire(blocking=False):
            threading.Thread(target=self._poll, daemon=True).start()
        return self._generation

    def _poll(self) -> None:
        while True:
            with suppress(ClassifydError), self._database.reading() as transaction:
                self._generation = transaction.execute(select(schema.generation)).scalar_one()
            time.sleep(_POLL_SECONDS)
