"""A bounded cache of loaded versions that is never behind a promotion or a change of policy."""

import threading
from collections import OrderedDict
from dataclasses import dataclass

from classifyd.catalog import versions
from classifyd.errors import Conflict, NotFound, Unavailable
from classifyd.policy import Policy
from classifyd.serving.monitor import Monitor
from classifyd.serving.predict import Predictor
from classifyd.store import Store
from classifyd.store.records.versions import Weights

_MAX_NAMES = 100_000
# The lookups and Python objects that a loaded version holds beside its arrays.
_ENTRY_BYTES = 64 * 1024


@dataclass(frozen=True)
class _Lookup:
    generation: int
    weights: Weights
    policy: Policy


class VersionCache:
    def __init__(self, store: Store, max_bytes: int) -> None:
        self._store = store
        self.monitor = Monitor(store)
        self._max_bytes = max_bytes
        self._bytes = 0
        self._lock = threading.Lock()
        self._lookups: dict[tuple[str, int | None], _Lookup] = {}
        # By id, which is never reused: a recreated name cannot reach its old weights.
        self._loaded: OrderedDict[str, Predictor] = OrderedDict()

    def get(self, name: str, number: int | None = None) -> Predictor:
        """The numbered version of the network, or its live one."""
        lookup = self._locate(name, number)
        weights = lookup.weights
        known = self._use(weights.id)
        if known and known.policy == lookup.policy:
            return known
        classifier = known.classifier if known else versions.load(self._store, weights)
        watch = self.monitor.watch(name, weights, classifier, lookup.policy)
        predictor = Predictor(weights.number, classifier, lookup.policy, watch)
        self._keep(weights.id, predictor)
        return predictor

    def loaded(self, name: str, number: int | None = None) -> Predictor | None:
        """As `get`, but None where that would have to ask the store."""
        lookup = self._lookups.get((name, number))
        if lookup and lookup.generation == self._store.changes.generation():
            known = self._use(lookup.weights.id)
            if known and known.policy == lookup.policy:
                return known
        return None

    def _use(self, version_id: str) -> Predictor | None:
        with self._lock:
            if known := self._loaded.get(version_id):
                self._loaded.move_to_end(version_id)
        return known

    def _locate(self, name: str, number: int | None) -> _Lookup:
        # Read before the lookup, so that a change in between is seen by the next request.
        generation = self._store.changes.generation()
        known = self._lookups.get((name, number))
        if known and known.generation == generation:
            return known
        try:
            lookup = _Lookup(generation, *versions.locate(self._store, name, number))
        except (NotFound, Conflict):
            self._lookups.pop((name, number), None)
            raise
        except Unavailable:
            if known is None:
                raise
            return known
        if len(self._lookups) >= _MAX_NAMES:
            self._lookups.clear()
        self._lookups[name, number] = lookup
        return lookup

    def _keep(self, version_id: str, predictor: Predictor) -> None:
        with self._lock:
            if version_id not in self._loaded:
                self._bytes += _size(predictor)
            self._loaded[version_id] = predictor
            while self._bytes > self._max_bytes and len(self._loaded) > 1:
                self._bytes -= _size(self._loaded.popitem(last=False)[1])


def _size(predictor: Predictor) -> int:
    return predictor.classifier.nbytes + _ENTRY_BYTES
