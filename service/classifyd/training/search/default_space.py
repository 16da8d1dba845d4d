"""What a search varies when it is not told: the settings that matter most, around their values."""

from collections.abc import Collection
from typing import Any

from classifyd.catalog.search_space import Settings, Space
from classifyd.settings import SETTINGS

_FACTORS = {"learning_rate": (1 / 4, 4), "epochs": (1 / 2, 4)}
_SPANS = {"dropout": (0, 0.5), "label_smoothing": (0, 0.06)}
_ARCHITECTURE = ("hidden_layers", "bins")


def default_space(resolved: Settings, fixed: Collection[str], continues: bool) -> Space:
    space: Space = {name: _scaled(name, resolved[name], *by) for name, by in _FACTORS.items()}
    for name, (low, high) in _SPANS.items():
        if resolved[name] is not None:
            space[name] = {"low": min(low, resolved[name]), "high": max(high, resolved[name])}
    if not continues:
        space["bins"] = sorted({0, resolved["bins"], 3 * resolved["bins"]})
    return {name: dimension for name, dimension in space.items() if name not in fixed}


def _scaled(name: str, value: float, down: float, up: float) -> dict[str, Any]:
    schema = SETTINGS[name].schema
    low, high = max(value * down, schema.get("minimum", 0)), min(value * up, schema["maximum"])
    whole = schema["type"] == "integer"
    return {
        "low": round(low) if whole else low,
        "high": round(high) if whole else high,
        "log": True,
    }
