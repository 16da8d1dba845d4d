"""Lets one process have all the others, on any node, save the predictions that they recorded."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from uuid import uuid4

from classifyd.errors import ClassifydError, StorageFull
from classifyd.store import Store
from classifyd.store.records import workers

_LEASE_SECONDS = 6
"""A process that dies is waited for this long at most."""
_SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.003, 0.25


class RollCall:
    """It may be made before forking. `save` saves this process's records, and tells if it could."""

    def __init__(self, store: Store, save: Callable[[], bool]) -> None:
        self._store = store
        self._save = save
        self._service_id = uuid4().hex
        self._joining = threading.Lock()
        self._answering: threading.Thread | None = None
        self._left = threading.Event()

    @property
    def _id(self) -> str:
        return f"{self._service_id}-{os.getpid()}"

    def join(self) -> None:
        """Call before the process records anything."""
        with self._joining:
            if not self._answering:
                with suppress(ClassifydError):
                    self._answer()
                self._answering = threading.Thread(target=self._keep_answering, daemon=True)
                self._answering.start()

    def leave(self) -> None:
        self._left.set()
        if self._answering:
            self._answering.join()
            with suppress(ClassifydError), self._store.writing(workers.LOCK) as transaction:
                workers.sign_out(transaction, self._id)

    def call(self) -> None:
        """Returns once what was recorded before now is saved, by each process that is alive."""
        started = time.monotonic()
        self._save()
        with self._store.reading() as transaction:
            moment = workers.time(transaction)
            is_waiting = workers.others_behind(transaction, self._id, moment)
        if is_waiting:
            # On a full disk the others can save nothing, and are waited for until their leases end.
            with suppress(StorageFull), self._store.writing(workers.LOCK) as transaction:
                workers.ask_to_save(transaction, self._id, moment)
        while is_waiting and time.monotonic() < started + 2 * _LEASE_SECONDS:
            time.sleep(_pause(started) / 2)
            with self._store.reading() as transaction:
                is_waiting = workers.others_behind(transaction, self._id, moment)

    def _keep_answering(self) -> None:
        answered, asked = time.monotonic(), float("-inf")
        while not self._left.wait(_pause(asked)):
            # Whatever goes wrong, a process that stopped answering would have outcomes missed.
            with suppress(Exception):
                with self._store.reading() as transaction:
                    if workers.is_asked_to_save(transaction, self._id):
                        asked = time.monotonic()
                if asked > answered or time.monotonic() > answered + _LEASE_SECONDS / 3:
                    answered = time.monotonic()
                    self._answer()

    def _answer(self) -> None:
        with self._store.reading() as transaction:
            moment = workers.time(transaction)
        if self._save():
            with self._store.writing(workers.LOCK) as transaction:
                workers.sign_in(transaction, self._id, _LEASE_SECONDS, moment)


def _pause(since: float) -> float:
    """Short just after a call, so that outcomes sent one by one do not each wait long."""
    return min(max((time.monotonic() - since) / 4, _SHORTEST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)
