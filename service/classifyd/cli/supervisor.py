"""Starts the service's processes, replaces any that die, and stops them in order."""

import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NoReturn

from classifyd.logs import log, log_failure

_TICK_SECONDS = 0.05
_RESTART_SECONDS = 1.0
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass
class Child:
    role: str
    run: Callable[[threading.Event], None]
    """Is given an event that is set when it should stop."""
    listener: socket.socket | None = None
    niceness: int = 0
    stops_last: bool = False
    pid: int | None = None
    started: float = float("-inf")


class Supervisor:
    def __init__(self, children: Sequence[Child], grace_seconds: float) -> None:
        self._children = children
        self._grace_seconds = grace_seconds
        self._asked_to_stop = False
        # Nothing is ever written to them. Each closes when all that hold its other end have died:
        # this process, and for the children that stop last, the other children too.
        self._lifelines = {stops_last: os.pipe() for stops_last in (False, True)}

    def run(self, when_started: Callable[[], None]) -> None:
        """Returns after a stop signal, once every child has ended."""
        for number in _STOP_SIGNALS:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                signal.signal(number, self._note_stop_request)
        try:
            self._replace_missing()
            when_started()
            while not self._asked_to_stop:
                time.sleep(_TICK_SECONDS)
                self._replace_missing()
        finally:
            self._stop()

    def _note_stop_request(self, *_: object) -> None:
        self._asked_to_stop = True

    def _replace_missing(self) -> None:
        for child in self._children:
            if child.pid and _has_ended(child):
                log("process_died", logging.WARNING, role=child.role)
            if not child.pid and time.monotonic() - child.started > _RESTART_SECONDS:
                child.started = time.monotonic()
                # Held back until the child has its own handlers, so that none is lost on it.
                signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
                child.pid = os.fork() or self._become(child)
                signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
                log("process_started", role=child.role, pid=child.pid)

    def _become(self, child: Child) -> NoReturn:
        status = 1
        try:
            stopping = threading.Event()
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
            # On a thread of its own: the handler may have interrupted a holder of the event's lock.
            signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=stopping.set).start())
            for stops_last in {False, child.stops_last}:
                os.close(self._lifelines[stops_last][1])
            for other in self._children:
                if other.listener and other is not child:
                    other.listener.close()
            os.nice(child.niceness)
            threading.Thread(target=self._follow_supervisor, args=[child], daemon=True).start()
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
            child.run(stopping)
            status = 0
        except SystemExit as request:
            status = request.code if isinstance(request.code, int) else 0
        except BaseException as error:
            log_failure("process_crashed", error, role=child.role)
        finally:
            os._exit(status)

    def _follow_supervisor(self, child: Child) -> None:
        os.read(self._lifelines[child.stops_last][0], 1)
        while True:
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(1)

    def _stop(self) -> None:
        log("stopping")
        deadline = time.monotonic() + self._grace_seconds
        for last in (False, True):
            group = [child for child in self._children if child.stops_last == last]
            for child in group:
                if child.listener:
                    child.listener.close()
            # Asked again and again: a gunicorn that is still starting misses the signal.
            while running := [child.pid for child in group if child.pid and not _has_ended(child)]:
                overdue = time.monotonic() > deadline
                for pid in running:
                    os.kill(pid, signal.SIGKILL if overdue else signal.SIGTERM)
                time.sleep(_TICK_SECONDS)


def _has_ended(child: Child) -> bool:
    if child.pid and os.waitpid(child.pid, os.WNOHANG)[0]:
        child.pid = None
    return child.pid is None
