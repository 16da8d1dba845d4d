"""What a search varies when it is not told: the settings that matter most, around their values."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from classifyd.errors import Invalid
from classifyd.model import Classifier
from classifyd.search.space import Settings, Space
from classifyd.settings import SETTINGS, check_settings

_FACTORS = {"learning_rate": (1 / 3, 3), "epochs": (2 / 3, 3), "batch_size": (1 / 4, 1.5)}
"""How far below and above its value each goes. Defaults give up some accuracy for speed."""
_SPANS = {"dropout": (0, 0.5), "label_smoothing": (0.01, 0.08)}
_LOG_SPANS = {"weight_decay": (0.02, 2), "gain_rate": (2, 16)}
"""These mean the same whatever the rows and the other settings are."""

VARIED = (*_FACTORS, *_SPANS, *_LOG_SPANS, "hidden_layers", "bins")


def default_space(starts: Sequence[Settings], parent: Classifier | None) -> Space:
    """A space around each of `starts`, which are resolved settings."""
    values = {name: [start[name] for start in starts] for name in VARIED}
    space: Space = {}
    for name, factors in _FACTORS.items():
        scaled = [value * factor for value in values[name] for factor in factors]
        space[name] = _range(name, scaled, log=True)
    for name, span in _SPANS.items():
        if None not in values[name]:
            space[name] = _range(name, [*span, *values[name]], log=False)
    for name, span in _LOG_SPANS.items():
        if all(values[name]):  # A log scale has no place for zero: what is off stays off.
            space[name] = _range(name, [*span, *values[name]], log=True)
    if parent is None:
        space["hidden_layers"] = _choices("hidden_layers", values["hidden_layers"], _reshaped)
        space["bins"] = _choices("bins", values["bins"], lambda bins: [0, 3 * bins])
    return {name: dimension for name, dimension in space.items() if dimension}


def _range(name: str, values: list[float], log: bool) -> dict[str, Any]:
    """As much of their extent as the setting allows."""
    schema = SETTINGS[name].schema
    low, high = max(min(values), schema.get("minimum", 0)), min(max(values), schema["maximum"])
    if schema["type"] == "integer":
        low, high = round(low), round(high)
    return {"low": low, "high": high, "log": log} if low < high else {}


def _choices(name: str, values: list[Any], others: Callable[[Any], list[Any]]) -> list[Any]:
    choices: list[Any] = []
    for choice in (*values, *others(values[0])):
        with suppress(Invalid):
            check_settings({name: choice})
            choices += [] if choice in choices else [choice]
    return choices if len(choices) > 1 else []


def _reshaped(widths: list[int]) -> list[list[int]]:
    """Wider, and deeper."""
    return [[2 * width for width in widths], widths + widths[-1:]]
