"""The Flask application, and what happens around every request."""

import logging
import os
import re
import time
from collections.abc import Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Flask
from flask.typing import ResponseReturnValue
from werkzeug.middleware.proxy_fix import ProxyFix

from classifyd.logs import log
from classifyd.web.access import Access, admit
from classifyd.web.bodies import Request, request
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
    versions,
)
from classifyd.web.service import Service
from classifyd.web.workload import run_in_its_place

_REQUEST_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
_FORWARDED = ("HTTP_X_FORWARDED_PROTO", "HTTP_X_FORWARDED_HOST", "HTTP_X_FORWARDED_PREFIX")
_RESOURCES = (
    networks,
    batches,
    jobs,
    versions,
    held_out,
    predictions,
    previews,
    monitor,
    inference_protocol,
    operations,
)


def create_app(service: Service) -> Flask:
    app = _Application(service)
    register_api(app, [resource.blueprint for resource in _RESOURCES])
    app.register_blueprint(pages.blueprint)
    app.register_error_handler(Exception, respond_to)
    rules = app.url_map.iter_rules()
    service.metrics.allocate([(verb, r.rule) for r in rules for verb in r.methods or ()])
    return app


class _Application(Flask):
    def __init__(self, service: Service) -> None:
        super().__init__("classifyd", static_folder=None)
        self.extensions["classifyd"] = self._service = service
        self.request_class = type("Request", (Request,), {"limits": service.limits})
        self.url_map.strict_slashes = False
        self.url_map.merge_slashes = False
        # Without a key, a request with these headers is refused, so they are never acted on.
        self._behind_proxy = ProxyFix(self.wsgi_app, x_for=0, x_proto=1, x_host=1, x_prefix=1)

    def dispatch_request(self) -> ResponseReturnValue:
        current: Request = request._get_current_object()  # type: ignore[attr-defined]
        rule = current.url_rule
        view = self.view_functions[rule.endpoint] if rule else None
        needed = getattr(view, "access", Access.PAGE)
        current.environ["classifyd.route"] = rule.rule if rule else ""
        admit(current.environ, needed, self._service.keys)
        query, options = current.environ["QUERY_STRING"], getattr(view, "query_options", None)
        if query and options is not None:
            check_options((name for name, _ in query_pairs(query)), options)
        return run_in_its_place(super().dispatch_request, view, current, self._service)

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
            path=environ["PATH_INFO"] if route else None,
            status=status,
            ms=round(seconds * 1000, 2),
        )
