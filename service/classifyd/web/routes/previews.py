"""/v1/previews, and the preview of a stored batch"""

from math import ceil
from typing import Any

from flask import Response
from marshmallow import Schema, fields

from classifyd.catalog import batches
from classifyd.tables import Table, read_table
from classifyd.tables.arrays import to_list
from classifyd.tables.cells import spell
from classifyd.web import schemas
from classifyd.web.blueprint import Blueprint, answers
from classifyd.web.bodies import request
from classifyd.web.replies import reply
from classifyd.web.server.relay import ALWAYS, TO_STORE
from classifyd.web.service import service

_FIRST_ROWS = 10
_SPREAD_ROWS = 100

blueprint = Blueprint(
    "previews", __name__, url_prefix="/v1", description="A few rows of a table, as they are read."
)


class PreviewSchema(Schema):
    rows = fields.Integer(required=True)
    columns = fields.List(fields.String(), required=True)
    sample = fields.List(
        fields.List(fields.String(allow_none=True)),
        required=True,
        metadata={"description": "Some of the rows, as text."},
    )


@blueprint.operation(
    "POST",
    "/previews",
    heavy_from=TO_STORE,
    requestBody=schemas.ROWS_BODY,
    responses=answers(200, PreviewSchema),
)
@blueprint.arguments(schemas.ReadQuery, location="query")
def preview_table(query: dict[str, Any]) -> Response:
    """Read a table and give its first rows, storing nothing"""
    options = request.with_charset(schemas.read_options(query))
    table = read_table(request.source, options, service().limits)
    return _preview(table, slice(_FIRST_ROWS))


@blueprint.operation(
    "GET",
    "/networks/<name:name>/batches/<batch_id:batch_id>/preview",
    heavy_from=ALWAYS,
    responses=answers(200, PreviewSchema),
)
def preview_batch(name: str, batch_id: str) -> Response:
    """Read up to 100 rows, from all over a batch"""
    table = batches.read_rows(service().store, name, batch_id)
    return _preview(table, slice(0, len(table), ceil(len(table) / _SPREAD_ROWS)))


def _preview(table: Table, rows: slice) -> Response:
    columns = [to_list(cells[rows]) for cells in table.columns]
    return reply(
        {
            "rows": len(table),
            "columns": [table.name(position) for position in range(len(columns))],
            "sample": [[spell(cell) or None for cell in row] for row in zip(*columns, strict=True)],
        }
    )
