"""Building responses."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import Any
from urllib.parse import urlencode
from wsgiref.types import WSGIEnvironment

import orjson
from flask import Response, url_for

from classifyd.catalog.replies import Page
from classifyd.limits import MEBIBYTE
from classifyd.web.bodies import request

BINARY = "application/octet-stream"
JSON = "application/json"
CSV = "text/csv; charset=utf-8"


def dump(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


class _Reply(Response):
    """It is sent as it stands. werkzeug's last checks take a tenth of a one-row prediction."""

    def get_wsgi_response(self, environ: WSGIEnvironment) -> tuple[Any, str, list[tuple[str, str]]]:
        body = () if environ["REQUEST_METHOD"] == "HEAD" else self.response
        return body, self.status, self.headers.to_wsgi_list()


def reply(value: object, status: int = 200) -> Response:
    return _Reply(dump(value), status, content_type=JSON)


def located(value: object, status: int, endpoint: str, **names: Any) -> Response:
    return Response(
        dump(value), status, {"Location": url_for(endpoint, **names)}, content_type=JSON
    )


def no_content() -> Response:
    response = Response(status=204)
    del response.headers["Content-Type"]
    return response


def listing(page: Page) -> Response:
    following = None
    if page.next_after is not None:
        query = request.args.to_dict() | {"after": page.next_after}
        following = f"{request.base_url}?{urlencode(query)}"
    return reply({"items": page.items, "next": following})


class Spool:
    """A part of a reply that grows: in memory while it is small, and then on disk."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(MEBIBYTE)  # noqa: SIM115 - reading it closes it
        self.size = 0

    def write(self, data: bytes) -> None:
        self.size += self._file.write(data)

    def write_items(self, values: object) -> None:
        """Carry on a JSON list, whose brackets are not the spool's."""
        self.write(b"," * bool(self.size) + dump(values)[1:-1])

    def __iter__(self) -> Iterator[bytes]:
        with self._file as file:
            file.seek(0)
            while part := file.read(MEBIBYTE):
                yield part


def size_of(parts: Iterable[bytes | Spool]) -> int:
    return sum(len(part) if isinstance(part, bytes) else part.size for part in parts)


def joined(parts: Sequence[bytes | Spool], content_type: str) -> Response:
    """A response of any size in bounded memory. It is complete before its status is sent."""
    data = chain.from_iterable([part] if isinstance(part, bytes) else part for part in parts)
    response = _Reply(data, content_type=content_type)
    response.headers["Content-Length"] = str(size_of(parts))
    return response
