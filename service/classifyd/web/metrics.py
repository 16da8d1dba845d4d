"""Request counts and times, right across workers.

They live in memory that the workers inherit, a slot for each. prometheus-client's own way needs
files, which outlive a crash and kill their writer when the disk is full.
"""

import mmap
import re
import threading
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from http import HTTPStatus

import numpy as np
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric

_BOUNDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_STATUSES = [int(status) for status in HTTPStatus]

# A route's counters: one for each bucket and one for the rest, the total time, one for each status.
_SECONDS = len(_BOUNDS) + 1
_STATUS_PLACES = {status: _SECONDS + 1 + index for index, status in enumerate(_STATUSES)}
_WIDTH = _SECONDS + 1 + len(_STATUSES)

SLOTS = 256
Route = tuple[str, str]
_OTHER: Route = ("other", "other")


class RequestMetrics:
    def allocate(self, routes: Sequence[Route]) -> None:
        """Call before forking, with every (method, route)."""
        distinct = [*sorted(set(routes)), _OTHER]
        self._places = {route: index * _WIDTH for index, route in enumerate(distinct)}
        self._slot_width = len(self._places) * _WIDTH
        self._all = memoryview(mmap.mmap(-1, SLOTS * self._slot_width * 8)).cast("d")
        self._lock = threading.Lock()
        self.use_slot(0)

    def use_slot(self, slot: int) -> None:
        self._own = self._all[slot * self._slot_width : (slot + 1) * self._slot_width]

    def observe(self, route: Route, status: int, seconds: float) -> None:
        place = self._places.get(route, self._slot_width - _WIDTH)
        with self._lock:
            self._own[place + bisect_left(_BOUNDS, seconds)] += 1
            self._own[place + _SECONDS] += seconds
            self._own[place + _STATUS_PLACES[status]] += 1

    def collect(self) -> Iterator[Metric]:
        requests = CounterMetricFamily(
            "classifyd_requests", "Requests answered.", labels=["method", "route", "status"]
        )
        times = HistogramMetricFamily(
            "classifyd_request_seconds", "Time to answer a request.", labels=["method", "route"]
        )
        totals = np.asarray(self._all).reshape(SLOTS, -1, _WIDTH).sum(axis=0)
        for (method, rule), counters in zip(self._places, totals, strict=True):
            if not counters.any():
                continue
            route = [method, re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", rule)]
            buckets = zip([*map(str, _BOUNDS), "+Inf"], counters[:_SECONDS].cumsum(), strict=True)
            times.add_metric(route, list(buckets), counters[_SECONDS])
            for status, place in _STATUS_PLACES.items():
                if counters[place]:
                    requests.add_metric([*route, str(status)], counters[place])
        yield requests
        yield times
