"""/v1/networks/{name}/batches"""

from typing import Any

from flask import Response
from marshmallow import Schema, fields

from classifyd.catalog import batches, relabelling
from classifyd.catalog.replies import Reply
from classifyd.store.records.paging import Window
from classifyd.store.records.retries import Retry
from classifyd.tables import read_table, to_csv
from classifyd.tables.typed import Label
from classifyd.web import schemas
from classifyd.web.blueprint import IDEMPOTENCY_KEY, Blueprint, answers, idempotent
from classifyd.web.bodies import request
from classifyd.web.replies import CSV, listing, located, no_content, reply
from classifyd.web.server.relay import ALWAYS, TO_STORE
from classifyd.web.service import service

blueprint = Blueprint(
    "batches",
    __name__,
    url_prefix="/v1/networks/<name:name>/batches",
    description="Labelled rows. Batches accumulate, and a job trains on all of them.",
)


class BatchSchema(Schema):
    id = fields.String(required=True)
    revision = fields.Integer(required=True, metadata={"description": "Rises when it is replaced."})
    rows = fields.Integer(required=True)
    warnings = schemas.warnings()
    created_at = fields.DateTime(required=True)


_IF_NONE_MATCH = {
    "name": "If-None-Match",
    "in": "header",
    "description": "With `*`, a batch that exists is left as it is, and the answer is 412.",
    "schema": {"type": "string", "enum": ["*"]},
}


def _store(
    name: str, batch_id: str | None, query: dict[str, Any], retry: Retry | None
) -> tuple[Reply, bool]:
    store, limits = service().store, service().limits
    options = request.with_charset(schemas.read_options(query))
    return batches.put(
        store,
        name,
        batch_id,
        lambda: read_table(request.source, options, limits),
        limits,
        retry,
        replace=not request.if_none_match.star_tag,
    )


@blueprint.operation("GET", "", responses=answers(200, schemas.page_schema(BatchSchema)))
@blueprint.arguments(schemas.OrderedPageQuery, location="query")
def list_batches(query: dict[str, Any], name: str) -> Response:
    """List the batches"""
    return listing(batches.read_page(service().store, name, Window(**query)))


@blueprint.operation(
    "POST",
    "",
    heavy_from=TO_STORE,
    requestBody=schemas.ROWS_BODY,
    parameters=[IDEMPOTENCY_KEY],
    responses=answers(201, BatchSchema),
)
@blueprint.arguments(schemas.ReadQuery, location="query")
def add_batch(query: dict[str, Any], name: str) -> Response:
    """Upload labelled rows

    The batch is stored whole or not at all.
    """
    batch = idempotent(lambda retry: _store(name, None, query, retry)[0])
    return located(batch, 201, "batches.read_batch", name=name, batch_id=batch["id"])


@blueprint.operation(
    "PUT",
    "/<batch_id:batch_id>",
    heavy_from=TO_STORE,
    requestBody=schemas.ROWS_BODY,
    parameters=[_IF_NONE_MATCH],
    responses=answers(200, BatchSchema) | answers(201, BatchSchema),
)
@blueprint.arguments(schemas.ReadQuery, location="query")
def put_batch(query: dict[str, Any], name: str, batch_id: str) -> Response:
    """Create or replace the batch with this id"""
    batch, created = _store(name, batch_id, query, None)
    status = 201 if created else 200
    return located(batch, status, "batches.read_batch", name=name, batch_id=batch_id)


@blueprint.operation(
    "GET",
    "/<batch_id:batch_id>",
    heavy_from=ALWAYS,
    responses=answers(200, BatchSchema, **{"text/csv": {"type": "string"}}),
)
def read_batch(name: str, batch_id: str) -> Response:
    """Read a batch; with `Accept: text/csv`, its rows"""
    if request.wants_csv:
        rows = batches.read_rows(service().store, name, batch_id)
        return Response(to_csv(rows), content_type=CSV)
    return reply(batches.read(service().store, name, batch_id))


class RowLabelSchema(schemas.Document):
    label = schemas.label(required=True)


@blueprint.operation(
    "PUT",
    "/<batch_id:batch_id>/labels/<number:row>",
    heavy_from=ALWAYS,
    responses=answers(200, RowLabelSchema),
)
@blueprint.arguments(RowLabelSchema, as_kwargs=True)
def relabel_row(name: str, batch_id: str, row: int, label: Label) -> Response:
    """Correct the label of a row, in a network without a key"""
    return reply(relabelling.relabel(service().store, name, batch_id, row, label))


@blueprint.operation("DELETE", "/<batch_id:batch_id>", responses=answers(204))
def delete_batch(name: str, batch_id: str) -> Response:
    """Delete a batch

    Its rows are erased at once, or when the jobs submitted before now have ended.
    """
    batches.delete(service().store, name, batch_id)
    return no_content()
