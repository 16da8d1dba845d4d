"""/v1/networks/{name}/predictions and /evaluations"""

import re
from dataclasses import dataclass
from functools import lru_cache

from flask import Response
from marshmallow import Schema, ValidationError, fields, validate

from classifyd.policy import within
from classifyd.serving.options import PredictOptions
from classifyd.serving.predict import evaluate, predict
from classifyd.tables import ReadOptions, table_from_query
from classifyd.tables.options import FILE_OPTIONS, inapplicable
from classifyd.web import examples, schemas
from classifyd.web.access import Access
from classifyd.web.answers import csv_reply, row_reply, rows_reply
from classifyd.web.blueprint import Blueprint, answers, refusal
from classifyd.web.bodies import request
from classifyd.web.queries import Pair, check_options, option_names, query_pairs
from classifyd.web.replies import reply
from classifyd.web.server.relay import ALWAYS, TO_PREDICT
from classifyd.web.workload import check_light, loaded_predictor, tables_in_body

blueprint = Blueprint(
    "predictions",
    __name__,
    url_prefix="/v1/networks/<name:name>",
    description="Answers from the live version, or from the one asked for.",
)


def _flag(name: str, meaning: str) -> fields.Boolean:
    return fields.Boolean(data_key=f"_{name}", metadata={"description": meaning})


def _count(name: str, meaning: str) -> fields.Integer:
    return fields.Integer(
        data_key=f"_{name}",
        validate=within(1),
        error_messages={"invalid": f"Must say how many, as in _{name}=3."},
        metadata={"description": meaning},
    )


class EvaluationQuery(schemas.ReadQuery):
    version = schemas.version_number(
        data_key="_version", metadata={"description": "This version in place of the live one."}
    )
    strict = _flag("strict", "What would be a warning is a 422.")
    min_confidence = fields.Float(
        data_key="_min_confidence",
        validate=validate.Range(0, 1, error="Must be from 0 to 1: 80% is 0.8."),
        metadata={"description": "A less confident row's label is null."},
    )


class PredictionQuery(EvaluationQuery):
    probabilities = _flag("probabilities", "POST adds `classes` and `probabilities`.")
    activations = _flag("activations", "Adds the output neurons' values.")
    top = _count("top", "Adds `top`: this many of the likeliest classes.")
    explain = _count("explain", "Adds `reasons`: this many of the columns that count most.")


class RowQuery(PredictionQuery):
    class Meta:
        exclude = FILE_OPTIONS


class LikelyClassSchema(Schema):
    label = schemas.label(required=True)
    probability = fields.Float(required=True)


class ReasonSchema(Schema):
    column = fields.String(required=True)
    value = fields.Raw(
        required=True,
        allow_none=True,
        metadata={
            "type": ["string", "number"],
            "description": "The cell; of a text, the words that count most.",
        },
    )
    effect = fields.Float(
        required=True,
        metadata={"description": "On the log-odds of the class, against a typical row."},
    )


class PredictionSchema(Schema):
    version = fields.Integer(required=True)
    label = schemas.label(required=True, nullable=True)
    confidence = fields.Float(required=True)
    classes = fields.List(schemas.label(), required=True)
    probabilities = fields.List(fields.Float(), required=True)
    activations = fields.List(fields.Float())
    top = fields.List(fields.Nested(LikelyClassSchema))
    reasons = fields.List(fields.Nested(ReasonSchema))
    warnings = schemas.warnings()


class PredictionsSchema(Schema):
    version = fields.Integer(required=True)
    labels = fields.List(schemas.label(nullable=True), required=True)
    confidences = fields.List(fields.Float(), required=True)
    classes = fields.List(schemas.label())
    probabilities = fields.List(fields.List(fields.Float()))
    activations = fields.List(fields.List(fields.Float()))
    top = fields.List(fields.List(fields.Nested(LikelyClassSchema)))
    reasons = fields.List(fields.List(fields.Nested(ReasonSchema)))
    warnings = schemas.warnings()


def _of_answers(required: bool = True) -> fields.Float:
    meaning = "Of the rows that were answered; null if none was."
    return fields.Float(required=required, allow_none=True, metadata={"description": meaning})


class DecidedMetricsSchema(schemas.MetricsSchema):
    answered = fields.Float(required=True, metadata={"description": "The share of the rows."})
    accuracy = _of_answers()
    balanced_accuracy = _of_answers()
    macro_f1 = _of_answers()
    baseline_accuracy = _of_answers()
    cost = _of_answers(required=False)


class EvaluationSchema(DecidedMetricsSchema):
    version = fields.Integer(required=True)
    classes = fields.List(schemas.label(), required=True)
    warnings = schemas.warnings()


@dataclass(frozen=True)
class _Options:
    reading: ReadOptions
    version: int | None
    predicting: PredictOptions


_QUERY = PredictionQuery()
_ROW_OPTIONS = option_names(RowQuery)
_ROW_MEMBER = re.compile(r"^row\[(.+)]$")
_TEXT = {"text/csv": {"type": "string"}}


@lru_cache(maxsize=256)
def _parse_options(pairs: tuple[Pair, ...]) -> _Options:
    """Remembered, since a client repeats its options and marshmallow costs more than predicting."""
    try:
        given = _QUERY.load(dict(pairs))
    except ValidationError as error:
        raise refusal(error) from error
    own = {name: given[name] for name in PredictOptions.__annotations__ if name in given}
    return _Options(schemas.read_options(given), given.get("version"), PredictOptions(**own))


def _wants_csv(options: _Options) -> bool:
    if options.predicting.activations and request.wants_csv:
        raise inapplicable("activations", "a CSV reply")
    return request.wants_csv


def _body_options() -> _Options:
    return _parse_options(tuple(query_pairs(request.environ["QUERY_STRING"])))


@blueprint.operation(
    "GET",
    "/predictions",
    Access.PREDICT,
    never_blocks=True,
    parameters=[
        {
            "name": "row",
            "in": "query",
            "description": "The row: a parameter for each column.",
            "schema": {
                "type": "object",
                "additionalProperties": {"type": ["string", "number", "boolean"]},
            },
            "style": "form",
            "explode": True,
            "example": examples.ROW,
        },
        {"in": "query", "schema": RowQuery},
    ],
    responses=answers(200, PredictionSchema, **_TEXT),
)
def predict_row(name: str) -> Response:
    """Predict the class of the one row in the query"""
    pairs = query_pairs(request.environ["QUERY_STRING"])
    if b"row[" in request.query_string:  # as generated clients write the parameter `row`
        pairs = [(_ROW_MEMBER.sub(r"\1", key), cell) for key, cell in pairs]
    marked = [pair for pair in pairs if pair[0].startswith("_")]
    options = _parse_options(tuple(pair for pair in marked if pair[0] in _ROW_OPTIONS))
    predictor = loaded_predictor(name, options.version)
    if marked:
        # A name that starts with an underscore is an option, unless the version has such a column.
        classifier = predictor.classifier
        columns = {classifier.label, *(column.name for column in classifier.columns)}
        check_options((key for key, _ in marked if key not in columns), _ROW_OPTIONS)
        pairs = [pair for pair in pairs if pair[0] not in _ROW_OPTIONS]
    check_light(predictor, 1, options.predicting, len(request.query_string))
    render = csv_reply if _wants_csv(options) else row_reply
    return render(
        predict(predictor, [table_from_query(pairs, options.reading)], options.predicting)
    )


@blueprint.operation(
    "POST",
    "/predictions",
    Access.PREDICT,
    heavy_from=TO_PREDICT,
    never_blocks=True,
    requestBody=schemas.ROWS_BODY,
    parameters=[{"in": "query", "schema": PredictionQuery}],
    responses=answers(200, PredictionsSchema, **_TEXT),
)
def predict_rows(name: str) -> Response:
    """Predict the classes of the rows in the body

    With `Accept: text/csv`, the rows come back with `predicted_label` and `confidence` added.
    """
    options = _body_options()
    predictor = loaded_predictor(name, options.version)
    render = csv_reply if _wants_csv(options) else rows_reply
    tables = tables_in_body(predictor, options.reading, options.predicting)
    return render(predict(predictor, tables, options.predicting))


@blueprint.operation(
    "POST",
    "/evaluations",
    operationId="evaluate",
    heavy_from=ALWAYS,
    requestBody=schemas.ROWS_BODY,
    parameters=[{"in": "query", "schema": EvaluationQuery}],
    responses=answers(200, EvaluationSchema),
)
def evaluate_rows(name: str) -> Response:
    """Measure a version on labelled rows, storing nothing"""
    options = _body_options()
    predictor = loaded_predictor(name, options.version)
    tables = tables_in_body(predictor, options.reading, options.predicting)
    return reply(evaluate(predictor, tables, options.predicting))
