"""Holds every reply that a test receives to what OpenAPI declares, key for key."""

import re
from functools import cache

import jsonschema_rs


def check_declared(method, path, response):
    if response.ok and response.headers.get("Content-Type") == "application/json":
        for pattern, template in _routes(method.lower()):
            if pattern.fullmatch(path):
                validator = _validator(method.lower(), template, response.status_code)
                errors = validator.iter_errors(response.json())
                found = [f"{error.instance_path}: {error.message[:300]}" for error in errors]
                assert not found, f"{method} {template} differs from its schema: {found[:5]}"


@cache
def _document():
    from docs.reply_types import openapi_document  # It loads the whole service.

    return openapi_document()


@cache
def _routes(method):
    paths = [path for path, operations in _document()["paths"].items() if method in operations]
    return [(re.compile(re.sub(r"\{\w+\}", "[^/]+", path)), path) for path in paths]


@cache
def _validator(method, template, status):
    """Clients must allow for new keys, but the service may send none that it has not declared."""
    closed = {
        name: {**schema, "additionalProperties": False}
        for name, schema in _document()["components"]["schemas"].items()
    }
    declared = _document()["paths"][template][method]["responses"][str(status)]
    schema = declared["content"]["application/json"]["schema"]
    return jsonschema_rs.Draft202012Validator({**schema, "components": {"schemas": closed}})
