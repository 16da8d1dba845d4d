"""Huey's queue. It carries only job ids and may lose or repeat one: the job's row is the truth."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson
from huey import Huey, PostgresHuey, SqliteHuey
from huey.registry import Message
from huey.serializer import Serializer
from sqlalchemy import URL

from classifyd.logs import log_failure


class _JsonSerializer(Serializer):  # type: ignore[misc]
    """In place of Huey's pickle, which would run whatever a message held."""

    def _serialize(self, message: Any) -> bytes:
        return orjson.dumps(message._asdict())

    def _deserialize(self, data: bytes) -> Any:
        return Message(**orjson.loads(data))


def train(job_id: str) -> None:
    """Names the one kind of task. Workers take its argument from the queue themselves."""


class JobQueue:
    def __init__(self, url: URL) -> None:
        common = {"serializer": _JsonSerializer(), "results": False, "create_tables": False}
        if url.get_backend_name() == "sqlite":
            # A file of its own keeps the polling away from the records' write lock.
            file = Path(str(url.database)).with_name("queue.db")
            self._huey: Huey = SqliteHuey(filename=str(file), fsync=False, **common)
        else:
            address = url.set(drivername="postgresql").render_as_string(hide_password=False)
            self._huey = PostgresHuey(dsn=address, connect_timeout=3, read_timeout=0.5, **common)
        self._train = self._huey.task()(train)

    def create_tables(self) -> None:
        self._huey.storage.initialize_schema()

    def offer(self, job_id: str) -> None:
        """Never fails: the job is committed already, and a lost message is sent again."""
        try:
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
