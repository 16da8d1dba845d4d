"""Starts the jobs that `retrain_after_rows` asks for."""

from contextlib import suppress

from classifyd.catalog import jobs
from classifyd.errors import Busy, Conflict, Invalid, TooLarge
from classifyd.limits import Limits
from classifyd.logs import log
from classifyd.store import Store, records
from classifyd.store.records.networks import NetworkRecord

_ORDINARY_JOB = {"settings": None, "from_version": None, "promote": "auto", "search": None}


def start_due_jobs(store: Store, limits: Limits) -> None:
    """Any number of janitors may call this at once."""
    with store.reading() as transaction:
        due = records.networks.due_for_retraining(transaction)
    for network in due:
        with suppress(Busy):
            _start(store, network, limits)


def _start(store: Store, seen: NetworkRecord, limits: Limits) -> None:
    with store.writing(seen.name) as transaction:
        # More rows may have come meanwhile, or another janitor.
        if not (due := records.networks.due_for_retraining(transaction, seen.id)):
            return
        [network] = due
        try:
            job = jobs.add(transaction, network, _ORDINARY_JOB, None, limits)
        except (Conflict, Invalid, TooLarge) as refusal:
            job = jobs.add_failed(transaction, network, refusal)
            log("job_failed", job=job.id, code=refusal.code)
            return
    store.queue.offer(job.id)
    log("retraining_started", network=network.name, job=job.id, new_rows=network.new_rows)
