"""The OpenAPI document, made from the schemas that validate requests."""

from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from typing import Any

from flask import Flask, Response
from flask_smorest import Api
from marshmallow import fields
from werkzeug.routing import BaseConverter, IntegerConverter, Map

from classifyd.web import examples, schemas
from classifyd.web.blueprint import Blueprint
from classifyd.web.bodies import request
from classifyd.web.problems import PROBLEM
from classifyd.web.replies import JSON, dump, reply


class _Name(BaseConverter):
    regex = schemas.NAME


class _BatchId(BaseConverter):
    regex = schemas.BATCH_ID


class _Key(BaseConverter):
    """Any text. Unlike a path, it may start with a slash or hold a line break."""

    regex = r"[\s\S]+"
    part_isolating = False


class _Number(IntegerConverter):
    regex = r"[0-9]{1,9}"

    def __init__(self, url_map: Map) -> None:
        super().__init__(url_map, min=1)


def register_api(app: Flask, blueprints: Iterable[Blueprint]) -> None:
    app.url_map.converters.update(name=_Name, batch_id=_BatchId, key=_Key, number=_Number)
    app.config.update(
        API_TITLE="classifyd", API_VERSION=version("classifyd"), OPENAPI_VERSION="3.1.0"
    )
    api = _Api(
        app,
        spec_kwargs={
            "info": {
                "description": "Post labelled rows, train in the background, get predictions."
            },
            "security": [{"key": []}, {}],
        },
    )
    for converter in (_Name, _BatchId):
        api.register_converter(converter, lambda it: {"type": "string", "pattern": f"^{it.regex}$"})
    api.register_converter(_Number, lambda _: {"type": "integer", "minimum": 1})
    api.ma_plugin.converter.add_attribute_function(_settings_reference)
    _add_components(api.spec.components)
    for blueprint in blueprints:
        api.register_blueprint(blueprint)

    @cache
    def document() -> dict[str, Any]:
        return _with_examples(_for_generators(api.spec.to_dict()))

    @app.get("/openapi.json")
    def openapi() -> Response:
        return reply(document() | {"servers": [{"url": request.script_root or "/"}]})


def _for_generators(part: Any) -> Any:
    """A copy, with what client generators take more strictly than JSON Schema does spelled out."""
    if isinstance(part, list):
        return list(map(_for_generators, part))
    if not isinstance(part, dict):
        return part
    part = {key: _for_generators(value) for key, value in part.items()}
    kinds = part.get("type")
    if isinstance(kinds, list):
        part["type"] = list(dict.fromkeys(kinds))
    if (kinds == "object" or (isinstance(kinds, list) and "object" in kinds)) and (
        "properties" not in part
    ):
        part.setdefault("additionalProperties", True)  # or it could hold nothing
    for member in part.get("properties", {}).values():
        # A member with a default would be required.
        if (default := member.pop("default", None)) is not None:
            said = f"{member.get('description', '')} By default, {dump(default).decode()}."
            member["description"] = said.strip()
    return part


def _with_examples(document: dict[str, Any]) -> dict[str, Any]:
    for name, example in examples.REPLIES.items():
        document["components"]["schemas"][name]["examples"] = [example]
    for path in document["paths"].values():
        for parameter in path.get("parameters", ()):
            if parameter["name"] in examples.PATH_VALUES:
                parameter["example"] = examples.PATH_VALUES[parameter["name"]]
        for operation in (each for key, each in path.items() if key != "parameters"):
            for kind, example in examples.REQUESTS.get(operation["operationId"], {}).items():
                operation["requestBody"]["content"][kind]["example"] = example
    return document


class _Api(Api):  # type: ignore[misc]
    DEFAULT_ERROR_RESPONSE_NAME = None
    ERROR_SCHEMA = schemas.ProblemSchema

    def _register_error_handlers(self) -> None:
        """Failures are answered in `problems`."""


def _settings_reference(_: object, field: fields.Field[Any], ret: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(field, schemas.SettingsField):
        return {}
    ret.clear()
    return {"anyOf": [{"$ref": "#/components/schemas/Settings"}, {"type": "null"}]}


def _add_components(components: Any) -> None:
    components.security_scheme("key", {"type": "http", "scheme": "bearer"})
    components.schema("Settings", schemas.SETTINGS_SCHEMA)
    problem = {PROBLEM: {"schema": schemas.ProblemSchema}}
    for name in ("Problem", "UNPROCESSABLE_ENTITY", "UNPROCESSABLE_CONTENT"):
        components.response(name, {"description": "An error.", "content": problem}, lazy=True)
    error = {"type": "object", "required": ["error"], "properties": {"error": {"type": "string"}}}
    components.response(
        "ProtocolError", {"description": "An error.", "content": {JSON: {"schema": error}}}
    )
