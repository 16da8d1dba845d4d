"""/v1/networks/{name}/rows/{key}, /outcomes and /unlabelled"""

from typing import Any

from flask import Response
from marshmallow import Schema, fields, validate

from classifyd.catalog import erasure, outcomes, rows
from classifyd.errors import Invalid, NotFound
from classifyd.tables import read_table
from classifyd.web import schemas
from classifyd.web.answers import warned
from classifyd.web.blueprint import IDEMPOTENCY_KEY, Blueprint, answers, idempotent
from classifyd.web.bodies import request
from classifyd.web.replies import JSON, listing, reply
from classifyd.web.server.relay import ALWAYS, TO_STORE
from classifyd.web.service import service

blueprint = Blueprint(
    "rows",
    __name__,
    url_prefix="/v1/networks/<name:name>",
    description="For a network with a `key`: single rows, and the outcomes of its predictions.",
)

_CELLS = {"type": "object", "description": "A row's cells by column, the label among them."}


class ErasureSchema(Schema):
    versions = fields.List(
        fields.Integer(), required=True, metadata={"description": "Those that learned from it."}
    )


class OutcomesSchema(Schema):
    matched = fields.Integer(required=True)
    unmatched = fields.Integer(required=True)
    batch = fields.String(metadata={"description": "The one that holds the new training rows."})
    warnings = schemas.warnings()


class UnlabelledSchema(Schema):
    key = fields.String(required=True)
    label = schemas.label(required=True)
    confidence = fields.Float(required=True)
    answer = schemas.label(required=True, nullable=True)
    version = fields.Integer(required=True)
    predicted_at = fields.DateTime(required=True)
    row = fields.Dict(required=True)


class UnlabelledQuery(schemas.PageQuery):
    after = fields.String(  # type: ignore[assignment]
        load_default=None,
        validate=validate.Regexp(r"[0-9](\.[0-9]+)?(e-[0-9]+)?,[^\x00]+$"),
        metadata={"description": "Follow a page's `next` instead of setting this."},
    )


@blueprint.operation("GET", "/rows/<key:key>", heavy_from=ALWAYS, responses=answers(200, _CELLS))
def read_row(name: str, key: str) -> Response:
    """Read the latest row with this key"""
    return reply(rows.read(service().store, name, key))


@blueprint.operation(
    "PATCH",
    "/rows/<key:key>",
    heavy_from=ALWAYS,
    requestBody={"required": True, "content": {JSON: {"schema": _CELLS}}},
    responses=answers(200, _CELLS),
)
def correct_row(name: str, key: str) -> Response:
    """Change some of a row's cells

    The header Classifyd-Warnings tells of a cell that does not fit its column.
    """
    changes = request.document()
    if not (changes and isinstance(changes, dict)):
        raise Invalid("invalid_request", "The body must be a JSON object of the cells to change.")
    row, warnings = rows.correct(service().store, name, key, changes, service().limits)
    return warned(reply(row), warnings)


@blueprint.operation(
    "DELETE", "/rows/<key:key>", heavy_from=ALWAYS, responses=answers(200, ErasureSchema)
)
def erase_row(name: str, key: str) -> Response:
    """Erase every copy of a row, replaced and recorded ones too"""
    try:
        return reply(erasure.erase(service().store, name, key))
    except NotFound:  # Its only copy may be a record that is still in some process's memory.
        service().cache.monitor.roll_call.call()
        return reply(erasure.erase(service().store, name, key))


@blueprint.operation(
    "POST",
    "/outcomes",
    heavy_from=TO_STORE,
    requestBody=schemas.ROWS_BODY,
    parameters=[IDEMPOTENCY_KEY],
    responses=answers(200, OutcomesSchema),
)
@blueprint.arguments(schemas.ReadQuery, location="query")
def add_outcomes(query: dict[str, Any], name: str) -> Response:
    """Send rows of key and label

    Each scores its key's latest recorded prediction, and becomes a training row with it.
    """
    store, limits = service().store, service().limits
    options = request.with_charset(schemas.read_options(query))
    service().cache.monitor.roll_call.call()
    return reply(
        idempotent(
            lambda retry: outcomes.add(
                store, name, lambda: read_table(request.source, options, limits), limits, retry
            )
        )
    )


@blueprint.operation(
    "GET", "/unlabelled", responses=answers(200, schemas.page_schema(UnlabelledSchema))
)
@blueprint.arguments(UnlabelledQuery, location="query", as_kwargs=True)
def list_unlabelled(name: str, after: str | None, limit: int) -> Response:
    """List the recorded predictions without an outcome, least sure first

    `label` is the likeliest class, and `answer` the label that was given under the decision.
    """
    service().cache.monitor.roll_call.call()
    confidence, _, key = (after or "-1,").partition(",")
    return listing(outcomes.read_unlabelled(service().store, name, (float(confidence), key), limit))
