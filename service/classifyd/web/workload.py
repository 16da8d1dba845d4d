"""Where a request runs: on the event loop, on a thread, or in a bulk worker.

A web worker does only work that takes a few milliseconds, or that waits without computing.
Size on the wire is a first guess. A prediction is judged again once its rows have been counted.
"""

import random
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache

from flask import Response

from classifyd.errors import Overtaken, TooLarge
from classifyd.limits import Limits
from classifyd.serving.options import PredictOptions
from classifyd.serving.predict import Predictor
from classifyd.tables import ReadOptions, Table, read_chunks
from classifyd.web.blueprint import Operation
from classifyd.web.bodies import Request, as_file, request
from classifyd.web.server.connection import ON_LOOP, WouldBlock
from classifyd.web.server.relay import looks_heavy, relay
from classifyd.web.service import Service, service

_HEAVY = "classifyd.heavy"
_MOST_TRIES = 10
_MOST_SECONDS = 0.008
_MOST_COLUMNS_IN_A_FILE = 200
_PACKED_FORMATS = (b"PK\x03\x04", b"PAR1", b"\x1f\x8b")  # xlsx, Parquet and gzip


class TooHeavy(BaseException):
    """The request is for a bulk worker, and has had no effect yet."""


def run_in_its_place(
    dispatch: Callable[[], Response], operation: Operation, request: Request, service: Service
) -> Response:
    environ, heavy_from = request.environ, operation.heavy_from
    if service.bulk_port is None:
        return _run_in_bulk_worker(dispatch, request, service)
    if _HEAVY not in environ and (heavy_from is None or not looks_heavy(request, heavy_from)):
        if environ[ON_LOOP] and not operation.never_blocks:
            raise WouldBlock
        try:
            return _until_undisturbed(dispatch, request)
        except TooHeavy:
            environ[_HEAVY] = True
            environ["wsgi.input"].seek(0)  # A body that looks light is in memory.
    if environ[ON_LOOP]:
        raise WouldBlock
    with service.relays:
        return relay(request, service.bulk_port)


def _run_in_bulk_worker(
    dispatch: Callable[[], Response], request: Request, service: Service
) -> Response:
    if request.environ.get(ON_LOOP):
        raise WouldBlock
    # The body is read first, so that a slow client holds no turn while it arrives.
    with service.small_bodies if isinstance(request.source, bytes) else service.large_bodies:
        return _until_undisturbed(dispatch, request)


def _until_undisturbed(dispatch: Callable[[], Response], request: Request) -> Response:
    for tries in range(_MOST_TRIES - 1):
        try:
            return dispatch()
        except Overtaken:
            as_file(request.source).seek(0)
            time.sleep(random.uniform(0, 0.005 * 2**tries))  # Rivals must not keep in step.
    return dispatch()


def loaded_predictor(name: str, number: int | None) -> Predictor:
    cache = service().cache
    if predictor := cache.loaded(name, number):
        return predictor
    if request.environ[ON_LOOP]:
        raise WouldBlock
    return cache.get(name, number)


def tables_in_body(
    predictor: Predictor, reading: ReadOptions, options: PredictOptions
) -> Iterable[Table]:
    current, source = service(), request.source
    reading = request.with_charset(reading)
    if current.bulk_port is None:
        return read_chunks(source, reading, current.limits)
    if not isinstance(source, bytes) or source.startswith(_PACKED_FORMATS):
        raise TooHeavy
    try:
        limits = _light_limits(current.limits, is_json=source[:1] in b"{[")
        tables = list(read_chunks(source, reading, limits))
    except TooLarge:
        raise TooHeavy from None
    check_light(predictor, sum(map(len, tables)), options, len(source))
    return tables


def check_light(predictor: Predictor, rows: int, options: PredictOptions, size: int) -> None:
    """`size` is that of the rows as they were sent, in bytes."""
    if predictor.cost.seconds(options, rows, size, request.wants_csv) > _MOST_SECONDS:
        leave_to_bulk_worker()


def leave_to_bulk_worker() -> None:
    """Returns only in one. The route needs `heavy_from` if it takes a body."""
    if service().bulk_port:
        raise TooHeavy


@lru_cache(maxsize=2)
def _light_limits(limits: Limits, is_json: bool) -> Limits:
    """The readers check a body against these before they unpack it, or make its columns."""
    columns = limits.max_columns if is_json else min(limits.max_columns, _MOST_COLUMNS_IN_A_FILE)
    return replace(limits, max_body_mb=1, max_columns=columns)
