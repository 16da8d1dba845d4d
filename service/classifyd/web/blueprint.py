"""Blueprints that read JSON under any content type and document their errors and access."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, NoReturn, TypeVar

import flask_smorest
from flask import Response
from marshmallow import Schema, ValidationError
from webargs.flaskparser import FlaskParser

from classifyd.catalog.replies import Reply
from classifyd.errors import Invalid
from classifyd.store import records
from classifyd.store.records.retries import AlreadyDone, Retry
from classifyd.web.access import Access
from classifyd.web.bodies import request
from classifyd.web.queries import option_names
from classifyd.web.service import service

View = TypeVar("View", bound=Callable[..., Response])


@dataclass(frozen=True)
class Operation:
    """What must be known of a route before its view runs."""

    access: Access
    heavy_from: int | None = None
    """A body of this many bytes sends the request to the bulk workers."""
    never_blocks: bool = False
    """The view runs on the event loop, with no Flask context: no `arguments`, no `url_for`."""
    query_options: frozenset[str] | None = None
    """The names that the query may have. With None, the view sees to that."""


class _Parser(FlaskParser):
    def load_json(self, req: Any, schema: Schema) -> Any:
        return request.document()

    def handle_error(self, error: ValidationError, *_: Any, **__: Any) -> NoReturn:
        raise refusal(error)


def refusal(error: ValidationError) -> Invalid:
    return Invalid("invalid_request", " ".join(list(_complaints(error.messages, ()))[:10]))


def _complaints(messages: Any, path: tuple[str, ...]) -> Iterator[str]:
    if isinstance(messages, Mapping):
        for name, inner in messages.items():
            yield from _complaints(inner, (*path, str(name)))
    else:
        place = ".".join(part for part in path if part not in ("json", "query", "_schema", "value"))
        yield f"{place or 'The body'}: {' '.join(map(str, messages))}"


class Blueprint(flask_smorest.Blueprint):  # type: ignore[misc]
    ARGUMENTS_PARSER = _Parser()

    def operation(
        self,
        method: str,
        rule: str,
        access: Access = Access.FULL,
        heavy_from: int | None = None,
        never_blocks: bool = False,
        **documentation: Any,
    ) -> Callable[[View], View]:
        """A route that answers with a Response. `documentation` goes into OpenAPI."""

        def register(view: View) -> View:
            manual = {"operationId": view.__name__, **documentation}
            manual["responses"] = {**manual.get("responses", {}), "default": self._error}
            # Given parameters take the place of those that `arguments` has documented.
            query = [{"in": "query", "schema": each} for each in getattr(view, "query_schemas", ())]
            manual["parameters"] = [*query, *manual.get("parameters", ())]
            if access in (Access.PROBE, Access.PAGE):
                manual["security"] = []
            query_options = _query_options(manual["parameters"])
            documented = self.doc(**manual)(view)
            documented.operation = Operation(access, heavy_from, never_blocks, query_options)
            self.route(rule, methods=[method])(documented)
            return view

        return register

    def arguments(self, schema: type[Schema], **options: Any) -> Callable[[View], View]:
        """Passes the view its body, or with `location="query"` its options."""
        with_arguments = super().arguments(schema, **options)

        def decorate(view: View) -> View:
            decorated = with_arguments(view)
            if options.get("location") == "query":
                decorated.query_schemas = (*getattr(view, "query_schemas", ()), schema)
            return decorated  # type: ignore[no-any-return]

        return decorate

    @property
    def _error(self) -> str:
        return "ProtocolError" if self.url_prefix == "/v2" else "Problem"


def _query_options(parameters: Iterable[dict[str, Any]]) -> frozenset[str] | None:
    """The names that the route's query may have, or None if it holds a row's cells too."""
    schemas = [each["schema"] for each in parameters if each["in"] == "query"]
    if any(isinstance(schema, dict) for schema in schemas):
        return None
    return frozenset().union(*map(option_names, schemas))


def answers(status: int, schema: Any = None, **other_types: Any) -> dict[int, Any]:
    """One documented response: JSON of that schema, or else of the other content types.

    Beside JSON they are only described, or a generated client would expect them of every call.
    """
    response: dict[str, Any] = {"description": HTTPStatus(status).phrase}
    if schema and other_types:
        response["description"] += f". It is {' or '.join(other_types)} if that is asked for."
    if content := {"application/json": schema} if schema else other_types:
        response["content"] = {kind: {"schema": shape} for kind, shape in content.items()}
    return {status: response}


IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "Retries with the same key, within a day, have one effect and get one reply.",
    "schema": {"type": "string"},
}


def idempotent(effect: Callable[[Retry | None], Reply]) -> Reply:
    """Have the effect, unless a request with this Idempotency-Key has had it."""
    retry = request.retry()
    try:
        if retry:
            # The effect checks again as it commits. This spares a retry the work before that.
            with service().store.reading() as transaction:
                records.retries.refuse_repeat(transaction, retry)
        return effect(retry)
    except AlreadyDone as earlier:
        return earlier.reply
