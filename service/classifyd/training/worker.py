"""A training worker: takes job ids from Huey's queue and trains, one job at a time."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from uuid import uuid4

from classifyd.errors import ClassifydError, TrainingFailed, Unavailable
from classifyd.limits import Limits
from classifyd.logs import log, log_failure
from classifyd.model import Fit
from classifyd.store import Store, job_rows, worker_rows
from classifyd.store.job_rows import LeaseLost
from classifyd.training.attempt import Attempt
from classifyd.training.inputs import load_inputs
from classifyd.training.pacing import Cores, Pacing
from classifyd.training.publish import publish

_POLL_SECONDS = 0.015
_SLICE_SECONDS = 0.25
# A job queued for this long has found no idle worker.
_STARVED_SECONDS = 1.0
# Checkpoints and reloading are spaced out so that they take about this share of a job at most.
_OVERHEAD = 0.05


@dataclass
class Worker:
    store: Store
    limits: Limits
    pacing: Pacing
    cores: Cores
    index: int
    stopping: threading.Event
    _id: str = field(default_factory=lambda: uuid4().hex)
    _attempt: Attempt | None = None

    def run(self) -> None:
        """Work until `stopping` is set. A job in hand is then checkpointed and queued again."""
        self.cores.mark(self.index, busy=False)
        heart = threading.Thread(target=self._beat, daemon=True)
        heart.start()
        while not self.stopping.is_set():
            try:
                if job_id := self.store.queue.take():
                    self._work_on(job_id)
                else:
                    time.sleep(_POLL_SECONDS)
            except Exception as error:
                # The store is away. A job that was in hand comes back when its lease ends.
                log_failure("worker_waiting", error)
                self.stopping.wait(1)
        heart.join()

    def _beat(self) -> None:
        """Keeps the leases alive through the long steps that report no progress."""
        while True:
            with suppress(ClassifydError), self.store.writing() as transaction:
                worker_rows.sign_in(transaction, self._id, self.pacing.lease_seconds)
            if attempt := self._attempt:
                with suppress(LeaseLost):
                    attempt.report()
            if self.stopping.wait(self.pacing.lease_seconds / 4):
                break
        with suppress(ClassifydError), self.store.writing() as transaction:
            worker_rows.sign_out(transaction, self._id)

    def _work_on(self, job_id: str) -> None:
        with self.store.writing() as transaction:
            job = job_rows.claim(transaction, job_id, self.pacing.lease_seconds)
        if job is None:
            return
        log("job_started", job=job.id, network=job.network, attempt=job.attempt)
        self._attempt = Attempt(self.store, job, self.pacing.lease_seconds)
        self.cores.mark(self.index, busy=True)
        try:
            self._train_or_fail(self._attempt)
        except LeaseLost:
            log("job_dropped", job=job.id)
        finally:
            self._attempt = None
            self.cores.mark(self.index, busy=False)

    def _train_or_fail(self, attempt: Attempt) -> None:
        try:
            self._train(attempt)
        except (LeaseLost, Unavailable):
            raise
        except ClassifydError as error:
            attempt.fail(error)
        except MemoryError:
            detail = "The worker ran out of memory. Try fewer members or narrower hidden_layers."
            attempt.fail(TrainingFailed("out_of_memory", detail))
        except Exception as error:
            log_failure("job_crashed", error, job=attempt.job.id)
            detail = "Training hit a fault in classifyd. The log has its place, under the job's id."
            attempt.fail(TrainingFailed("internal_error", detail))

    def _train(self, attempt: Attempt) -> None:
        started = time.monotonic()
        inputs = load_inputs(self.store, attempt.job)
        fit = Fit(
            inputs.dataset,
            attempt.job.plan["settings"],
            parent=inputs.parent,
            limits=self.limits,
            checkpoint=attempt.last_checkpoint(),
        )
        if self._advance(attempt, fit, loading_seconds=time.monotonic() - started):
            publish(self.store, attempt.job, inputs, fit.finish(), fit.history)
        else:
            attempt.save_checkpoint(fit.checkpoint())
            attempt.make_way()

    def _advance(self, attempt: Attempt, fit: Fit, loading_seconds: float) -> bool:
        """Train to the end (True), or until the worker is needed for something else (False)."""
        next_checkpoint = self._after(0)
        turn_ends = self._after(loading_seconds)
        while True:
            fit.advance(_SLICE_SECONDS, self.cores.share())
            if fit.done:
                return True
            attempt.report(progress=fit.progress, history=fit.history)
            moment = time.monotonic()
            if self.stopping.is_set() or (moment > turn_ends and self._others_wait()):
                return False
            if moment > next_checkpoint:
                attempt.save_checkpoint(fit.checkpoint())
                next_checkpoint = self._after(time.monotonic() - moment)

    def _after(self, cost_seconds: float) -> float:
        return time.monotonic() + max(self.pacing.checkpoint_seconds, cost_seconds / _OVERHEAD)

    def _others_wait(self) -> bool:
        with suppress(Unavailable), self.store.reading() as transaction:
            return bool(job_rows.waiting(transaction, _STARVED_SECONDS))
        return False
