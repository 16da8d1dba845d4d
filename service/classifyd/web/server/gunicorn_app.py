"""Runs the application on gunicorn, on a socket that is already listening."""

import itertools
import signal
import socket
from typing import Any

from flask import Flask
from gunicorn import glogging
from gunicorn.app.base import BaseApplication

from classifyd.web.server.worker import WebWorker

GRACE_SECONDS = 25


def run_server(app: Flask, listener: socket.socket, workers: int) -> None:
    options = {
        "bind": f"fd://{listener.detach()}",
        "workers": workers,
        "worker_class": WebWorker,
        "timeout": 120,
        "graceful_timeout": GRACE_SECONDS,
        "control_socket_disable": True,
        "logger_class": _Logger,
        "when_ready": _ignore_ctrl_c,
        "pre_fork": _choose_slot,
    }
    _Application(app, options).run()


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


def _ignore_ctrl_c(_master: Any) -> None:
    """Ctrl-C reaches every process. The supervisor alone acts on it, to stop them in order."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _choose_slot(master: Any, worker: WebWorker) -> None:
    taken = {other.slot for other in master.WORKERS.values()}
    worker.slot = next(slot for slot in itertools.count() if slot not in taken)
