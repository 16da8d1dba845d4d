"""A gunicorn worker on an event loop, on which no client can make a small prediction wait."""

import asyncio
import gc
import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from math import inf
from operator import attrgetter

import uvloop
from gunicorn.workers import base

from classifyd.limits import MEBIBYTE
from classifyd.web.server.capacity import max_connections
from classifyd.web.server.connection import SMALL_BODY_BYTES, Connection
from classifyd.web.service import Service

_TICK_SECONDS = 0.1
# A client may be sending a request on an idle connection just as the service stops.
_LAST_REQUEST_SECONDS = 1
_STALLED_SECONDS = 2


class WebWorker(base.Worker):  # type: ignore[misc]
    slot: int
    """Its place among the living workers, for the metrics."""

    def init_signals(self) -> None:
        super().init_signals()
        signal.signal(signal.SIGINT, signal.SIG_IGN)

    def run(self) -> None:
        self._service: Service = self.wsgi.extensions["classifyd"]
        self._service.metrics.use_slot(self.slot)
        self._max_connections = max_connections()
        self._connections: dict[Connection, asyncio.Task[None]] = {}
        # Threads are made as needed, and every connection can have one.
        self._threads = ThreadPoolExecutor(self._max_connections)
        # Once it has freed a block this large, glibc keeps smaller ones for reuse, where it
        # would otherwise map them afresh for every request.
        bytes(16 * MEBIBYTE)
        gc.freeze()
        uvloop.new_event_loop().run_until_complete(self._serve())
        self._service.cache.monitor.stop()

    async def _serve(self) -> None:
        (listener,) = self.sockets
        accepting = asyncio.create_task(self._accept(listener.sock))
        while self.alive and self.ppid == os.getppid() and not accepting.done():
            await self._tick()
        self._service.stopping.set()
        accepting.cancel()
        with suppress(asyncio.CancelledError):
            await accepting
        listener.close()
        stopped = time.monotonic()
        while self._connections and time.monotonic() < stopped + self.cfg.graceful_timeout:
            await self._tick()
            for connection in self._connections:
                if not connection.in_request and time.monotonic() > stopped + _LAST_REQUEST_SECONDS:
                    connection.drop()

    async def _tick(self) -> None:
        self.notify()
        now = time.monotonic()
        # First, whatever has arrived is read: the silence may have been this process's own.
        await asyncio.sleep(_TICK_SECONDS)
        for connection in self._connections:
            if connection.deadline < now:
                connection.drop()

    async def _accept(self, listener: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        while True:
            try:
                client, _ = await loop.sock_accept(listener)
                await self._make_room()
                streams = await asyncio.open_connection(sock=client, limit=SMALL_BODY_BYTES // 2)
            except OSError:  # Out of files, or the client has gone already.
                await asyncio.sleep(_TICK_SECONDS / 10)
                continue
            connection = Connection(streams, self.wsgi, self._threads, self._service.stopping)
            self._connections[connection] = loop.create_task(self._hold(connection))

    async def _hold(self, connection: Connection) -> None:
        try:
            await connection.serve()
        finally:
            del self._connections[connection]

    async def _make_room(self) -> None:
        """At the limit, the client that has been silent for longest gives way to a new one."""
        while len(self._connections) >= self._max_connections:
            silent = min(self._connections, key=attrgetter("waiting_since"))
            is_idle = not silent.in_request and silent.waiting_since < inf
            if is_idle or silent.waiting_since < time.monotonic() - _STALLED_SECONDS:
                silent.drop()
                await asyncio.wait([self._connections[silent]], timeout=_TICK_SECONDS)
            else:
                await asyncio.sleep(_TICK_SECONDS)
