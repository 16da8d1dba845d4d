"""Runs the application on gunicorn, on a socket that is already listening."""

import itertools
import socket
from typing import Any

from flask import Flask
from gunicorn import glogging
from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter

from classifyd.web.server.worker import Worker

GRACE_SECONDS = 25
# Below the usual limit of 1,024 open files, with room for relays and the store.
_CONNECTIONS = 700
# The longest that gunicorn lets a request line be.
_MAX_LINE_BYTES = 8190


def run_server(app: Flask, listener: socket.socket, workers: int) -> None:
    options = {
        "bind": f"fd://{listener.detach()}",
        "workers": workers,
        "worker_class": Worker,
        "worker_connections": _CONNECTIONS,
        "keepalive": 75,
        "timeout": 120,
        "graceful_timeout": GRACE_SECONDS,
        "limit_request_line": _MAX_LINE_BYTES,
        "control_socket_disable": True,
        "forwarded_allow_ips": "",
        "logger_class": _Logger,
        "pre_fork": _choose_slot,
    }
    _Master(_Application(app, options)).run()


class _Application(BaseApplication):  # type: ignore[misc]
    def __init__(self, app: Flask, options: dict[str, Any]) -> None:
        self._app, self._options = app, options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        return self._app


class _Logger(glogging.Logger):  # type: ignore[misc]
    def setup(self, cfg: Any) -> None:
        """gunicorn's warnings go through our own log, in its format."""
        self.error_log.propagate = True


class _Master(Arbiter):  # type: ignore[misc]
    def handle_int(self) -> None:
        """Ctrl-C reaches every process. The supervisor alone acts on it, to stop them in order."""


def _choose_slot(master: Arbiter, worker: Worker) -> None:
    taken = {other.slot for other in master.WORKERS.values()}
    worker.slot = next(slot for slot in itertools.count() if slot not in taken)
