"""One client's connection: requests in, the application's replies out.

A request with a small body is first offered to the application on the event loop, since a thread
costs more than a small prediction does. The application raises `WouldBlock` to get a thread.
"""

import asyncio
import io
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine, Generator
from concurrent.futures import Executor
from contextlib import closing, suppress
from http import HTTPStatus
from math import inf
from threading import Event
from typing import Any, TypeVar
from wsgiref.types import WSGIApplication, WSGIEnvironment

from classifyd.logs import log, log_failure
from classifyd.web.problems import PROBLEM, problem_body
from classifyd.web.server.messages import (
    MAX_HEAD_BYTES,
    Headers,
    RequestBody,
    RequestHead,
    Unreadable,
    reply_head,
)

SMALL_BODY_BYTES = 2**19
ON_LOOP = "classifyd.on_loop"
"""In a request's environment: whether the application is running on the event loop."""

_FIRST_REQUEST_SECONDS = 10
_IDLE_SECONDS = 75  # Longer than that of the usual load balancers, so that they close first.
_SILENCE_SECONDS = 60
_LINGER_SECONDS = 30

Result = TypeVar("Result")


class WouldBlock(BaseException):
    """The request needs a thread, and has had no effect yet. No error handler is to catch it."""


class Connection:
    def __init__(
        self,
        streams: tuple[asyncio.StreamReader, asyncio.StreamWriter],
        application: WSGIApplication,
        threads: Executor,
        stopping: Event,
    ) -> None:
        self._reader, self._writer = streams
        self._application, self._threads, self._stopping = application, threads, stopping
        self._loop = asyncio.get_running_loop()
        self._owes_continue = False
        self.in_request = False
        self.waiting_since = self.deadline = inf
        """Both are finite only while it waits for the client."""

    def drop(self) -> None:
        self.waiting_since = self.deadline = inf
        self._writer.transport.abort()

    async def serve(self) -> None:
        # No buffer, so that a reply has left by the time that `drain` returns.
        self._writer.transport.set_write_buffer_limits(0)
        try:
            patience = _FIRST_REQUEST_SECONDS
            while await self._answer(await self._read_head(patience)):
                patience, self.in_request = _IDLE_SECONDS, False
                await asyncio.sleep(0)  # Others go first, if this client's next request is here.
        except Unreadable as error:
            log("request_unreadable", logging.WARNING, error=error.code)
            await self._refuse(error)
        except (OSError, EOFError):
            pass  # The client has gone, or was dropped.
        except Exception as error:
            log_failure("request_crashed", error)
        finally:
            self.drop()

    async def _read_head(self, patience: float) -> RequestHead:
        try:
            head = await self._from_client(self._reader.readuntil(b"\r\n\r\n"), patience)
        except asyncio.LimitOverrunError:
            head = await self._reader.read(MAX_HEAD_BYTES + 1)
        self.in_request = True
        return RequestHead(head)

    async def _answer(self, head: RequestHead) -> bool:
        """Tells whether the connection can take another request."""
        environ, body = head.environ, RequestBody(head, self._read)
        self._owes_continue = environ.get("HTTP_EXPECT", "").lower() == "100-continue"
        received = b"" if body.ended else await _small_body(body)
        reply = _Reply(environ, lambda: head.keep_alive and body.ended and self._may_go_on())
        if not body.ended:
            environ["wsgi.input"] = _ArrivingBody(received, lambda: self._on_loop(body.receive()))
            await self._answer_on_thread(reply, environ)
            if not reply.keep_alive:
                await self._linger()
            return reply.keep_alive
        environ.pop("HTTP_TRANSFER_ENCODING", None)
        environ["CONTENT_LENGTH"] = str(len(received))
        try:
            environ["wsgi.input"], environ[ON_LOOP] = io.BytesIO(received), True
            await self._send(b"".join(reply.parts(self._application)))
        except WouldBlock:
            environ["wsgi.input"] = io.BytesIO(received)
            await self._answer_on_thread(reply, environ)
        return reply.keep_alive

    def _may_go_on(self) -> bool:
        return not self._stopping.is_set()

    async def _answer_on_thread(self, reply: "_Reply", environ: WSGIEnvironment) -> None:
        def answer() -> None:
            with closing(reply.parts(self._application)) as parts:
                for part in parts:
                    self._on_loop(self._send(part))

        environ[ON_LOOP] = False
        await self._loop.run_in_executor(self._threads, answer)

    def _on_loop(self, step: Coroutine[Any, Any, Result]) -> Result:
        return asyncio.run_coroutine_threadsafe(step, self._loop).result()

    async def _read(self, most: int) -> bytes:
        if self._owes_continue:
            self._owes_continue = False
            await self._send(b"HTTP/1.1 100 Continue\r\n\r\n")
        if data := await self._from_client(self._reader.read(most), _SILENCE_SECONDS):
            return data
        raise ConnectionError("The client has closed the connection.")

    async def _send(self, data: bytes) -> None:
        if self._writer.is_closing():
            raise ConnectionError("The connection is closed.")
        self._writer.write(data)
        await self._from_client(self._writer.drain(), _SILENCE_SECONDS)

    async def _from_client(self, step: Awaitable[Result], patience: float) -> Result:
        self.waiting_since = time.monotonic()
        self.deadline = self.waiting_since + patience
        try:
            return await step
        finally:
            self.waiting_since = self.deadline = inf

    async def _refuse(self, error: Unreadable) -> None:
        text = problem_body(error.status, error)
        headers = [("Content-Type", PROBLEM), ("Content-Length", str(len(text)))]
        status = f"{error.status} {HTTPStatus(error.status).phrase}"
        with suppress(OSError):
            await self._send(reply_head(status, headers, keep_alive=False) + text)
            await self._linger()

    async def _linger(self) -> None:
        """Closing on unread data resets the connection, and the client would lose the reply."""
        self.in_request = False
        with suppress(OSError, RuntimeError):  # uvloop raises the latter if it is closed already.
            self._writer.write_eof()
            await self._from_client(self._discard(), _LINGER_SECONDS)

    async def _discard(self) -> None:
        while await self._reader.read(SMALL_BODY_BYTES):
            pass


async def _small_body(body: RequestBody) -> bytes:
    """All of it if it is small. The application reads the rest, and meets any failure again."""
    parts, size = [], 0
    with suppress(OSError):
        while not body.ended and size + body.missing <= SMALL_BODY_BYTES:
            parts.append(await body.receive())
            size += len(parts[-1])
    return b"".join(parts)


class _ArrivingBody:
    """A body for a thread to read as it arrives. A read gives what has come, of any size."""

    def __init__(self, received: bytes, receive: Callable[[], bytes]) -> None:
        self._received, self._receive = received, receive

    def read(self, _size: int) -> bytes:
        received, self._received = self._received, b""
        return received or self._receive()


class _Reply:
    def __init__(self, environ: WSGIEnvironment, may_keep_alive: Callable[[], bool]) -> None:
        self._environ, self._may_keep_alive = environ, may_keep_alive
        self.keep_alive = False

    def _start(self, status: str, headers: Headers, _error: Any = None) -> Any:
        self._status, self._headers = status, headers

    def parts(self, application: WSGIApplication) -> Generator[bytes, None, None]:
        """Runs the application, which gives every reply that has a body its length."""
        body: Any = application(self._environ, self._start)
        try:
            self.keep_alive = self._may_keep_alive()
            parts = iter(body)
            yield reply_head(self._status, self._headers, self.keep_alive) + next(parts, b"")
            yield from parts
        finally:
            if hasattr(body, "close"):
                body.close()
