"""/v1/networks/{name}/versions/{number}/tradeoffs and /suspects"""

from flask import Response
from marshmallow import Schema, fields

from classifyd.catalog import suspects, tradeoffs
from classifyd.web import schemas
from classifyd.web.blueprint import Blueprint, answers
from classifyd.web.replies import listing, reply
from classifyd.web.routes.predictions import DecidedMetricsSchema
from classifyd.web.server.relay import ALWAYS
from classifyd.web.service import service

blueprint = Blueprint(
    "held-out rows",
    __name__,
    url_prefix="/v1/networks/<name:name>/versions/<number:number>",
    description="What a version's predictions for its held-out rows show.",
)


def _figure(meaning: str) -> fields.Float:
    return fields.Float(required=True, metadata={"description": meaning})


class CoveragePointSchema(Schema):
    confidence = _figure("The least that is answered.")
    answered = _figure("The share of the rows.")
    accuracy = _figure("Of those answers.")
    promised = _figure("`min_accuracy` takes the first point that promises enough.")


class ThresholdPointSchema(Schema):
    threshold = _figure(
        "The least probability that is flagged, as a share of its sum with the likeliest other "
        "class's. A cost c flags from 1 / (1 + c)."
    )
    precision = _figure("The share of the flagged rows that have the class.")
    recall = _figure("The share of the class that is flagged.")
    flagged = _figure("The share of all rows that is flagged.")


class TradeoffsSchema(Schema):
    version = fields.Integer(required=True)
    rows = fields.Integer(required=True)
    coverage = fields.List(fields.Nested(CoveragePointSchema), required=True)
    label = schemas.label()
    share = fields.Float(metadata={"description": "The share of the rows that have `label`."})
    thresholds = fields.List(fields.Nested(ThresholdPointSchema))
    decided = fields.Nested(
        DecidedMetricsSchema,
        required=True,
        allow_none=True,
        metadata={
            "description": "The figures under the network's `decision`. Null without one, and for "
            "costs among over two classes."
        },
    )


class TradeoffsQuery(Schema):
    label = fields.String(
        load_default=None,
        metadata={
            "description": "The class to give `thresholds` for. Of two, the rarer by default."
        },
    )


class SuspectSchema(Schema):
    batch = fields.String(required=True)
    row = fields.Integer(required=True, metadata={"description": "As it was uploaded, from 1."})
    key = fields.String(required=True, allow_none=True)
    label = schemas.label(required=True)
    suggested = schemas.label(required=True)
    confidence = _figure("The probability of `suggested`.")
    cells = fields.Dict(required=True)


@blueprint.operation(
    "GET", "/tradeoffs", heavy_from=ALWAYS, responses=answers(200, TradeoffsSchema)
)
@blueprint.arguments(TradeoffsQuery, location="query", as_kwargs=True)
def read_tradeoffs(name: str, number: int, label: str | None) -> Response:
    """What answering fewer rows, or finding more of a rare class, would do"""
    return reply(tradeoffs.read(service().store, name, number, label))


@blueprint.operation(
    "GET",
    "/suspects",
    heavy_from=ALWAYS,
    responses=answers(200, schemas.page_schema(SuspectSchema)),
)
@blueprint.arguments(schemas.PageQuery, location="query", as_kwargs=True)
def list_suspects(name: str, number: int, after: int | None, limit: int) -> Response:
    """List the rows most likely to be mislabelled, likeliest first"""
    return listing(suspects.read_page(service().store, name, number, after, limit))
