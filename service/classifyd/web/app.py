"""The Flask application, and what happens around every request."""

import logging
import os
import re
import time
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from inspect import unwrap
from typing import Any, NamedTuple
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Flask, Response
from werkzeug.exceptions import HTTPException
from werkzeug.middleware.proxy_fix import ProxyFix

from classifyd.logs import log
from classifyd.web.access import Access, admit
from classifyd.web.blueprint import Operation
from classifyd.web.bodies import Request, current_request
from classifyd.web.openapi import register_api
from classifyd.web.problems import respond_to
from classifyd.web.queries import check_options, query_pairs
from classifyd.web.routes import (
    batches,
    held_out,
    inference_protocol,
    jobs,
    monitor,
    networks,
    operations,
    pages,
    predictions,
    previews,
    rows,
    versions,
)
from classifyd.web.service import Service, current_service
from classifyd.web.workload import run_in_its_place

_REQUEST_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
_FORWARDED = ("HTTP_X_FORWARDED_PROTO", "HTTP_X_FORWARDED_HOST", "HTTP_X_FORWARDED_PREFIX")
_PAGE = Operation(Access.PAGE)
_RESOURCES = (
    networks,
    batches,
    jobs,
    versions,
    held_out,
    predictions,
    previews,
    rows,
    monitor,
    inference_protocol,
    operations,
)


class _Route(NamedTuple):
    rule: str
    operation: Operation
    run: Callable[[], Response]


def create_app(service: Service) -> Flask:
    app = _Application(service)
    register_api(app, [resource.blueprint for resource in _RESOURCES])
    app.register_blueprint(pages.blueprint)
    rules = app.url_map.iter_rules()
    service.metrics.allocate([(verb, r.rule) for r in rules for verb in r.methods or ()])
    return app


class _Application(Flask):
    def __init__(self, service: Service) -> None:
        super().__init__("classifyd", static_folder=None)
        self.extensions["classifyd"] = self._service = service
        self._request_class = type("Request", (Request,), {"limits": service.limits})
        self._route = lru_cache(4096)(self._find_route)  # Clients repeat their addresses.
        self.url_map.strict_slashes = False
        self.url_map.merge_slashes = False
        # Without a key, a request with these headers is refused, so they are never acted on.
        self._behind_proxy = ProxyFix(self.wsgi_app, x_for=0, x_proto=1, x_host=1, x_prefix=1)

    def wsgi_app(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        """Admit the request, and run its view in the right place."""
        request: Request = self._request_class(environ, populate_request=False)
        current_service.set(self._service)
        outer = current_request.set(request)
        try:
            route = self._route(request.method, request.path)
            environ["classifyd.route"], operation = route.rule, route.operation
            admit(environ, operation.access, self._service.keys)
            if request.query_string and operation.query_options is not None:
                names = (name for name, _ in query_pairs(environ["QUERY_STRING"]))
                check_options(names, operation.query_options)
            response = run_in_its_place(route.run, operation, request, self._service)
        except Exception as failure:
            response = respond_to(failure)
        finally:
            request.close()
            current_request.reset(outer)
        return response(environ, start_response)

    def _find_route(self, method: str, path: str) -> _Route:
        try:
            rule, values = self.url_map.bind("").match(path, method, return_rule=True)
        except HTTPException:
            return _Route("", _PAGE, self._run_in_flask)  # which raises it again
        view = self.view_functions[rule.endpoint]
        operation = getattr(view, "operation", _PAGE) if method != "OPTIONS" else _PAGE
        # Flask's contexts would take as long as a prediction, which needs nothing of them.
        run: Any = partial(unwrap(view), **values) if operation.never_blocks else self._run_in_flask
        return _Route(rule.rule, operation, run)

    def _run_in_flask(self) -> Response:
        with self.request_context(current_request.get().environ):
            return self.make_response(self.dispatch_request())

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        proxied = not environ.keys().isdisjoint(_FORWARDED)
        application = self._behind_proxy if proxied else self.wsgi_app
        if self._service.bulk_port is None:
            return application(environ, start_response)  # The relaying process accounts for it.
        started = time.perf_counter()
        request_id = environ.get("HTTP_X_REQUEST_ID", "")
        if not _REQUEST_ID.fullmatch(request_id):
            request_id = environ["HTTP_X_REQUEST_ID"] = os.urandom(8).hex()

        def start(status: str, headers: list[tuple[str, str]], *error: Any) -> Any:
            self._account(environ, int(status[:3]), time.perf_counter() - started)
            headers += [
                ("X-Request-ID", request_id),
                ("Cache-Control", "no-store"),
                ("X-Content-Type-Options", "nosniff"),
            ]
            return start_response(status, headers, *error)

        return application(environ, start)

    def _account(self, environ: WSGIEnvironment, status: int, seconds: float) -> None:
        method, route = environ["REQUEST_METHOD"], environ.get("classifyd.route", "")
        self._service.metrics.observe((method, route), status, seconds)
        log(
            "request",
            logging.ERROR if status >= 500 else logging.INFO,
            request_id=environ["HTTP_X_REQUEST_ID"],
            method=method,
            # Never the query, nor a path that matched no route: a row's values may be in either.
            path=_without_key(environ["PATH_INFO"], route) if route else None,
            status=status,
            ms=round(seconds * 1000, 2),
        )


def _without_key(path: str, route: str) -> str:
    """A row's key is one of its values, and must not outlive its erasure in a log."""
    if not route.endswith("<key:key>"):
        return path
    return "/".join([*path.split("/")[: route.count("/")], "{key}"])
