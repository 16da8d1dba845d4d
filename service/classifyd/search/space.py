"""What a search may vary: for each setting, a list of choices or a range."""

from collections.abc import Iterator, Mapping
from typing import Any

from classifyd.errors import Invalid, suggestion
from classifyd.settings import SETTINGS, Schema, check_settings, with_defaults

Settings = dict[str, Any]
Space = dict[str, list[Any] | dict[str, Any]]

MOST_CHOICES = 100


def _takes_a_range(schema: Schema) -> bool:
    return schema.get("type") in ("number", "integer") and "enum" not in schema


def _dimension_schema(value: Schema) -> Schema:
    choice = {"anyOf": [value, {"type": "null"}]}
    choices = {"type": "array", "items": choice, "minItems": 1, "maxItems": MOST_CHOICES}
    if not _takes_a_range(value):
        return choices
    ends = {"low": value, "high": value, "log": {"type": "boolean", "default": False}}
    span = {"type": "object", "required": ["low", "high"], "properties": ends}
    return {"anyOf": [choices, span | {"additionalProperties": False}]}


DIMENSION_SCHEMAS = {name: _dimension_schema(each.schema) for name, each in SETTINGS.items()}


def applied(own: Mapping[str, Any], changes: Mapping[str, Any]) -> Settings:
    """A null stands for the default. What the changes make meaningless is left out."""
    given = {name: value for name, value in {**own, **changes}.items() if value is not None}
    full = with_defaults(given)
    if full["validation_fraction"] == 0:
        full["patience"] = None
    return {name: value for name, value in given.items() if full[name] is not None}


def extremes(own: Settings, space: Space) -> Iterator[Settings]:
    """Checks the space, and gives the job's settings with each choice and each range's end."""
    values = {name: _values(name, dimension) for name, dimension in space.items()}
    for name in space:
        enabling = _enabling(own, values, name)
        for value in values[name]:
            yield check_settings(applied(own, enabling | {name: value}))


def _values(name: str, dimension: Any) -> list[Any]:
    if name not in SETTINGS:
        hint = suggestion(name, SETTINGS)
        raise Invalid("unknown_setting", f"The space names {name!r:.80}, not a setting.{hint}")
    if isinstance(dimension, dict) and _takes_a_range(SETTINGS[name].schema):
        return _ends(name, dimension)
    if not isinstance(dimension, list) or not 1 <= len(dimension) <= MOST_CHOICES:
        or_range = ", or a range" if _takes_a_range(SETTINGS[name].schema) else ""
        raise _invalid(name, f"must be a list of 1 to {MOST_CHOICES} choices{or_range}")
    for value in dimension:
        _check_value(name, value)
    return dimension


def _ends(name: str, span: dict[str, Any]) -> list[Any]:
    ends, log = [span.get("low"), span.get("high")], span.get("log", False)
    if None in ends or span.keys() - {"low", "high", "log"} or not isinstance(log, bool):
        raise _invalid(name, 'must have "low" and "high", and besides only "log": true or false')
    for value in ends:
        _check_value(name, value)
    if span["low"] >= span["high"]:
        raise _invalid(name, 'must have a "low" below its "high"')
    if log and span["low"] <= 0:
        raise _invalid(name, 'is on a log scale, so its "low" must be above 0')
    return ends


def _check_value(name: str, value: Any) -> None:
    needs = SETTINGS[name].needs
    try:
        check_settings({name: value} | dict([needs] if needs else []))
    except Invalid as error:
        raise Invalid(error.code, f"In the search's space: {error.detail}") from None


def _enabling(own: Settings, values: Mapping[str, list[Any]], name: str) -> Settings:
    """A change from the space, if one is needed, under which the setting has a meaning."""
    if (needs := SETTINGS[name].needs) is None:
        return {}
    other, needed = needs
    options = [{key: value} for key in (other, "recipe") for value in values.get(key, ())]
    for option in options if other in values else [{}, *options]:
        if with_defaults(applied(own, option))[other] == needed:
            return option
    raise _invalid(name, f"would change nothing: it applies only when {other!r} is {needed!r}")


def _invalid(name: str, problem: str) -> Invalid:
    return Invalid("invalid_space", f"The search's space for {name!r} {problem}.")
