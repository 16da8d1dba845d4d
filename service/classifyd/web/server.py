"""Runs the application on gunicorn, on a socket that is already listening."""

import gc
import itertools
import logging
import signal
import socket
import time
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from selectors import EVENT_READ
from typing import Any

from flask import Flask
from gunicorn import glogging
from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter
from gunicorn.http import errors
from gunicorn.workers.gthread import TConn, ThreadWorker

from classifyd.errors import Malformed
from classifyd.logs import log
from classifyd.web.problems import PROBLEM, problem_body
from classifyd.web.service import THREADS, Service

GRACE_SECONDS = 25
# A client that stays silent for this long in mid-request loses its thread.
_SILENCE_SECONDS = 60
# The longest that gunicorn lets a request line be.
_MAX_LINE_BYTES = 8190


def run_server(app: Flask, listener: socket.socket, workers: int) -> None:
    options = {
        "bind": f"fd://{listener.detach()}",
        "workers": workers,
        "worker_class": _Worker,
        "threads": THREADS,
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


def _choose_slot(master: Arbiter, worker: "_Worker") -> None:
    taken = {other.slot for other in master.WORKERS.values()}
    worker.slot = next(slot for slot in itertools.count() if slot not in taken)


class _Worker(ThreadWorker):  # type: ignore[misc]
    """gunicorn's threaded worker, changed so that no client can make the others wait."""

    slot: int
    alive: bool

    def init_signals(self) -> None:
        super().init_signals()
        signal.signal(signal.SIGINT, signal.SIG_IGN)

    def run(self) -> None:
        self._service: Service = self.wsgi.extensions["classifyd"]
        self._service.metrics.use_slot(self.slot)
        gc.freeze()
        super().run()

    def set_accept_enabled(self, enabled: bool) -> None:
        super().set_accept_enabled(enabled)
        if not (self.alive and self.is_parent_alive()):
            self.alive = False
            self._service.stopping.set()

    def accept(self, listener: Any) -> None:
        """A new connection takes no thread until it has sent something."""
        with suppress(BlockingIOError, ConnectionAbortedError):
            client, address = listener.accept()
            self.nr_conns += 1
            connection = TConn(self.cfg, client, address, listener.getsockname())
            connection.timeout = time.monotonic() + 10
            self.pending_conns.append(connection)
            self.poller.register(
                client, EVENT_READ, partial(self.on_pending_socket_readable, connection)
            )

    def handle_request(self, req: Any, conn: TConn) -> bool:
        conn.sock.settimeout(_SILENCE_SECONDS)
        return bool(super().handle_request(req, conn))

    def finish_request(self, conn: TConn, fs: Future[Any]) -> None:
        """Closing waits for the client to close too, so it is done off the loop."""
        if not fs.cancelled() and not fs.exception() and not fs.result():
            self.nr_conns -= 1
            self.tpool.submit(conn.close, graceful=True)
        else:
            super().finish_request(conn, fs)

    def handle_error(self, req: Any, client: socket.socket, addr: Any, exc: Exception) -> None:
        """In place of gunicorn's, which answers in HTML and logs the query with its values."""
        status, code, detail = 400, "malformed_request", "The request is not valid HTTP."
        if isinstance(exc, errors.LimitRequestLine):
            status, code, detail = 414, "query_too_long", "The address is too long. POST the row."
        elif isinstance(exc, errors.LimitRequestHeaders):
            status, code, detail = 431, "headers_too_large", "The headers are too large."
        elif isinstance(exc, errors.InvalidRequestLine | errors.InvalidHTTPVersion):
            detail += " A space in the address must be written as %20."
        log("request_unreadable", logging.WARNING, error=type(exc).__name__)
        body = problem_body(status, Malformed(code, detail))
        head = (
            f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nConnection: close\r\n"
            f"Content-Type: {PROBLEM}\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        with suppress(OSError):
            client.sendall(head.encode() + body)
