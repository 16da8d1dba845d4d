"""/v2: the Open Inference Protocol (KServe V2) over REST, with binary tensors."""

import re
from collections.abc import Callable
from importlib.metadata import version as package_version
from typing import Any

import numpy as np
from flask import Response
from numpy.typing import NDArray

from classifyd.catalog import status, versions
from classifyd.errors import Invalid, Malformed
from classifyd.model.decision import WITHHELD
from classifyd.model.export.class_array import class_array
from classifyd.serving.options import PredictOptions
from classifyd.serving.predict import Piece, Predictor, predict
from classifyd.tables import Table, table_from_columns, table_from_matrix
from classifyd.tables.read.records import are_scalars
from classifyd.web.access import Access
from classifyd.web.blueprint import Blueprint, View, answers
from classifyd.web.bodies import parse_json, request
from classifyd.web.replies import BINARY, JSON, Spool, dump, joined, reply, size_of
from classifyd.web.routes.tensors import (
    DATATYPES,
    Output,
    Tensor,
    datatype_of,
    parameter,
    read_inputs,
)
from classifyd.web.schemas import FILE
from classifyd.web.server.relay import TO_PREDICT
from classifyd.web.service import service
from classifyd.web.workload import check_light, loaded_predictor

blueprint = Blueprint(
    "inference protocol",
    __name__,
    url_prefix="/v2",
    description="The Open Inference Protocol, for KServe, Triton and MLServer clients.",
)

_HEADER_LENGTH = "Inference-Header-Content-Length"
_OUTPUTS = ("predict", "predict_proba", "answered")
_STRING_OR_NAN = re.compile(rb'("(?:[^"\\]|\\.?)*+"?)|NaN|-?Infinity', re.DOTALL)
_OBJECT = answers(200, {"type": "object"})
_INFER_BODY = {
    "required": True,
    "description": "One [rows, columns] tensor, or a tensor for each column under its name.",
    "content": {
        JSON: {
            "schema": {
                "type": "object",
                "required": ["inputs"],
                "properties": {
                    "id": {"type": "string"},
                    "inputs": {
                        "type": "array",
                        "items": {
                            "type": "object",
                            "required": ["name", "shape", "datatype"],
                            "properties": {
                                "name": {"type": "string"},
                                "shape": {"type": "array", "items": {"type": "integer"}},
                                "datatype": {"enum": list(DATATYPES)},
                                "data": {"type": "array"},
                            },
                        },
                    },
                    "outputs": {
                        "type": "array",
                        "items": {"type": "object", "properties": {"name": {"enum": _OUTPUTS}}},
                    },
                },
            }
        }
    },
}


@blueprint.operation("GET", "", Access.PREDICT, responses=_OBJECT)
def describe_server() -> Response:
    """The server's metadata"""
    version = package_version("classifyd")
    return reply({"name": "classifyd", "version": version, "extensions": ["binary_tensor_data"]})


@blueprint.operation("GET", "/health/live", Access.PROBE, responses=_OBJECT)
def check_server_live() -> Response:
    """Whether the process is alive"""
    return reply({"live": True})


@blueprint.operation("GET", "/health/ready", Access.PROBE, responses=_OBJECT)
def check_server_ready() -> Response:
    """Whether the store can be reached"""
    status.readiness(service().store)
    return reply({"ready": True})


def _model_operation(method: str, ending: str, **documentation: Any) -> Callable[[View], View]:
    """Each operation on a model exists with and without a version."""

    def register(view: View) -> View:
        for middle, suffix in (("", ""), ("/versions/<number:number>", "_version")):
            blueprint.operation(
                method,
                f"/models/<name:name>{middle}{ending}",
                Access.PREDICT,
                operationId=view.__name__ + suffix,
                **documentation,
            )(view)
        return view

    return register


@_model_operation("GET", "", responses=_OBJECT)
def describe_model(name: str, number: int | None = None) -> Response:
    """A model's inputs and outputs"""
    predictor = service().cache.get(name, number)
    classifier = predictor.classifier
    classes = classifier.classes
    datatypes = {"number": "FP64", "category": "BYTES", "date": "BYTES", "text": "BYTES"}
    inputs = [
        {"name": column.name, "datatype": datatypes[column.kind], "shape": [-1, 1]}
        for column in classifier.columns
        if column.kind != "ignore"
    ]
    outputs = [
        {"name": "predict", "datatype": datatype_of(class_array(*classes)), "shape": [-1]},
        {"name": "predict_proba", "datatype": "FP32", "shape": [-1, len(classes)]},
        {"name": "answered", "datatype": "BOOL", "shape": [-1]},
    ]
    outputs = [output for output in outputs if output["name"] in _usual_outputs(predictor)]
    numbers = [str(each) for each in versions.numbers(service().store, name)]
    model = {"name": name, "versions": numbers, "platform": "classifyd"}
    return reply({**model, "inputs": inputs, "outputs": outputs})


@_model_operation("GET", "/ready", responses=_OBJECT)
def check_model_ready(name: str, number: int | None = None) -> Response:
    """Whether the model can predict"""
    service().cache.get(name, number)
    return reply({"name": name, "ready": True})


@_model_operation(
    "POST",
    "/infer",
    heavy_from=TO_PREDICT,
    never_blocks=True,
    requestBody=_INFER_BODY,
    responses=answers(200, {"type": "object"}, **{BINARY: FILE}),
)
def infer(name: str, number: int | None = None) -> Response:
    """Predict: `predict` holds the labels, `predict_proba` the probabilities"""
    predictor = loaded_predictor(name, number)
    header, binary = _split_body()
    wanted = _wanted_outputs(header, predictor)
    table = _table(read_inputs(header.get("inputs"), binary), predictor)
    options = PredictOptions(probabilities="predict_proba" in wanted)
    check_light(predictor, len(table), options, request.declared_length)
    answer = predict(predictor, [table], options)
    classes = class_array(*answer.classes)
    outputs = [Output(*each) for each in wanted.items()]
    for piece in answer.pieces:
        for output in outputs:
            output.add(_values_of(output.name, piece, classes))
    head: dict[str, Any] = {"model_name": name, "model_version": str(answer.version)}
    head["id"] = str(header.get("id") or request.environ["HTTP_X_REQUEST_ID"])
    if warnings := answer.warnings:
        head["parameters"] = {"warnings": " ".join(each["message"] for each in warnings)}
    return _infer_reply(head, outputs)


def _values_of(output: str, piece: Piece, classes: NDArray[Any]) -> NDArray[Any]:
    if output == "predict":
        return classes[piece.choices]
    if output == "answered":
        return np.asarray(piece.choices != WITHHELD)
    return piece.prediction.probabilities.astype(np.float32)


def _infer_reply(head: dict[str, Any], outputs: list[Output]) -> Response:
    parts: list[bytes | Spool] = [dump(head)[:-1] + b',"outputs":[']
    for output in outputs:
        parts += [*output.json_parts(), b"]}" if output is outputs[-1] else b","]
    binary = [output.data for output in outputs if output.as_binary]
    response = joined([*parts, *binary], BINARY if binary else JSON)
    if binary:
        response.headers[_HEADER_LENGTH] = str(size_of(parts))
    return response


def _split_body() -> tuple[dict[str, Any], memoryview]:
    body = memoryview(request.whole_body())
    length = request.environ.get("HTTP_INFERENCE_HEADER_CONTENT_LENGTH", str(len(body)))
    if not (length.isdecimal() and len(length) < 12 and int(length) <= len(body)):
        raise Malformed("malformed_tensors", f"{_HEADER_LENGTH} does not fit the body.")
    try:
        header = parse_json(body[: int(length)])
    except Malformed:
        # Python's clients write NaN and Infinity, which JSON lacks. Quoted, they read as floats.
        text = bytes(body[: int(length)])
        header = parse_json(_STRING_OR_NAN.sub(lambda it: it[1] or b'"%b"' % it[0], text))
    if not isinstance(header, dict):
        raise Invalid("invalid_request", "The body must be a JSON object with `inputs`.")
    return header, body[int(length) :]


def _usual_outputs(predictor: Predictor) -> tuple[str, ...]:
    """`answered` is sent unasked only where it can be false."""
    return _OUTPUTS if predictor.decision.min_confidence else _OUTPUTS[:2]


def _wanted_outputs(header: dict[str, Any], predictor: Predictor) -> dict[str, bool]:
    """Each output's name, and whether it is wanted as binary data."""
    outputs = header.get("outputs") or [{"name": name} for name in _usual_outputs(predictor)]
    if not isinstance(outputs, list) or not all(
        isinstance(output, dict) and output.get("name") in _OUTPUTS for output in outputs
    ):
        raise Invalid("unknown_output", f"The outputs are named {', '.join(_OUTPUTS)}.")
    wanted = {}
    for output in outputs:
        own = parameter(output, "binary_data")
        wanted[output["name"]] = bool(
            parameter(header, "binary_data_output") if own is None else own
        )
    return wanted


def _table(tensors: list[Tensor], predictor: Predictor) -> Table:
    first = tensors[0]
    is_column = first.values.size == len(first.values) and any(
        column.name.casefold() == first.name.casefold() for column in predictor.classifier.columns
    )
    if len(tensors) == 1 and not is_column:
        return table_from_matrix(np.atleast_2d(first.values))
    columns: dict[str, Any] = {}
    for tensor in tensors:
        if tensor.name in columns or tensor.values.shape not in (
            (len(first.values),),
            (len(first.values), 1),
        ):
            raise Invalid(
                "invalid_tensor",
                f"Each input needs its own name, and the shape [{len(first.values)}] or "
                f"[{len(first.values)}, 1]; {tensor.name!r} has {list(tensor.values.shape)}.",
            )
        values = tensor.values.ravel()
        columns[tensor.name] = values.tolist() if values.dtype == object else values
        if values.dtype == object and not are_scalars(values):
            raise Invalid("invalid_tensor", f"{tensor.name!r} must have one value for each row.")
    return table_from_columns(columns)
