"""Columns from an imported version, which are checked like any other input."""

from collections.abc import Callable
from typing import Any, get_args

from classifyd.errors import Invalid
from classifyd.tables.cells import quoted
from classifyd.tables.typed import Column, Kind


def _are_values(values: Any) -> bool:
    is_texts = isinstance(values, list | tuple) and all(isinstance(text, str) for text in values)
    return is_texts and len(set(values)) == len(values)


_FLAG = (lambda flag: isinstance(flag, bool), "true or false")
_RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "name": (lambda name: isinstance(name, str) and bool(name), "a name"),
    "kind": (lambda kind: kind in get_args(Kind), f"one of {quoted(get_args(Kind), most=5)}"),
    "values": (_are_values, "a list of different strings"),
    "saw_missing": _FLAG,
    "required": _FLAG,
    "percent": _FLAG,
    "keyed": _FLAG,
    "decimal": (lambda mark: mark in (None, ".", ","), "null, a point or a comma"),
    "date_order": (lambda order: order in (None, "dmy", "mdy", "ymd"), "null, dmy, mdy or ymd"),
}


def column_from_json(document: object) -> Column:
    """The inverse of dataclasses.asdict."""
    if not isinstance(document, dict) or not document.keys() >= {"name", "kind"}:
        raise Invalid("invalid_export", 'Each column must be an object with "name" and "kind".')
    name = quoted([document["name"]])
    for key, value in document.items():
        if key not in _RULES:
            raise Invalid(
                "invalid_export", f"The column {name} has the unknown key {quoted([key])}."
            )
        is_valid, expected = _RULES[key]
        if not is_valid(value):
            raise Invalid("invalid_export", f"In the column {name}, {key!r} must be {expected}.")
    if document.get("values") and document["kind"] != "category":
        raise Invalid("invalid_export", f"The column {name} has values, and is not a category.")
    return Column(**{**document, "values": tuple(document.get("values", ()))})
