"""Counts predictions in memory, and saves the counts from a thread of their own.

So a prediction neither waits for the database nor fails with it.
"""

import threading
import time
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from classifyd.errors import NotFound
from classifyd.logs import log_failure
from classifyd.model import Prediction
from classifyd.model.drift import Counts, Reference
from classifyd.network.histograms import count_answers
from classifyd.store import Store, records
from classifyd.store.records.tallies import Tally
from classifyd.store.records.versions import Weights
from classifyd.tables import Features, Label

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

    def __init__(self, monitor: "Monitor", watched: Watched) -> None:
        self._monitor = monitor
        self.watched = watched
        self._lock = threading.Lock()
        self._unsaved = Tally(watched.version)
        self._start_counting()

    def _start_counting(self) -> None:
        reference = self.watched.reference
        self._answers = np.zeros(len(self.watched.classes) + 2)
        self._counts: Counts = np.zeros_like(reference.counts if reference else [])
        self._recent = self._counts.copy()
        self._idle = True

    def count(self, features: Features, prediction: Prediction, choices: NDArray[np.int64]) -> None:
        with self._lock:
            count_answers(choices, prediction.probabilities, self._answers)
            if reference := self.watched.reference:
                reference.count(features, self._counts, self._recent)
            if self._idle:
                self._idle = False
                self._monitor.save_soon(self)

    def save(self, store: Store) -> None:
        """One thread at a time may call this. What it cannot save is kept for the next call."""
        self._unsaved.add(self._take_counts())
        watched = self.watched
        try:
            with store.writing(watched.network) as transaction:
                records.networks.by_id(transaction, watched.network_id)
                records.tallies.add(transaction, watched.network_id, time.time(), self._unsaved)
        except NotFound:
            pass  # The network was deleted.
        self._unsaved = Tally(watched.version)

    def _take_counts(self) -> Tally:
        with self._lock:
            answers, counts, recent = self._answers, self._counts, self._recent
            self._start_counting()
        *given, confidence, unanswered = answers.tolist()
        sums = {"predictions": int(sum(given) + unanswered), "unanswered": int(unanswered)}
        labels = dict(zip(self.watched.classes, map(int, given), strict=True))
        by_column = (counts, recent) if counts.any() else (None, None)
        return Tally(self.watched.version, sums | {"confidence": confidence}, labels, *by_column)


class Monitor:
    """Starts no thread until it has something to save, so it may be made before forking."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._due: set[Watch] = set()
        self._any_due = threading.Event()
        self._started = threading.Lock()
        self._saving = threading.Lock()
        self.failing = False

    def watch(self, name: str, weights: Weights, classes: tuple[Label, ...]) -> Watch:
        with self._store.reading() as transaction:
            reference = records.versions.reference(transaction, weights.network_id, weights.number)
        return Watch(self, Watched(weights.network_id, name, weights.number, classes, reference))

    def save_soon(self, watch: Watch) -> None:
        self._due.add(watch)
        self._any_due.set()
        if self._started.acquire(blocking=False):
            threading.Thread(target=self._keep_saving, daemon=True).start()

    def save(self) -> None:
        """Save all that is due, now. It never raises."""
        with self._saving:
            for watch in list(self._due):
                self._due.discard(watch)
                try:
                    watch.save(self._store)
                except Exception as error:
                    if not self.failing:
                        log_failure("monitor_waiting", error)
                    self.failing = True
                    self.save_soon(watch)
                    return
            self.failing = False

    def _keep_saving(self) -> None:
        while self._any_due.wait():
            self._any_due.clear()
            self.save()
            time.sleep(_PAUSE_AFTER_FAILURE_SECONDS if self.failing else _PAUSE_SECONDS)
