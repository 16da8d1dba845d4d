"""Counts and records predictions in memory, and saves them from a thread of its own.

So a prediction neither waits for the database nor fails with it.
"""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from classifyd.errors import NotFound, Unavailable
from classifyd.logs import log_failure
from classifyd.model import Classifier, Prediction
from classifyd.model.drift import Counts, Reference
from classifyd.network.histograms import count_answers
from classifyd.policy import Policy
from classifyd.serving.recording import Recorder
from classifyd.serving.roll_call import RollCall
from classifyd.store import Store, records
from classifyd.store.records.tallies import Tally
from classifyd.store.records.versions import Weights
from classifyd.tables import Features, Label, Table

_MOST_ROWS_AHEAD = 10_000
_PAUSE_SECONDS = 0.25
_PAUSE_AFTER_FAILURE_SECONDS = 1


@dataclass(frozen=True)
class Watched:
    network_id: str
    network: str
    version: int
    classes: tuple[Label, ...]
    reference: Reference | None


class Watch:
    """What one loaded version has been asked, and is not yet saved. It is shared by threads."""

    def __init__(self, monitor: "Monitor", watched: Watched, recorder: Recorder | None) -> None:
        self._monitor = monitor
        self._watched = watched
        self._recorder = recorder
        self._lock = threading.Lock()
        self._unsaved = Tally(watched.version)
        self._start_counting()

    def _start_counting(self) -> None:
        reference = self._watched.reference
        self._answers = np.zeros(len(self._watched.classes) + 2)
        self._counts: Counts = np.zeros_like(reference.counts if reference else [])
        self._recent = self._counts.copy()
        self._idle = True

    def observe(
        self, table: Table, features: Features, prediction: Prediction, choices: NDArray[np.int64]
    ) -> None:
        with self._lock:
            count_answers(choices, prediction.probabilities, self._answers)
            if reference := self._watched.reference:
                reference.count(features, self._counts, self._recent)
            if recorder := self._recorder:
                recorder.add(table, prediction.probabilities, choices)
            if self._idle:
                self._idle = False
                self._monitor.save_soon(self)
        if recorder and recorder.waiting_rows > _MOST_ROWS_AHEAD:
            self._monitor.catch_up()

    def save(self, store: Store) -> None:
        """One thread at a time may call this. What it cannot save is kept for the next call."""
        watched, recorder = self._watched, self._recorder
        with self._lock:
            self._unsaved.add(self._take_counts())
            asked, refused = recorder.take() if recorder else ([], 0)
        if recorder:
            self._unsaved.sums["dropped"] += refused + recorder.prepare(asked)
        # If the network was deleted, so is what it was asked.
        with suppress(NotFound), store.writing(watched.network) as transaction:
            policy = records.networks.by_id(transaction, watched.network_id).policy
            records.tallies.add(transaction, watched.network_id, time.time(), self._unsaved)
            if recorder and recorder.unsaved and policy.record_days and policy.key == recorder.key:
                records.predictions.append(transaction, watched.network_id, recorder.unsaved)
        self._unsaved = Tally(watched.version)
        if recorder:
            recorder.unsaved.clear()

    def _take_counts(self) -> Tally:
        answers, counts, recent = self._answers, self._counts, self._recent
        self._start_counting()
        *given, confidence, unanswered = answers.tolist()
        sums = {"predictions": int(sum(given) + unanswered), "unanswered": int(unanswered)}
        labels = dict(zip(self._watched.classes, map(int, given), strict=True))
        by_column = (counts, recent) if counts.any() else (None, None)
        return Tally(self._watched.version, sums | {"confidence": confidence}, labels, *by_column)


class Monitor:
    """Starts no thread until it has something to save, so it may be made before forking."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._due: set[Watch] = set()
        self._any_due = threading.Event()
        self._started = threading.Lock()
        self._saving = threading.Lock()
        self._failing = False
        self.roll_call = RollCall(store, self.save)

    def watch(self, name: str, weights: Weights, classifier: Classifier, policy: Policy) -> Watch:
        with self._store.reading() as transaction:
            reference = records.versions.reference(transaction, weights.network_id, weights.number)
        watched = Watched(weights.network_id, name, weights.number, classifier.classes, reference)
        if policy.key and policy.record_days:
            self.roll_call.join()
            return Watch(self, watched, Recorder(policy.key, weights.number, classifier))
        return Watch(self, watched, None)

    def save_soon(self, watch: Watch) -> None:
        self._due.add(watch)
        self._any_due.set()
        if self._started.acquire(blocking=False):
            threading.Thread(target=self._keep_saving, daemon=True).start()

    def save(self) -> bool:
        """Save all that is due, now. It never raises, but tells whether it could."""
        with self._saving:
            failure = None
            for watch in list(self._due):
                self._due.discard(watch)
                try:
                    watch.save(self._store)
                except Exception as error:
                    failure = error
                    self.save_soon(watch)
                    if isinstance(error, Unavailable):
                        break
            if failure and not self._failing:
                log_failure("monitor_waiting", failure)
            self._failing = failure is not None
            return failure is None

    def stop(self) -> None:
        self.save()
        self.roll_call.leave()

    def catch_up(self) -> None:
        """A large file is predicted faster than it is recorded, so its thread helps to save it.

        The main thread never does, since it answers the small predictions.
        """
        if not self._failing and threading.current_thread() is not threading.main_thread():
            self.save()

    def _keep_saving(self) -> None:
        while self._any_due.wait():
            self._any_due.clear()
            self.save()
            time.sleep(_PAUSE_AFTER_FAILURE_SECONDS if self._failing else _PAUSE_SECONDS)
