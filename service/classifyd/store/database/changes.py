"""Tells, in microseconds, whether anything that predictions depend on has changed."""

import mmap
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import select, update

from classifyd.errors import ClassifydError
from classifyd.store.database import schema
from classifyd.store.database.sqlite import SqliteDatabase
from classifyd.store.database.transactions import PostgresDatabase, Transaction

_POLL_SECONDS = 0.2
_GENERATION = select(schema.generation)


def announce(transaction: Transaction) -> None:
    """Call in every transaction that changes what a network's name or version number means."""
    transaction.execute(update(schema.generation).values(number=schema.generation.c.number + 1))
    transaction.info["announced"] = True


class SqliteChanges:
    """Exact: SQLite says at once whether another connection has committed."""

    def __init__(self, database: SqliteDatabase) -> None:
        self.reading = database.reading
        self.writing = database.writing
        self._path = database.path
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
    """At most a poll behind the database, and never waits for it.

    Nor is it ever behind what this node has told a client: every transaction notes the generation
    that it saw, in memory that the node's processes share. So make it before forking them.
    """

    _SEEN, _TOKEN = 0, 1

    def __init__(self, database: PostgresDatabase) -> None:
        self._database = database
        self._started = threading.Lock()
        self._shared = memoryview(mmap.mmap(-1, 16)).cast("q")

    def generation(self) -> int:
        """Good only for comparing with an earlier one."""
        if self._started.acquire(blocking=False):
            threading.Thread(target=self._poll, daemon=True).start()
        return self._shared[self._TOKEN]

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        with self._database.reading() as transaction:
            seen = transaction.execute(_GENERATION).scalar_one()
            if seen != self._shared[self._SEEN]:
                # A fresh token, not the number: a slow reader must not bring an old value back.
                self._shared[self._TOKEN] = int.from_bytes(os.urandom(7))
                self._shared[self._SEEN] = seen
            yield transaction

    @contextmanager
    def writing(self, network: str | None = None) -> Iterator[Transaction]:
        with self._database.writing(network) as transaction:
            yield transaction
            announced = transaction.info.pop("announced", False)
        if announced:
            self._look()

    def _look(self) -> None:
        with suppress(ClassifydError), self.reading():
            pass

    def _poll(self) -> None:
        while True:
            # Whatever goes wrong, a node that stopped looking would serve old versions for good.
            with suppress(Exception):
                self._look()
            time.sleep(_POLL_SECONDS)


Changes = SqliteChanges | PolledChanges
