"""Huey's queue. It carries only job ids and may lose or repeat one: the job's row is the truth."""

from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import orjson
from huey import Huey, PostgresHuey, SqliteHuey
from huey.registry import Message
from huey.serializer import Serializer

from classifyd.logs import log_failure
from classifyd.store.database.transactions import PostgresDatabase


class _JsonSerializer(Serializer):  # type: ignore[misc]
    """In place of Huey's pickle, which would run whatever a message held."""

    def _serialize(self, message: Any) -> bytes:
        return orjson.dumps(message._asdict())

    def _deserialize(self, data: bytes) -> Any:
        return Message(**orjson.loads(data))


def train(job_id: str) -> None:
    """Names the one kind of task. Workers take its argument from the queue themselves."""


_OPTIONS = {"serializer": _JsonSerializer(), "results": False, "create_tables": False}


class JobQueue:
    def __init__(self, huey: Huey) -> None:
        self._huey = huey
        self._train = huey.task()(train)

    @classmethod
    def on_sqlite(cls, file: Path) -> Self:
        return cls(SqliteHuey(filename=str(file), fsync=False, **_OPTIONS))

    @classmethod
    def on_postgres(cls, database: PostgresDatabase) -> Self:
        """Huey replaces a connection once it has failed. `take` waits briefly for a message."""
        return cls(PostgresHuey(connection=database.server.connect, read_timeout=0.5, **_OPTIONS))

    def create_tables(self) -> None:
        self._huey.storage.initialize_schema()

    def offer(self, job_id: str) -> None:
        """Never fails: the job is committed already, and a lost message is sent again."""
        with suppress(Exception):
            self._train(job_id)
            return
        try:
            # After the database has restarted, the first try only finds the connection dead.
            self._train(job_id)
        except Exception as error:
            log_failure("job_not_offered", error, job=job_id)

    def take(self) -> str | None:
        task = self._huey.dequeue()
        return str(task.args[0]) if task else None

    def offered(self) -> set[str]:
        return {task.args[0] for task in self._huey.pending()}

    def close(self) -> None:
        with suppress(Exception):
            self._huey.storage.close()
