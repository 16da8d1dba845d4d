"""A training worker: takes job ids from Huey's queue and trains, one job at a time."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from uuid import uuid4

from classifyd.errors import ClassifydError, Overtaken, TrainingFailed, Unavailable
from classifyd.limits import Limits
from classifyd.logs import log, log_failure
from classifyd.model import Training
from classifyd.model.inputs.text_encoder import encoder_of
from classifyd.model.validation.choice import Choice, choose
from classifyd.search.design import Design, design_search
from classifyd.search.proposals import planned_trials
from classifyd.store import Store, records
from classifyd.store.records.jobs import Job, JobKind, LeaseLost
from classifyd.training.attempt import Attempt
from classifyd.training.data import TrainingData, load_training_data
from classifyd.training.pacing import Cores, Pacing
from classifyd.training.publish import publish
from classifyd.training.runner import JobRunner, Preempted
from classifyd.training.search_jobs import run_trial, train_winner
from classifyd.training.vectors import ENCODING_SHARE, with_vectors

# A search's rows stay in an idle worker's memory this long, in case more trials come.
_LINGER_SECONDS = 10


@dataclass
class TrainingWorker:
    store: Store
    limits: Limits
    pacing: Pacing
    cores: Cores
    index: int
    stopping: threading.Event
    text_encoder: str | None = None
    """The checksum of the one that it gives to new jobs."""
    _id: str = field(default_factory=lambda: uuid4().hex)
    _attempt: Attempt | None = None
    _idle_since: float = 0.0
    _designs: dict[tuple[str, int], tuple[TrainingData, Design]] = field(default_factory=dict)

    def run(self) -> None:
        """Work until `stopping` is set. A job in hand is then checkpointed and queued again."""
        self.cores.mark(self.index, busy=False)
        heart = threading.Thread(target=self._beat, daemon=True)
        heart.start()
        self.store.queue.consume(self._take, self.stopping)
        heart.join()

    def _beat(self) -> None:
        """Keeps the leases alive through the long steps that report no progress."""
        writing = partial(self.store.writing, records.workers.LOCK)
        while True:
            with suppress(ClassifydError), writing() as transaction:
                records.workers.sign_in(transaction, self._id, self.pacing.lease_seconds)
            if attempt := self._attempt:
                with suppress(LeaseLost):
                    attempt.report()
            elif time.monotonic() > self._idle_since + _LINGER_SECONDS:
                self._designs.clear()
            if self.stopping.wait(self.pacing.lease_seconds / 4):
                break
        with suppress(ClassifydError), writing() as transaction:
            records.workers.sign_out(transaction, self._id)

    def _take(self, job_id: str) -> None:
        if self.stopping.is_set():
            return  # The janitor offers it again.
        try:
            self._work_on(job_id)
        except Exception as error:
            # The store is away. A job in hand is queued again, when its lease ends at latest.
            log_failure("worker_waiting", error)
            self.stopping.wait(1)
        self._idle_since = time.monotonic()

    def _work_on(self, job_id: str) -> None:
        with self.store.reading() as transaction:
            network = records.jobs.network_of(transaction, job_id)
        with self.store.writing(network) as transaction:
            job = records.jobs.claim(transaction, job_id, self.pacing.lease_seconds)
        if job is None:
            return
        if job.search_id:
            log("trial_started", job=job.search_id, trial=job.trial, attempt=job.attempt)
        else:
            resumed = job.checkpoint is not None
            log(
                "job_started", job=job.id, network=job.network, attempt=job.attempt, resumed=resumed
            )
        self._attempt = Attempt(self.store, job, self.pacing.lease_seconds)
        self.cores.mark(self.index, busy=True)
        try:
            self._run_or_fail(self._attempt)
        except LeaseLost:
            log("job_dropped", job=job.search_id or job.id)
        finally:
            self._attempt = None
            self.cores.mark(self.index, busy=False)

    def _run_or_fail(self, attempt: Attempt) -> None:
        try:
            with suppress(Preempted):
                self._run(attempt)
        except LeaseLost:
            raise
        except (Overtaken, Unavailable):
            attempt.put_off()
            raise
        except ClassifydError as error:
            attempt.fail(error)
        except MemoryError:
            detail = "The worker ran out of memory. Try fewer members or narrower hidden_layers."
            attempt.fail(TrainingFailed("out_of_memory", detail))
        except Exception as error:
            log_failure("job_crashed", error, job=attempt.job.search_id or attempt.job.id)
            detail = "Training hit a fault in classifyd. The log has its place, under the job's id."
            attempt.fail(TrainingFailed("internal_error", detail))

    def _run(self, attempt: Attempt) -> None:
        handlers: dict[JobKind, Callable[[JobRunner], None]] = {
            "train": self._train,
            "open_search": self._open_search,
            "trial": self._run_trial,
            "finish_search": self._finish_search,
        }
        runner = JobRunner(attempt, self.limits, self.pacing, self.cores, self.stopping)
        handlers[attempt.job.kind](runner)

    def _train(self, runner: JobRunner) -> None:
        self._designs.clear()
        attempt = runner.attempt
        data = self._load(runner, attempt.job)
        settings, choice = attempt.job.plan.settings, self._choose(runner, attempt.job, data)

        before = ENCODING_SHARE if encoder_of(data.dataset) else 0

        def report(training: Training) -> None:
            progress = before + (1 - before) * training.progress
            attempt.report(progress=progress, history=training.history)

        start = partial(Training, data.dataset, settings, choice, parent=data.parent)
        training = runner.train(start, report)
        publish(self.store, attempt.job, data, training.finish(), training.history)

    def _load(self, runner: JobRunner, job: Job) -> TrainingData:
        data = load_training_data(self.store, job)
        dataset = with_vectors(runner, job, data.dataset, data.parent, self.text_encoder)
        return replace(data, dataset=dataset)

    def _choose(self, runner: JobRunner, job: Job, data: TrainingData) -> Choice:
        wish = job.plan.policy.validation
        return choose(data.dataset, wish, data.parent, self.limits, runner.run_briefly)

    def _open_search(self, runner: JobRunner) -> None:
        job = runner.attempt.job
        _, design = self._design_of(runner, job)
        runner.attempt.open_search(planned_trials(design, job.plan.search["trials"]))

    def _run_trial(self, runner: JobRunner) -> None:
        with self.store.reading() as transaction:
            search = records.jobs.by_id(transaction, runner.attempt.job.search_id or "")
        run_trial(runner, search, *self._design_of(runner, search))

    def _finish_search(self, runner: JobRunner) -> None:
        train_winner(runner, *self._design_of(runner, runner.attempt.job))

    def _design_of(self, runner: JobRunner, search: Job) -> tuple[TrainingData, Design]:
        """The last one is kept, so that a run of trials loads its rows once."""
        # A search that starts over, because a row was erased, has another attempt.
        if (key := (search.id, search.attempt)) not in self._designs:
            self._designs.clear()
            data = self._load(runner, search)
            design = design_search(
                data.dataset, self._choose(runner, search, data), data.parent, search.plan
            )
            self._designs[key] = data, design
        return self._designs[key]
