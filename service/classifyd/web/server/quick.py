"""Predictions so quick that a thread, and parsing the same headers again, would cost more.

Anything unusual about a request makes it not quick, and gunicorn then handles it as any other.
"""

import io
import re
import time
from functools import lru_cache
from typing import Any
from wsgiref.types import WSGIApplication

from gunicorn import util
from gunicorn.http import RequestParser, errors, wsgi

from classifyd.serving.cache import VersionCache

_REQUEST_LINE = re.compile(
    rb"(GET|POST) (/v(?:1/networks|2/models)/([\w-]{1,100})/(?:predictions|infer))"
    rb"(?:\?([!\"$-~]{0,8000}))? HTTP/1\.1(?=\r\n)"
)
_LENGTH = re.compile(rb"\r\ncontent-length: (\d{1,9})(?=\r\n)", re.IGNORECASE)
_UNUSUAL = {"CONTENT_LENGTH", "HTTP_CONTENT_ENCODING", "HTTP_TRANSFER_ENCODING"}
_MOST_HEADER_BYTES = 4096
_JSON_OR_ARROW = b"{[\xff"
# Reading takes time in the body's bytes, and the network in those times its weights' bytes.
# Each limit stands for a few milliseconds.
_MOST_BYTES = 2**19
_MOST_WORK = 2**35


class QuickRequest:
    def __init__(self, received: bytes, body_start: int, environ: dict[str, Any]) -> None:
        self.received = received
        self._body_start = body_start
        self._environ = environ

    @property
    def missing(self) -> int:
        """Bytes still to come; below 0 if another request follows this one."""
        return self._body_start + int(self._environ["CONTENT_LENGTH"]) - len(self.received)

    @property
    def is_plain(self) -> bool:
        """Other forms may be compressed, and so far more work than their size says."""
        return self.received[self._body_start : self._body_start + 1] in _JSON_OR_ARROW

    def answer(self, application: WSGIApplication) -> tuple[bytes, bool]:
        """The whole reply, and whether the connection may be used again."""
        keep_alive = self._environ["classifyd.keep_alive"]
        lines = [f"Date: {_date(int(time.time()))}"]
        lines.append("Connection: keep-alive" if keep_alive else "Connection: close")

        def start_response(status: str, headers: list[tuple[str, str]], _: Any = None) -> Any:
            lines[:0] = [f"HTTP/1.1 {status}", *map(": ".join, headers)]

        self._environ["wsgi.input"] = body = io.BytesIO(self.received)
        body.seek(self._body_start)
        parts: Any = application(self._environ, start_response)
        try:
            return b"".join(["\r\n".join([*lines, "", ""]).encode("latin-1"), *parts]), keep_alive
        finally:
            parts.close()


class Triage:
    def __init__(self, gunicorn_settings: Any, cache: VersionCache) -> None:
        self._settings = gunicorn_settings
        self._cache = cache
        self._environ_of = lru_cache(256)(self._parse_headers)

    def quick_request(self, received: bytes) -> QuickRequest | None:
        """`received` is the start of a request."""
        line = _REQUEST_LINE.match(received)
        end = received.find(b"\r\n\r\n")
        if not line or not 0 <= end - line.end() <= _MOST_HEADER_BYTES:
            return None
        method, path, name, query = (part.decode() for part in line.groups(b""))
        headers, length = received[line.end() : end + 4], 0
        if found := _LENGTH.search(headers):
            headers, length = headers[: found.start()] + headers[found.end() :], int(found[1])
        predictor = self._cache.loaded(name) if "_version=" not in query else None
        if predictor is None or length > _MOST_BYTES:
            return None
        common = self._environ_of(headers)
        if common is None or (end + length) * predictor.classifier.weights.nbytes > _MOST_WORK:
            return None
        own = {"REQUEST_METHOD": method, "PATH_INFO": path, "QUERY_STRING": query}
        return QuickRequest(received, end + 4, {**common, **own, "CONTENT_LENGTH": str(length)})

    def _parse_headers(self, headers: bytes) -> dict[str, Any] | None:
        """What gunicorn makes of them. A client sends the same ones time after time."""
        address = ("", 0)
        try:
            request = next(RequestParser(self._settings, [b"GET / HTTP/1.1" + headers], address))
        except errors.ParseException:
            return None
        if any(name == "EXPECT" for name, _ in request.headers):
            return None  # gunicorn would answer it now, on the socket.
        environ: dict[str, Any] = wsgi.create(request, None, address, address, self._settings)[1]
        environ["classifyd.keep_alive"] = not request.should_close()
        return environ if _UNUSUAL.isdisjoint(environ) else None


@lru_cache(maxsize=1)
def _date(second: int) -> str:
    return str(util.http_date(second))
