"""Blueprints that read JSON under any content type and document their errors and access."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from http import HTTPStatus
from typing import Any, NoReturn, TypeVar

import flask_smorest
from flask import Response
from marshmallow import Schema, ValidationError
from webargs.flaskparser import FlaskParser

from classifyd.catalog.replies import Reply
from classifyd.errors import Invalid, suggestion
from classifyd.store import records
from classifyd.store.records.retries import AlreadyDone, Retry
from classifyd.web.access import Access
from classifyd.web.bodies import request
from classifyd.web.service import service

View = TypeVar("View", bound=Callable[..., Response])


class _Parser(FlaskParser):
    def load_json(self, req: Any, schema: Schema) -> Any:
        return request.document()

    def load_querystring(self, req: Any, schema: Schema) -> Any:
        refuse_misspelt(req.args, {field.data_key or name for name, field in schema.fields.items()})
        return super().load_querystring(req, schema)

    def handle_error(self, error: ValidationError, *_: Any, **__: Any) -> NoReturn:
        raise refusal(error)


def refuse_misspelt(given: Iterable[str], options: Collection[str]) -> None:
    """Other names in a query may be meant for a proxy, and are let be."""
    for name in given:
        if name not in options and (hint := suggestion(name, options)):
            raise Invalid("unknown_option", f"There is no query option {name!r}.{hint}")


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
        **documentation: Any,
    ) -> Callable[[View], View]:
        """A route that answers with a Response. `documentation` goes into OpenAPI.

        A body of `heavy_from` bytes or more sends the request to the bulk workers.
        """

        def register(view: View) -> View:
            manual = {"operationId": view.__name__, **documentation}
            manual["responses"] = {**manual.get("responses", {}), "default": self._error}
            if access in (Access.PROBE, Access.PAGE):
                manual["security"] = []
            documented = self.doc(**manual)(view)
            documented.access, documented.heavy_from = access, heavy_from
            self.route(rule, methods=[method])(documented)
            return view

        return register

    def arguments(self, schema: type[Schema], **options: Any) -> Callable[[View], View]:
        """Overridden only to give it types."""
        return super().arguments(schema, **options)  # type: ignore[no-any-return]

    @property
    def _error(self) -> str:
        return "ProtocolError" if self.url_prefix == "/v2" else "Problem"


def answers(status: int, schema: Any = None, **other_types: Any) -> dict[int, Any]:
    """One documented response: JSON of that schema, and any other content types."""
    content = {"application/json": schema, **other_types} if schema else other_types
    response: dict[str, Any] = {"description": HTTPStatus(status).phrase}
    if content:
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
