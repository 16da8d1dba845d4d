"""The one place where a failure becomes a response."""

import errno
from http import HTTPStatus

import orjson
from flask import Response
from werkzeug.exceptions import HTTPException, MethodNotAllowed

from classifyd import errors
from classifyd.errors import ClassifydError
from classifyd.logs import log_failure
from classifyd.web.bodies import request

PROBLEM = "application/problem+json"


class Unauthorized(ClassifydError):
    """The key is missing or wrong."""


class Forbidden(ClassifydError):
    """The caller may not do this."""


_STATUS: dict[type[ClassifydError], int] = {
    errors.Malformed: 400,
    Unauthorized: 401,
    Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.PreconditionFailed: 412,
    errors.TooLarge: 413,
    errors.Invalid: 422,
    errors.Busy: 429,
    errors.Damaged: 503,
    errors.Unavailable: 503,
    errors.StorageFull: 507,
}


def problem_body(status: int, error: ClassifydError) -> bytes:
    fields = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status}
    return orjson.dumps(fields | _printable(error))


def _printable(error: ClassifydError) -> dict[str, object]:
    """A message may quote input that is not valid Unicode, which JSON cannot carry."""
    return {
        name: value.encode(errors="replace").decode() if isinstance(value, str) else value
        for name, value in error.to_json().items()
    }


def respond_to(failure: Exception) -> Response:
    status, error = _explain(failure)
    if request.path == "/v2" or request.path.startswith("/v2/"):
        # The Open Inference Protocol's clients read this shape, under exactly this type.
        body = orjson.dumps({"error": _printable(error)["detail"], "code": error.code})
        response = Response(body, status, content_type="application/json")
    else:
        response = Response(problem_body(status, error), status, content_type=PROBLEM)
    if isinstance(failure, MethodNotAllowed):
        response.headers["Allow"] = ", ".join(sorted(failure.valid_methods or ()))
    if isinstance(failure, Unauthorized):
        response.headers["WWW-Authenticate"] = "Bearer"
    if status in (429, 503) and not isinstance(failure, errors.Damaged):
        response.headers["Retry-After"] = "1"
    return response


def _explain(failure: Exception) -> tuple[int, ClassifydError]:
    if isinstance(failure, ClassifydError):
        status = next((_STATUS[kind] for kind in type(failure).__mro__ if kind in _STATUS), 500)
        return status, failure
    if isinstance(failure, HTTPException) and failure.code:
        details = {
            404: f"There is no route {request.path}. /docs lists them all.",
            405: f"{request.path} does not take {request.method}.",
        }
        detail = details.get(failure.code, failure.description or failure.name)
        return failure.code, ClassifydError(failure.name.lower().replace(" ", "_"), detail)
    if isinstance(failure, OSError) and failure.errno in (errno.ENOSPC, errno.EDQUOT):
        return 507, ClassifydError("storage_full", "The disk for temporary files is full.")
    if isinstance(failure, OSError) and failure.errno in (errno.EMFILE, errno.ENFILE):
        return 503, ClassifydError("too_many_open_files", "The service is out of files. Try again.")
    if isinstance(failure, MemoryError):
        detail = "There is not enough memory for this request. Send it in smaller parts."
        return 413, ClassifydError("out_of_memory", detail)
    log_failure("request_crashed", failure, request_id=request.environ.get("HTTP_X_REQUEST_ID"))
    detail = "This is a fault in classifyd. The log has its place, under this reply's X-Request-ID."
    return 500, ClassifydError("internal_error", detail)
