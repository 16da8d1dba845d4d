"""One worker's hold on one job, and every write that it makes to the job."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from classifyd.catalog.jobs import clean_up_after
from classifyd.errors import ClassifydError, Damaged, Notice, StorageFull, Unavailable
from classifyd.logs import log
from classifyd.store import Store, job_rows
from classifyd.store.job_rows import Job


class Attempt:
    """Each write raises LeaseLost once the job is cancelled, deleted or another worker's."""

    def __init__(self, store: Store, job: Job, lease_seconds: float) -> None:
        self.store = store
        self.job = job
        self._lease_seconds = lease_seconds
        self._checkpoint_file = job.file

    def report(self, **fields: Any) -> None:
        """Renew the lease. Training goes on while the database is away or full."""
        with suppress(Unavailable, StorageFull), self.store.writing() as transaction:
            job_rows.renew(transaction, self.job, self._lease_seconds, **fields)

    def last_checkpoint(self) -> bytes | None:
        """A damaged one costs only time: the job starts over and ends with the same weights."""
        with suppress(Damaged):
            if self.job.checkpoint:
                return self.store.blobs.read(self.job.checkpoint, "the checkpoint")
        return None

    def save_checkpoint(self, state: bytes) -> None:
        with suppress(Unavailable, StorageFull):
            with (
                self.store.blobs.staged(state, "checkpoint") as blob,
                self.store.writing() as transaction,
            ):
                self.store.blobs.confirm(blob)
                job_rows.change(
                    transaction, self.job, file=blob.file, sha256=blob.sha256, crashes=0
                )
            self.store.blobs.discard([self._checkpoint_file])
            self._checkpoint_file = blob.file

    def make_way(self) -> None:
        """Go to the back of the queue."""
        with self.store.writing() as transaction:
            job_rows.requeue(transaction, self.job)
        self.store.queue.offer(self.job.id)
        log("job_paused", job=self.job.id)

    def fail(self, error: ClassifydError, warnings: Sequence[Notice] = ()) -> None:
        with self.store.writing() as transaction:
            checkpoint = job_rows.end(
                transaction,
                self.job,
                "failed",
                error=error.to_json(),
                warnings=[warning.to_json() for warning in warnings],
            )
        log("job_failed", job=self.job.id, code=error.code)
        clean_up_after(self.store, checkpoint)
