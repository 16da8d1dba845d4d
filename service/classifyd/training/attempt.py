"""One worker's hold on one job, and every write that it makes to the job."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from classifyd.catalog.jobs import clean_up_after
from classifyd.errors import ClassifydError, StorageFull, Unavailable
from classifyd.logs import log
from classifyd.search import bookkeeping
from classifyd.store import Store, records
from classifyd.store.files.blobs import Blob
from classifyd.store.records.jobs import Job


class Attempt:
    """Each write raises LeaseLost once the job is cancelled, deleted or another worker's."""

    def __init__(self, store: Store, job: Job, lease_seconds: float) -> None:
        self.store = store
        self.job = job
        self._lease_seconds = lease_seconds
        self._checkpoint = job.checkpoint

    def report(self, **fields: Any) -> None:
        """Renew the lease. Training goes on while the database is away or full."""
        with (
            suppress(Unavailable, StorageFull),
            self.store.writing(self.job.network) as transaction,
        ):
            records.jobs.renew(transaction, self.job, self._lease_seconds, **fields)

    def last_checkpoint(self) -> bytes | None:
        return self.store.blobs.read(self._checkpoint, "a checkpoint") if self._checkpoint else None

    def save_checkpoint(self, state: bytes) -> None:
        with suppress(Unavailable, StorageFull):
            with (
                self.store.blobs.staged(state, "checkpoint") as blob,
                self.store.writing(self.job.network) as transaction,
            ):
                self.store.blobs.confirm(blob)
                records.jobs.change(
                    transaction, self.job, file=blob.file, sha256=blob.sha256, crashes=0
                )
            self._replace_checkpoint(blob)

    def start_over(self, **fields: Any) -> None:
        """Record a finished fit, whose checkpoint is of no use to the job's next."""
        with self.store.writing(self.job.network) as transaction:
            records.jobs.change(transaction, self.job, file=None, sha256=None, **fields)
        self._replace_checkpoint(None)

    def _replace_checkpoint(self, blob: Blob | None) -> None:
        if self._checkpoint:
            self.store.blobs.discard([self._checkpoint.file])
        self._checkpoint = blob

    def amend_plan(self, **changes: Any) -> None:
        """Record a choice that the job's later attempts must keep to."""
        plan = replace(self.job.plan, **changes)
        with self.store.writing(self.job.network) as transaction:
            records.jobs.change(transaction, self.job, plan=plan)
        self.job = replace(self.job, plan=plan)

    def put_off(self) -> None:
        """Queue the job again, which counts as no crash. The janitor offers it after a pause."""
        with self.store.writing(self.job.network) as transaction:
            records.jobs.requeue(transaction, self.job)

    def yield_to_others(self) -> None:
        """Go to the back of the queue."""
        self.put_off()
        self.store.queue.offer(self.job.id)
        log("job_paused", job=self.job.id)

    def open_search(self, planned: int) -> None:
        """Hand the job over to its trials."""
        with self.store.writing(self.job.network) as transaction:
            next_ids = bookkeeping.open_search(transaction, self.job, planned)
        self._offer(next_ids)

    def fail(self, error: ClassifydError) -> None:
        self.end("failed", error=error.to_json())

    def end(self, state: str, **fields: Any) -> None:
        """End without a version."""
        job = self.job
        with self.store.writing(self.job.network) as transaction:
            checkpoint = records.jobs.end(transaction, job, state, **fields)
            next_ids = bookkeeping.advance(transaction, job.search_id) if job.search_id else []
        self._offer(next_ids)
        cause = {"code": fields["error"]["code"]} if "error" in fields else {}
        if job.search_id:
            log(f"trial_{state}", job=job.search_id, trial=job.trial, **cause)
        else:
            log(f"job_{state}", job=job.id, **cause)
        clean_up_after(self.store, checkpoint)

    def _offer(self, job_ids: list[str]) -> None:
        for job_id in job_ids:
            self.store.queue.offer(job_id)
