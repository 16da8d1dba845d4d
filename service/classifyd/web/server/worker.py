"""gunicorn's threaded worker, changed so that no client can make a small prediction wait."""

import gc
import logging
import signal
import socket
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from selectors import EVENT_READ
from typing import Any

from gunicorn.http import errors
from gunicorn.workers.gthread import TConn, ThreadWorker

from classifyd.errors import Malformed
from classifyd.limits import MEBIBYTE
from classifyd.logs import log, log_failure
from classifyd.web.problems import PROBLEM, problem_body
from classifyd.web.server.quick import QuickRequest, Triage
from classifyd.web.service import Service

_FIRST_BYTE_SECONDS = 10
_SILENCE_SECONDS = 60
_RECEIVE_BYTES = 2**18


class Worker(ThreadWorker):  # type: ignore[misc]
    slot: int
    """Its place among the living workers, for the metrics."""
    alive: bool

    def init_signals(self) -> None:
        super().init_signals()
        signal.signal(signal.SIGINT, signal.SIG_IGN)

    def get_thread_pool(self) -> ThreadPoolExecutor:
        """Threads are made as needed, and every connection can have one."""
        return ThreadPoolExecutor(self.worker_connections)

    def run(self) -> None:
        self._service: Service = self.wsgi.extensions["classifyd"]
        self._triage = Triage(self.cfg, self._service.cache)
        self._service.metrics.use_slot(self.slot)
        # Once it has freed a block this large, glibc keeps smaller ones for reuse, where it
        # would otherwise map them afresh for every request.
        bytes(16 * MEBIBYTE)
        gc.freeze()
        super().run()
        self._service.cache.monitor.save()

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
            conn = TConn(self.cfg, client, address, listener.getsockname())
            conn.init()
            client.setblocking(False)
            conn.timeout = time.monotonic() + _FIRST_BYTE_SECONDS
            self.pending_conns.append(conn)
            self.poller.register(client, EVENT_READ, partial(self._on_first_request, conn))

    def _on_first_request(self, conn: TConn, client: socket.socket) -> None:
        self.pending_conns.remove(conn)
        self.keepalived_conns.append(conn)
        self.poller.modify(client, EVENT_READ, partial(self.on_client_socket_readable, conn))
        self.on_client_socket_readable(conn, client)

    def on_client_socket_readable(self, conn: TConn, client: socket.socket) -> None:
        """A quick prediction is answered right here, once all of it has arrived."""
        request: QuickRequest | None = vars(conn).pop("arriving", None)
        try:
            data = client.recv(_RECEIVE_BYTES)
        except OSError:
            data = b""
        if request:
            request.received += data
        else:
            request = self._triage.quick_request(data)
        if not (request and data and request.is_plain and request.missing >= 0 and self.alive):
            conn.parser.unreader.unread(request.received if request else data)
            super().on_client_socket_readable(conn, client)
        elif request.missing:
            conn.arriving = request
            self._keep_open(conn)
        else:
            self._send(conn, *request.answer(self.wsgi))

    def _send(self, conn: TConn, reply: bytes, keep_alive: bool) -> None:
        with suppress(OSError):
            reply = reply[conn.sock.send(reply) :]
        if keep_alive and not reply:
            self._keep_open(conn)
        else:
            self.keepalived_conns.remove(conn)
            self.poller.unregister(conn.sock)
            self._finish_on_thread(conn, reply, keep_alive)

    def _keep_open(self, conn: TConn) -> None:
        conn.set_timeout()
        self.keepalived_conns.remove(conn)
        self.keepalived_conns.append(conn)

    def _finish_on_thread(self, conn: TConn, unsent: bytes, keep_alive: bool) -> None:
        def send() -> bool:
            conn.sock.settimeout(_SILENCE_SECONDS)
            conn.sock.sendall(unsent)
            return keep_alive

        done: Future[bool] = self.tpool.submit(send)
        done.add_done_callback(partial(self.method_queue.defer, self.finish_request, conn))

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
        if isinstance(exc, errors.ParseException):
            log("request_unreadable", logging.WARNING, error=type(exc).__name__)
        else:
            status, code, detail = 500, "internal_error", "This is a fault in classifyd."
            log_failure("request_crashed", exc)
        body = problem_body(status, Malformed(code, detail))
        head = (
            f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nConnection: close\r\n"
            f"Content-Type: {PROBLEM}\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        with suppress(OSError):
            client.sendall(head.encode() + body)
