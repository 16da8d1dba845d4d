"""Sends heavy requests on to the bulk workers.

Reading a large table holds Python's lock for long stretches. The bulk workers run this same
application at low priority, so the process that answers small predictions only copies bytes.
"""

import http.client
from collections.abc import Iterator
from contextlib import closing, suppress

from flask import Response

from classifyd.errors import Unavailable
from classifyd.limits import MEBIBYTE
from classifyd.web.bodies import Request
from classifyd.web.server.connection import SMALL_BODY_BYTES

# The size of body from which a route is heavy. Predicting costs far less a byte than storing.
ALWAYS, TO_STORE, TO_PREDICT = 0, 16 * 1024, SMALL_BODY_BYTES + 1

_NOT_PASSED_ON = {"connection", "date", "expect", "keep-alive", "server", "transfer-encoding"}


def looks_heavy(request: Request, heavy_from: int) -> bool:
    """A chunked or compressed body may be of any size."""
    environ = request.environ
    if "HTTP_TRANSFER_ENCODING" in environ or "HTTP_CONTENT_ENCODING" in environ:
        return True
    return request.declared_length >= heavy_from


def relay(request: Request, port: int) -> Response:
    request.check_length()
    headers = {name: value for name, value in request.headers if name.lower() not in _NOT_PASSED_ON}
    body = request.raw_parts()
    connection = http.client.HTTPConnection("127.0.0.1", port)
    try:
        # A worker that refuses the request may stop reading it, and its answer says why.
        with suppress(BrokenPipeError, ConnectionResetError):
            connection.request(request.method, request.environ["RAW_URI"], body, headers)
        answer = connection.getresponse()
    except BaseException as error:
        connection.close()
        if isinstance(error, OSError | http.client.HTTPException):
            detail = "The worker handling this request stopped. Try again."
            raise Unavailable("worker_stopped", detail) from error
        raise

    def parts() -> Iterator[bytes]:
        with closing(connection):
            while part := answer.read(MEBIBYTE):
                yield part
            if answer.length:
                raise ConnectionError("The bulk worker stopped in the middle of its reply.")

    passed = [pair for pair in answer.getheaders() if pair[0].lower() not in _NOT_PASSED_ON]
    return Response(parts(), answer.status, passed)
