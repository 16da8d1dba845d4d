"""gunicorn's threaded worker, changed so that no client can make a small prediction wait."""

import gc
import logging
import re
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
from classifyd.logs import log, log_failure
from classifyd.web.problems import PROBLEM, problem_body
from classifyd.web.service import Service

_FIRST_BYTE_SECONDS = 10
_SILENCE_SECONDS = 60
_SMALL_BYTES = 16 * 1024
_PREDICTION = re.compile(
    rb"(?:GET|POST) /v(?:1/networks|2/models)/([\w-]+)/(?:predictions|infer)[ ?]"
)
_LENGTH = re.compile(rb"\r\ncontent-length: *(\d{1,9})\r\n")


def _small_prediction(received: bytes) -> str | None:
    """The network's name, if these bytes are one whole request to its live version.

    This only chooses where the request runs. gunicorn parses it, and Flask routes it, either way.
    """
    start = _PREDICTION.match(received)
    head, blank_line, body = received.partition(b"\r\n\r\n")
    if not (start and blank_line) or b"_version=" in head:
        return None
    head = head.lower() + b"\r\n"
    length = _LENGTH.search(head)
    is_whole = len(body) == (int(length[1]) if length else 0)
    is_plain = (
        body[:1] in b"{[" and b"content-encoding" not in head and b"transfer-encoding" not in head
    )
    return start[1].decode() if is_whole and is_plain else None


class _Outbox:
    """Stands in for a connection and its socket, to gather a reply and send it in one piece."""

    def __init__(self, connection: TConn) -> None:
        self.client, self.server = connection.client, connection.server
        self.parts: list[bytes] = []
        self.send = self.sendall = self.parts.append

    @property
    def sock(self) -> "_Outbox":
        return self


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
        """A small prediction is answered right here: a thread would cost more than it does."""
        received = b""
        with suppress(OSError):
            received = client.recv(_SMALL_BYTES)
        conn.parser.unreader.unread(received)
        name = _small_prediction(received)
        if not (name and self._service.cache.is_loaded(name)):
            super().on_client_socket_readable(conn, client)
            return
        unsent, keep_alive = self._answer(conn)
        self.keepalived_conns.remove(conn)
        if keep_alive and not unsent:
            conn.set_timeout()
            self.keepalived_conns.append(conn)
        else:
            self.poller.unregister(client)
            self._finish_on_thread(conn, unsent, keep_alive)

    def _answer(self, conn: TConn) -> tuple[bytes, bool]:
        """Gives what the socket had no room for, and whether the connection can be used again."""
        outbox, request = _Outbox(conn), None
        try:
            request = next(conn.parser)
            keep_alive = super().handle_request(request, outbox)
            request.body.read()
        except Exception as error:
            self.handle_error(request, outbox, conn.client, error)
            keep_alive = False
        reply = b"".join(outbox.parts)
        with suppress(OSError):
            reply = reply[conn.sock.send(reply) :]
        return reply, keep_alive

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

    def handle_error(self, req: Any, client: Any, addr: Any, exc: Exception) -> None:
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
