"""Trains a claimed job in slices, with checkpoints, until it ends or other jobs need the worker."""

import time
from collections.abc import Callable
from contextlib import suppress
from threading import Event
from typing import TypeVar

from classifyd.errors import Damaged, Unavailable
from classifyd.limits import Limits
from classifyd.logs import log
from classifyd.model import Fit, Training
from classifyd.model.fitting.fitted import Fitted
from classifyd.store import records
from classifyd.training.attempt import Attempt
from classifyd.training.pacing import Cores, Pacing

_SLICE_SECONDS = 0.25
# A job queued for this long has found no idle worker.
_STARVED_SECONDS = 1.0
# Checkpoints and reloading are spaced out so that they take about this share of a job at most.
_OVERHEAD = 0.05

Sliced = TypeVar("Sliced", Fit, Training)


class Preempted(Exception):
    """The job is checkpointed and back in the queue."""


class JobRunner:
    def __init__(
        self, attempt: Attempt, limits: Limits, pacing: Pacing, cores: Cores, stopping: Event
    ) -> None:
        self.attempt = attempt
        self.limits = limits
        self._pacing = pacing
        self._cores = cores
        self._stopping = stopping
        self._started = time.monotonic()
        self._ends: float | None = None

    @property
    def threads(self) -> int:
        return self._cores.share()

    def train(self, start: Callable[..., Sliced], report: Callable[[Sliced], None]) -> Sliced:
        """Train from the job's checkpoint to the end, reporting often. May raise Preempted."""
        try:
            fit = start(limits=self.limits, checkpoint=self.attempt.last_checkpoint())
        except Damaged:
            # Damaged, or from a release that trained otherwise. It costs only the time spent.
            log("job_restarted", job=self.attempt.job.search_id or self.attempt.job.id)
            fit = start(limits=self.limits, checkpoint=None)
        next_checkpoint = self._after(0)
        while True:
            fit.advance(_SLICE_SECONDS, self.threads)
            if fit.done:
                return fit
            report(fit)
            moment = time.monotonic()
            self.yield_if_due(lambda: self.attempt.save_checkpoint(fit.checkpoint()))
            if moment > next_checkpoint:
                self.attempt.save_checkpoint(fit.checkpoint())
                next_checkpoint = self._after(time.monotonic() - moment)

    def run_briefly(self, fit: Fit) -> Fitted:
        """A fit with no checkpoint ends for a cancel or a stop, but makes way for no other job."""
        while True:
            fit.advance(_SLICE_SECONDS, self.threads)
            if fit.done:
                return fit.finish()
            self.attempt.report()
            if self._stopping.is_set():
                self.yield_if_due()

    def yield_if_due(self, save: Callable[[], None] = lambda: None) -> None:
        """Call between slices. Raises Preempted if the service stops, or the job's turn is over."""
        self._ends = self._ends or self._after(time.monotonic() - self._started)
        if self._stopping.is_set() or (time.monotonic() > self._ends and self._others_wait()):
            save()
            self.attempt.yield_to_others()
            raise Preempted

    def _after(self, cost_seconds: float) -> float:
        return time.monotonic() + max(self._pacing.checkpoint_seconds, cost_seconds / _OVERHEAD)

    def _others_wait(self) -> bool:
        with suppress(Unavailable), self.attempt.store.reading() as transaction:
            return bool(records.jobs.waiting(transaction, _STARVED_SECONDS))
        return False
