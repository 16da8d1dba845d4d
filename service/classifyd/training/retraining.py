"""Starts the jobs that `retrain_after_rows` asks for."""

import logging

from classifyd.catalog import jobs
from classifyd.errors import Busy, Conflict, Invalid, TooLarge
from classifyd.limits import Limits
from classifyd.logs import log
from classifyd.store import Store, records
from classifyd.store.records.networks import NetworkRecord

_ORDINARY_JOB = {"settings": None, "from_version": None, "promote": "auto", "search": None}


class Retrainer:
    """Any number may work on one store: a network is looked at again under its lock."""

    def __init__(self, store: Store, limits: Limits) -> None:
        self._store = store
        self._limits = limits
        self._refused: list[NetworkRecord] = []
        """As they were then. Trying again is of no use until one has changed."""

    def start_due_jobs(self) -> None:
        with self._store.reading() as transaction:
            due = records.networks.due_for_retraining(transaction)
        self._refused = [network for network in due if network in self._refused]
        for network in due:
            if network not in self._refused:
                self._start(network)

    def _start(self, network: NetworkRecord) -> None:
        try:
            with self._store.writing(network.name) as transaction:
                if network not in records.networks.due_for_retraining(transaction, network.id):
                    return
                job = jobs.add(transaction, network, _ORDINARY_JOB, None, self._limits)
        except Busy:
            return
        except (Conflict, Invalid, TooLarge) as refusal:
            self._refused.append(network)
            log("retraining_refused", logging.WARNING, network=network.name, code=refusal.code)
            return
        self._store.queue.offer(job.id)
        log("retraining_started", network=network.name, job=job.id, new_rows=network.new_rows)
