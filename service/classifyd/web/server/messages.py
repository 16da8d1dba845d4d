"""HTTP/1.1 messages as WSGI knows them. llhttp, by way of httptools, does the parsing."""

import string
import time
from collections.abc import Awaitable, Callable
from email.utils import formatdate
from functools import lru_cache
from urllib.parse import quote_from_bytes, unquote
from wsgiref.types import WSGIEnvironment

import httptools

from classifyd.errors import Malformed
from classifyd.limits import MEBIBYTE

MAX_HEAD_BYTES = 2**16
_MAX_LINE_BYTES = 8190
_CONSTANTS: WSGIEnvironment = {
    "SERVER_NAME": "localhost",
    "SERVER_PORT": "80",
    "SCRIPT_NAME": "",
    "wsgi.version": (1, 0),
    "wsgi.url_scheme": "http",
}

Headers = list[tuple[str, str]]


class Unreadable(Malformed):
    """A request that never reaches the application."""

    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.status = status


class RequestHead:
    def __init__(self, head: bytes) -> None:
        line, _, headers = head.lstrip(b"\r\n").partition(b"\r\n")
        if len(line) > _MAX_LINE_BYTES:
            raise Unreadable(414, "query_too_long", "The address is too long. POST the row.")
        if len(head) > MAX_HEAD_BYTES:
            raise Unreadable(431, "headers_too_large", "The headers are too large.")
        if not line.isascii():  # curl sends a query as it was typed.
            head = quote_from_bytes(line, string.printable).encode() + b"\r\n" + headers
        self.environ: WSGIEnvironment = _CONSTANTS.copy()
        parser = httptools.HttpRequestParser(self)
        try:
            parser.feed_data(head)
        except httptools.HttpParserUpgrade:
            pass  # Java's client offers HTTP/2 like this, and carries on without it.
        except httptools.HttpParserError:
            hint = " A space in the address must be written as %20." * (line.count(b" ") > 2)
            raise _not_http(hint) from None
        version = parser.get_http_version()
        coding = self.environ.get("HTTP_TRANSFER_ENCODING", "chunked")
        if version not in ("1.0", "1.1") or coding.lower() != "chunked":
            raise _not_http()
        self.environ["REQUEST_METHOD"] = parser.get_method().decode()
        self.environ["SERVER_PROTOCOL"] = f"HTTP/{version}"
        self.keep_alive = version == "1.1" and parser.should_keep_alive()

    def on_url(self, url: bytes) -> None:
        parts = httptools.parse_url(url)
        self.environ["RAW_URI"] = url.decode()
        self.environ["PATH_INFO"] = unquote((parts.path or b"/").decode(), "latin-1")
        self.environ["QUERY_STRING"] = (parts.query or b"").decode()

    def on_header(self, name: bytes, value: bytes) -> None:
        if key := _environ_key(name):
            text = value.strip().decode("latin-1")
            self.environ[key] = f"{self.environ[key]},{text}" if key in self.environ else text


@lru_cache(maxsize=256)
def _environ_key(header: bytes) -> str | None:
    """None for a name with an underscore, which could pass for one that a proxy had set."""
    key = header.decode().upper().replace("-", "_")
    if b"_" in header:
        return None
    return key if key in ("CONTENT_LENGTH", "CONTENT_TYPE") else f"HTTP_{key}"


def _not_http(hint: str = "") -> Unreadable:
    return Unreadable(400, "malformed_request", f"The request is not valid HTTP/1.1.{hint}")


class RequestBody:
    """Takes one request's body from a connection, whose `read` raises once it has closed."""

    def __init__(self, head: RequestHead, read: Callable[[int], Awaitable[bytes]]) -> None:
        self._head, self._read = head, read
        self.missing = int(head.environ.get("CONTENT_LENGTH", 0))
        """The declared bytes still to come. A chunked body declares none."""
        self.ended = not self.missing
        self._chunks: list[bytes] = []
        self._chunk_parser, self._is_broken = None, False
        if "HTTP_TRANSFER_ENCODING" in head.environ:
            self._chunk_parser = httptools.HttpRequestParser(self)
            self._chunk_parser.feed_data(_CHUNKED_HEAD)
            self.ended = False

    async def receive(self) -> bytes:
        """Some more of it, which is empty only at its end."""
        while not (self._chunks or self.ended):
            if self._is_broken:
                raise ConnectionError("The chunks cannot be read.")
            if self._chunk_parser:
                self._parse(self._chunk_parser, await self._read(MEBIBYTE))
            else:
                part = await self._read(self.missing)
                self.missing -= len(part)
                self.ended = not self.missing
                return part
        part, self._chunks = b"".join(self._chunks), []
        return part

    def _parse(self, parser: httptools.HttpRequestParser, data: bytes) -> None:
        try:
            parser.feed_data(data)
        except httptools.HttpParserError:
            # Either the chunks are broken, or the start of another request came along with them.
            self._head.keep_alive, self._is_broken = False, not self.ended

    def on_body(self, chunk: bytes) -> None:
        self._chunks.append(chunk)

    def on_message_complete(self) -> None:
        self.ended = True


# A parser that has been given this reads chunks, and refuses whatever follows the last.
_CHUNKED_HEAD = b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n"


def reply_head(status: str, headers: Headers, keep_alive: bool) -> bytes:
    lines = [f"HTTP/1.1 {status}", _date_line(int(time.time())), *map(": ".join, headers)]
    lines.append("Connection: keep-alive\r\n\r\n" if keep_alive else "Connection: close\r\n\r\n")
    return "\r\n".join(lines).encode("latin-1")


@lru_cache(maxsize=1)
def _date_line(second: int) -> str:
    return f"Date: {formatdate(second, usegmt=True)}"
