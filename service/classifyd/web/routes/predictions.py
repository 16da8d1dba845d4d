"""/v1/networks/{name}/predictions and /evaluations"""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain
from typing import Any, BinaryIO
from urllib.parse import parse_qsl

from flask import Response
from marshmallow import Schema, ValidationError, fields, validate

from classifyd.limits import MEBIBYTE
from classifyd.serving.predictor import Predictor, warnings_of
from classifyd.tables import Notes, ReadOptions, Table, read_chunks, table_from_query, to_csv
from classifyd.web import schemas
from classifyd.web.access import Access
from classifyd.web.blueprint import Blueprint, answers, refusal, refuse_misspelt
from classifyd.web.bodies import request
from classifyd.web.replies import CSV, JSON, dump, reply, spooled
from classifyd.web.server.relay import TO_PREDICT
from classifyd.web.service import service

blueprint = Blueprint(
    "predictions",
    __name__,
    url_prefix="/v1/networks/<name:name>",
    description="Answers from the live version, or from the one asked for.",
)


def _flag(name: str, meaning: str) -> fields.Boolean:
    return fields.Boolean(data_key=f"_{name}", metadata={"description": meaning})


class EvaluationQuery(schemas.ReadQuery):
    version = schemas.version_number(
        data_key="_version", metadata={"description": "This version in place of the live one."}
    )
    strict = _flag("strict", "What would be a warning is a 422.")


class PredictionQuery(EvaluationQuery):
    probabilities = _flag("probabilities", "POST adds `classes` and `probabilities`.")
    activations = _flag("activations", "Adds the output neurons' values.")
    min_confidence = fields.Float(
        data_key="_min_confidence",
        validate=validate.Range(0, 1),
        metadata={"description": "A less confident row's label is null."},
    )


class PredictionSchema(Schema):
    version = fields.Integer(required=True)
    label = schemas.label(required=True, nullable=True)
    confidence = fields.Float(required=True)
    classes = fields.List(schemas.label(), required=True)
    probabilities = fields.List(fields.Float(), required=True)
    activations = fields.List(fields.Float())
    warnings = schemas.warnings()


class PredictionsSchema(Schema):
    version = fields.Integer(required=True)
    labels = fields.List(schemas.label(nullable=True), required=True)
    confidences = fields.List(fields.Float(), required=True)
    classes = fields.List(schemas.label())
    probabilities = fields.List(fields.List(fields.Float()))
    activations = fields.List(fields.List(fields.Float()))
    warnings = schemas.warnings()


class EvaluationSchema(schemas.MetricsSchema):
    version = fields.Integer(required=True)
    classes = fields.List(schemas.label(), required=True)
    warnings = schemas.warnings()


@dataclass(frozen=True)
class _Options:
    reading: ReadOptions
    version: int | None = None
    strict: bool = False
    probabilities: bool = False
    activations: bool = False
    min_confidence: float = 0


_QUERY = PredictionQuery()
_OPTION_NAMES = frozenset(str(field.data_key) for field in _QUERY.fields.values())
_TEXT = {"text/csv": {"type": "string"}}
_OPTIONS = {"in": "query", "schema": PredictionQuery}


@lru_cache(maxsize=256)
def _parse_options(pairs: tuple[tuple[str, str], ...]) -> _Options:
    """Remembered, since a client repeats its options and marshmallow costs more than predicting."""
    try:
        given = _QUERY.load(dict(pairs))
    except ValidationError as error:
        raise refusal(error) from error
    own = {name: value for name, value in given.items() if name in _Options.__annotations__}
    return _Options(schemas.read_options(given), **own)


def _split_query() -> tuple[_Options, list[tuple[str, str]]]:
    """The options, and the rest of the query."""
    if not (query := request.query_string):
        return _parse_options(()), []
    pairs = parse_qsl(query.decode(errors="replace"), keep_blank_values=True)
    options = tuple(pair for pair in pairs if pair[0] in _OPTION_NAMES)
    cells = [pair for pair in pairs if pair[0] not in _OPTION_NAMES] if options else pairs
    return _parse_options(options), cells


def _body_options() -> _Options:
    options, others = _split_query()
    refuse_misspelt((name for name, _ in others), _OPTION_NAMES)
    return options


@blueprint.operation(
    "GET",
    "/predictions",
    Access.PREDICT,
    parameters=[
        {
            "name": "row",
            "in": "query",
            "description": "The row: a parameter for each column.",
            "schema": {"type": "object", "additionalProperties": {"type": "string"}},
            "style": "form",
            "explode": True,
            "example": {"island": "Dream", "bill_length_mm": "49.5"},
        },
        _OPTIONS,
    ],
    responses=answers(200, PredictionSchema, **_TEXT),
)
def predict_row(name: str) -> Response:
    """Predict the class of the one row in the query"""
    options, cells = _split_query()
    predictor = service().cache.get(name, options.version)
    table = table_from_query(cells, options.reading)
    if request.wants_csv:
        return _csv_reply(predictor, iter([table]), options)
    notes = Notes()
    prediction = predictor.predict(table, notes)
    answer = {
        "version": predictor.number,
        "label": predictor.labels(prediction, options.min_confidence)[0],
        "confidence": prediction.confidences[0],
        "classes": predictor.classifier.classes,
        "probabilities": prediction.probabilities[0],
    }
    if options.activations:
        answer["activations"] = prediction.activations[0]
    answer["warnings"] = warnings_of(notes, options.strict)
    return reply(answer)


@blueprint.operation(
    "POST",
    "/predictions",
    Access.PREDICT,
    heavy_from=TO_PREDICT,
    requestBody=schemas.ROWS_BODY,
    parameters=[_OPTIONS],
    responses=answers(200, PredictionsSchema, **_TEXT),
)
def predict_rows(name: str) -> Response:
    """Predict the classes of the rows in the body

    With `Accept: text/csv`, the rows come back with `predicted_label` and `confidence` added.
    """
    options = _body_options()
    predictor = service().cache.get(name, options.version)
    tables = read_chunks(request.source, options.reading, service().limits)
    if request.wants_csv:
        return _csv_reply(predictor, tables, options)
    notes = Notes()
    head: dict[str, Any] = {"version": predictor.number}
    if options.probabilities:
        head["classes"] = predictor.classifier.classes
    chunks = (_per_row(predictor, table, options, notes) for table in tables)
    first, second = next(chunks), next(chunks, None)
    if second is None:
        return reply({**head, **first, "warnings": warnings_of(notes, options.strict)})
    return spooled(_json_parts(head, chain([first, second], chunks), notes, options), JSON)


def _per_row(predictor: Predictor, table: Table, options: _Options, notes: Notes) -> dict[str, Any]:
    prediction = predictor.predict(table, notes)
    lists = {
        "labels": predictor.labels(prediction, options.min_confidence),
        "confidences": prediction.confidences,
    }
    if options.probabilities:
        lists["probabilities"] = prediction.probabilities
    if options.activations:
        lists["activations"] = prediction.activations
    return lists


def _json_parts(
    head: dict[str, Any], chunks: Iterator[dict[str, Any]], notes: Notes, options: _Options
) -> Iterator[bytes]:
    """The reply to a large file. Each of its lists grows in a file of its own, chunk by chunk."""
    lists: dict[str, BinaryIO] = defaultdict(request.temporary_file)
    for chunk in chunks:
        for name, values in chunk.items():
            if len(values):
                lists[name].write(b"," * bool(lists[name].tell()) + dump(values)[1:-1])
    yield dump(head)[:-1]
    for name, file in lists.items():
        file.seek(0)
        yield b',"%b":[' % name.encode()
        yield from iter(partial(file.read, MEBIBYTE), b"")
        yield b"]"
    yield b',"warnings":%b}' % dump(warnings_of(notes, options.strict))


def _csv_reply(predictor: Predictor, tables: Iterator[Table], options: _Options) -> Response:
    notes = Notes()

    def parts() -> Iterator[bytes]:
        for index, table in enumerate(tables):
            lists = _per_row(predictor, table, options, notes)
            added = {"predicted_label": lists["labels"], "confidence": lists["confidences"]}
            for place, label in enumerate(predictor.classifier.classes * options.probabilities):
                added[f"probability_{label}"] = lists["probabilities"][:, place]
            yield to_csv(table, added, header=index == 0)

    response = spooled(parts(), CSV)
    response.headers["Classifyd-Version"] = str(predictor.number)
    if warnings := warnings_of(notes, options.strict):
        response.headers["Classifyd-Warnings"] = _header_json(warnings)
    return response


def _header_json(warnings: list[dict[str, str]]) -> str:
    """As many warnings as fit in a header that proxies accept, as ASCII JSON."""
    shown = len(warnings)
    while True:
        more = {"code": "more_warnings", "message": f"And {len(warnings) - shown} more warnings."}
        text = json.dumps(warnings[:shown] + [more] * (shown < len(warnings)))
        if len(text) <= 3000:
            return text
        shown //= 2


@blueprint.operation(
    "POST",
    "/evaluations",
    heavy_from=TO_PREDICT,
    requestBody=schemas.ROWS_BODY,
    parameters=[{"in": "query", "schema": EvaluationQuery}],
    responses=answers(200, EvaluationSchema),
)
def evaluate(name: str) -> Response:
    """Measure a version on labelled rows, storing nothing"""
    options = _body_options()
    predictor = service().cache.get(name, options.version)
    notes = Notes()
    metrics = predictor.evaluate(
        read_chunks(request.source, options.reading, service().limits), notes
    )
    head = {"version": predictor.number, "classes": predictor.classifier.classes}
    return reply(head | metrics | {"warnings": warnings_of(notes, options.strict)})
