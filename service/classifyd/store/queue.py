"""Huey's queue. It carries only job ids and may lose or repeat one: the job's row is the truth."""

import logging
import signal
from collections.abc import Callable
from contextlib import suppress
from threading import Event
from typing import Self

from huey import Huey, PostgresHuey, SqliteHuey
from huey.serializer import JSONSerializer

from classifyd.logs import log_failure
from classifyd.store.database.sqlite import SqliteDatabase
from classifyd.store.database.transactions import PATIENCE_SECONDS, PostgresDatabase

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# JSON in place of Huey's pickle, which would run whatever a message held.
_OPTIONS = {
    "name": "classifyd",
    "serializer": JSONSerializer(),
    "results": False,
    "create_tables": False,
}


class JobQueue:
    """Its tables are in the store's database, so they are as durable as the records."""

    _handler: Callable[[str], None]

    def __init__(self, huey: Huey, pause_seconds: float) -> None:
        self._huey = huey
        self._pause_seconds = pause_seconds

        @huey.task()  # type: ignore[untyped-decorator]
        def run_job(job_id: str) -> None:
            self._handler(job_id)

        self._enqueue = run_job

    @classmethod
    def on_sqlite(cls, database: SqliteDatabase) -> Self:
        huey = SqliteHuey(
            filename=str(database.path), fsync=True, timeout=PATIENCE_SECONDS, **_OPTIONS
        )
        return cls(huey, pause_seconds=0.015)

    @classmethod
    def on_postgres(cls, database: PostgresDatabase) -> Self:
        """The server notifies workers of a message, so they pause only after a failure."""
        huey = PostgresHuey(connection=database.server.connect, read_timeout=0.5, **_OPTIONS)
        return cls(huey, pause_seconds=1)

    def create_tables(self) -> None:
        self._huey.storage.initialize_schema()

    def offer(self, job_id: str) -> None:
        """Never fails: the job is committed already, and a lost message is sent again."""
        with suppress(Exception):
            self._enqueue(job_id)
            return
        try:
            # After the database has restarted, the first try only finds the connection dead.
            self._enqueue(job_id)
        except Exception as error:
            log_failure("job_not_offered", error, job=job_id)

    def offered(self) -> set[str]:
        return {task.args[0] for task in self._huey.pending()}

    def consume(self, handler: Callable[[str], None], stopping: Event) -> None:
        """Give job ids to `handler`, one at a time, until `stopping` is set and it has returned."""
        self._handler = handler
        # Huey would log every failed poll. The store logs an outage once.
        logging.getLogger("huey").setLevel(logging.CRITICAL)
        consumer = self._huey.create_consumer(
            periodic=False, scheduler_interval=60, initial_delay=self._pause_seconds, backoff=1
        )
        # Huey installs handlers that abandon the task in hand, where ours let it checkpoint.
        ours = {each: signal.getsignal(each) for each in _STOP_SIGNALS}
        consumer.start()
        for number, action in ours.items():
            signal.signal(number, action)
        while not stopping.wait(1):
            consumer.check_worker_health()
        consumer.stop(graceful=True)

    def close(self) -> None:
        with suppress(Exception):
            self._huey.storage.close()
