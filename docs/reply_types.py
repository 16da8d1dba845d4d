"""The client's types for replies, written from the service's OpenAPI document."""

import subprocess
import sys
from collections.abc import Iterator
from typing import get_args

from classifyd.limits import Limits
from classifyd.tables import Kind
from classifyd.web.access import Keys
from classifyd.web.app import create_app
from classifyd.web.service import Service

# These names would hide a builtin, or one of the client's own classes.
_RENAMED = {"Warning": "Notice", "Error": "Failure", "Network": "NetworkState"}
_SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}


def openapi_document() -> dict:
    app = create_app(Service(store=None, limits=Limits(), keys=Keys(), cache=None))
    return app.test_client().get("/openapi.json").json


def reply_types() -> str:
    """A TypedDict for each object in a reply under /v1, after those that it refers to."""
    document = openapi_document()
    schemas, classes = document["components"]["schemas"], {}

    def declare(name: str) -> None:
        for inner in _references(schemas[name]):
            declare(inner)
        if not name.endswith("Page"):
            classes.setdefault(name, _typed_dict(name, schemas[name]))

    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            if path.startswith("/v1") and method != "parameters":
                for name in _references(operation["responses"]):
                    declare(name)
    formatter = [sys.executable, "-m", "ruff", "format", "--line-length=100", "-"]
    return subprocess.check_output(formatter, input="\n".join(classes.values()), text=True)


def _references(part: object) -> Iterator[str]:
    if isinstance(part, dict):
        if str(part.get("$ref")).startswith("#/components/schemas/"):
            yield part["$ref"].rpartition("/")[2]
        part = list(part.values())
    if isinstance(part, list):
        for inner in part:
            yield from _references(inner)


def _typed_dict(name: str, schema: dict) -> str:
    lines = [f"class {_RENAMED.get(name, name)}(TypedDict):"]
    for key, member in schema["properties"].items():
        kind = _annotation(member)
        lines.append(
            f"    {key}: {kind if key in schema.get('required', ()) else f'NotRequired[{kind}]'}"
        )
    return "\n".join(lines)


def _annotation(schema: dict | bool) -> str:
    if isinstance(schema, bool):
        return "Any"
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return _RENAMED.get(name, name)
    if options := schema.get("anyOf") or schema.get("allOf"):
        return " | ".join(map(_annotation, options))
    if schema.get("enum") == list(get_args(Kind)):
        return "Kind"
    if "enum" in schema:
        return f"Literal[{', '.join(map(repr, schema['enum']))}]"
    kinds = schema.get("type", ())
    kinds = [kinds] if isinstance(kinds, str) else kinds
    union = " | ".join(_annotation_of_type(kind, schema) for kind in kinds)
    return union.replace("str | float | bool", "Label") or "Any"


def _annotation_of_type(kind: str, schema: dict) -> str:
    if kind == "array":
        return f"list[{_annotation(schema.get('items', {}))}]"
    if kind == "object":
        return f"dict[str, {_annotation(schema.get('additionalProperties', True))}]"
    return _SCALARS[kind]
