"""/v1/networks/{name}/monitor and /v1/alerts"""

from typing import Any

from flask import Response
from marshmallow import Schema, fields, validate

from classifyd.catalog import monitor
from classifyd.policy import within
from classifyd.web import schemas
from classifyd.web.blueprint import Blueprint, answers
from classifyd.web.replies import reply
from classifyd.web.service import service

blueprint = Blueprint(
    "monitor", __name__, url_prefix="/v1", description="How networks are doing in use."
)


def _means(meaning: str) -> dict[str, Any]:
    return {"required": True, "metadata": {"description": meaning}}


class MonitorQuery(Schema):
    days = fields.Integer(load_default=monitor.DEFAULT_DAYS, validate=within(1, monitor.MOST_DAYS))


class ColumnDriftSchema(Schema):
    drift = fields.Float(allow_none=True, **_means("From 1 up it has drifted. Null for few rows."))
    drifted = fields.Boolean(required=True)
    missing = fields.Float(**_means("The share of cells that were empty."))
    unseen = fields.Float(**_means("The share of a category's cells with a value new to it."))


class OutcomeScoresSchema(Schema):
    rows = fields.Integer(required=True)
    answered = fields.Float(**_means("The share of them whose prediction gave a label."))
    accuracy = fields.Float(allow_none=True, **_means("Of the labels given, as in an evaluation."))
    log_loss = fields.Float(required=True)


class MonitorStepSchema(Schema):
    start = fields.DateTime(required=True)
    predictions = fields.Integer(required=True)
    unanswered = fields.Integer(required=True)
    outcomes = fields.Integer(**_means("Those that arrived in this step."))
    accuracy = fields.Float(required=True, allow_none=True)
    drift = fields.Float(allow_none=True, **_means("That of the column that drifted most."))


class MonitorSchema(Schema):
    version = fields.Integer(allow_none=True, **_means("The live one, which `columns` are of."))
    predictions = fields.Integer(**_means("Rows predicted, by any version."))
    unanswered = fields.Integer(required=True)
    dropped = fields.Integer(**_means("Predictions that should have been recorded, and were not."))
    labels = fields.Dict(values=fields.Integer(), required=True)
    columns = fields.Dict(values=fields.Nested(ColumnDriftSchema), required=True)
    outcomes = fields.Nested(OutcomeScoresSchema, required=True, allow_none=True)
    alerts = schemas.warnings()
    step = fields.String(required=True, validate=validate.OneOf(["hour", "day"]))
    series = fields.List(fields.Nested(MonitorStepSchema), required=True)


class AlertSchema(schemas.WarningSchema):
    network = fields.String(required=True)


@blueprint.operation("GET", "/networks/<name:name>/monitor", responses=answers(200, MonitorSchema))
@blueprint.arguments(MonitorQuery, location="query", as_kwargs=True)
def read_monitor(name: str, days: int) -> Response:
    """Traffic, drift, outcomes and alerts over the last days"""
    service().cache.monitor.save()
    return reply(monitor.read(service().store, name, days))


@blueprint.operation("GET", "/alerts", responses=answers(200, schemas.page_schema(AlertSchema)))
def list_alerts() -> Response:
    """The alerts of every network"""
    return reply({"items": monitor.all_alerts(service().store), "next": None})
