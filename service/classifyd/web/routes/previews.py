"""/v1/previews"""

from typing import Any

from flask import Response
from marshmallow import Schema, fields

from classifyd.tables import read_table
from classifyd.tables.arrays import to_list
from classifyd.tables.cells import spell
from classifyd.web import schemas
from classifyd.web.blueprint import Blueprint, answers
from classifyd.web.bodies import request
from classifyd.web.replies import reply
from classifyd.web.server.relay import TO_STORE
from classifyd.web.service import service

_SAMPLE_ROWS = 10

blueprint = Blueprint(
    "previews", __name__, url_prefix="/v1/previews", description="How a table would be read."
)


class PreviewSchema(Schema):
    rows = fields.Integer(required=True)
    columns = fields.List(fields.String(), required=True)
    sample = fields.List(
        fields.List(fields.String(allow_none=True)),
        required=True,
        metadata={"description": f"The first {_SAMPLE_ROWS} rows, as text."},
    )


@blueprint.operation(
    "POST",
    "",
    heavy_from=TO_STORE,
    requestBody=schemas.ROWS_BODY,
    responses=answers(200, PreviewSchema),
)
@blueprint.arguments(schemas.ReadQuery, location="query")
def preview_table(query: dict[str, Any]) -> Response:
    """Read a table, storing nothing"""
    table = read_table(request.source, schemas.read_options(query), service().limits)
    starts = [to_list(cells[:_SAMPLE_ROWS]) for cells in table.columns]
    return reply(
        {
            "rows": len(table),
            "columns": [table.name(position) for position in range(len(starts))],
            "sample": [[spell(cell) or None for cell in row] for row in zip(*starts, strict=True)],
        }
    )
