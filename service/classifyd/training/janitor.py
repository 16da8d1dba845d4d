"""Puts right what crashes leave behind, and does what networks' policies ask for.

Any number of janitors may work on one store.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import takewhile
from threading import Event

from classifyd.catalog import batches, encoders, retention
from classifyd.catalog.networks import erase_deleted
from classifyd.errors import NotFound, TrainingFailed
from classifyd.limits import Limits
from classifyd.logs import log, log_failure
from classifyd.search import bookkeeping
from classifyd.store import Store, records
from classifyd.training.pacing import Pacing
from classifyd.training.retraining import start_due_jobs

MAX_CRASHES = 3
_ROUND_SECONDS = 0.5
_PAUSE_SECONDS = 2
"""More, after a failure."""
_Chore = Callable[[Store], None]

_KEEPS_CRASHING = TrainingFailed(
    "worker_lost",
    f"The job's worker died {MAX_CRASHES} times in a row, most likely for lack of memory. "
    "Try fewer members or narrower hidden_layers, or give the service more memory.",
)


def run_janitor(
    store: Store, pacing: Pacing, stopping: Event, limits: Limits, text_encoder: str | None = None
) -> None:
    """A chore that fails, perhaps for good, keeps no other from being done."""
    every_round: list[_Chore] = [
        _recover_expired,
        _offer_forgotten,
        partial(start_due_jobs, limits=limits),
    ]
    sweep: list[_Chore] = [
        lambda store: store.blobs.sweep(pacing.sweep_seconds),
        batches.purge,
        erase_deleted,
        _apply_retention,
        _forget_requests,
        partial(encoders.remove_unwanted, offered=text_encoder),
        lambda store: store.database.scrub(),
    ]
    next_sweep, failure = time.monotonic(), None
    while not stopping.wait(_ROUND_SECONDS + _PAUSE_SECONDS * bool(failure)):
        chores, failure = every_round, None
        if time.monotonic() > next_sweep:
            chores, next_sweep = every_round + sweep, time.monotonic() + pacing.sweep_seconds
        for chore in takewhile(lambda _: not stopping.is_set(), chores):
            try:
                chore(store)
            except Exception as error:
                failure = error
        if failure:
            log_failure("janitor_waiting", failure)


def _recover_expired(store: Store) -> None:
    with store.reading() as transaction:
        if not records.jobs.expired(transaction):
            return
    with store.writing() as transaction:
        jobs, next_ids = records.jobs.expired(transaction), []
        for job in jobs:
            if job.crashes + 1 < MAX_CRASHES:
                records.jobs.requeue(transaction, job, crashes=job.crashes + 1)
                next_ids.append(job.id)
            else:
                records.jobs.end(transaction, job, "failed", error=_KEEPS_CRASHING.to_json())
                if job.search_id:
                    next_ids += bookkeeping.advance(transaction, job.search_id)
    for job in jobs:
        log("job_lost_its_worker", job=job.search_id or job.id, crashes=job.crashes + 1)
    for job_id in next_ids:
        store.queue.offer(job_id)


def _offer_forgotten(store: Store) -> None:
    """A message is lost when its sender or its taker dies at the wrong moment."""
    with store.reading() as transaction:
        waiting = records.jobs.waiting(transaction, seconds=2)
    if waiting:
        offered = store.queue.offered()
        for job_id in waiting:
            if job_id not in offered:
                store.queue.offer(job_id)


def _apply_retention(store: Store) -> None:
    with store.reading() as transaction:
        networks = records.networks.every(transaction)
    for network in networks:
        with suppress(NotFound):
            retention.apply(store, network)


def _forget_requests(store: Store) -> None:
    with store.deleting() as transaction:
        records.retries.forget_old(transaction)
        records.predictions.forget_old_erasures(transaction)
