"""Building responses."""

from collections.abc import Iterable
from tempfile import SpooledTemporaryFile
from typing import Any
from urllib.parse import urlencode

import orjson
from flask import Response, url_for
from werkzeug.wsgi import FileWrapper

from classifyd.catalog.replies import Page
from classifyd.limits import MEBIBYTE
from classifyd.web.bodies import request

BINARY = "application/octet-stream"
JSON = "application/json"
CSV = "text/csv; charset=utf-8"


def dump(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


def reply(value: object, status: int = 200) -> Response:
    return Response(dump(value), status, content_type=JSON)


def located(value: object, status: int, endpoint: str, **names: Any) -> Response:
    response = reply(value, status)
    response.headers["Location"] = url_for(endpoint, **names)
    return response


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


def spooled(parts: Iterable[bytes], content_type: str) -> Response:
    """A response of any size in bounded memory. It is complete before its status is sent."""
    file = SpooledTemporaryFile(8 * MEBIBYTE)  # noqa: SIM115 - the response closes it
    size = sum(map(file.write, parts))
    file.seek(0)
    response = Response(FileWrapper(file, MEBIBYTE), content_type=content_type)
    response.content_length = size
    return response
