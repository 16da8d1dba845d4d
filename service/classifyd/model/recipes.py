"""The defaults that depend on the data."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from classifyd.errors import Invalid
from classifyd.model.classifier import Classifier
from classifyd.settings import FROM_THE_DATA, with_defaults

ARCHITECTURE = (
    "encoding",
    "hidden_layers",
    "activation",
    "members",
    "scaling",
    "bins",
    "steepness",
    "sigmoid_range",
    "bias_input",
)
"""The settings that give a version's weights their meaning."""

_FEWEST_CLASSIC_STEPS = 20_000


@dataclass(frozen=True)
class Size:
    rows: int
    numbers: int
    sparse_inputs: int
    classes: int


def resolve(given: Mapping[str, Any], size: Size, parent: Classifier | None) -> dict[str, Any]:
    """Every setting with its value for this job."""
    settings = with_defaults({**_inherited(given, parent), **given})
    choices = _auto(settings, size) if settings["recipe"] == "auto" else _textbook(settings, size)
    if settings["recipe"] == "classic" and "epochs" not in given:
        enough = math.ceil(_FEWEST_CLASSIC_STEPS / _steps_per_epoch(size, settings["batch_size"]))
        settings["epochs"] = max(settings["epochs"], enough)
    return {name: choices[name] if v == FROM_THE_DATA else v for name, v in settings.items()}


def _inherited(given: Mapping[str, Any], parent: Classifier | None) -> dict[str, Any]:
    if parent is None:
        return {}
    for name in ARCHITECTURE:
        if given.get(name, parent.settings[name]) != parent.settings[name]:
            raise Invalid(
                "changed_architecture",
                f"from_version keeps that version's architecture, in which {name!r} is "
                f"{parent.settings[name]!r}, not {given[name]!r}. Leave one of the two out.",
            )
    return {name: parent.settings[name] for name in ("recipe", *ARCHITECTURE)}


def _steps_per_epoch(size: Size, batch_size: int) -> int:
    return max(math.ceil(size.rows / batch_size), 1)


def _textbook(settings: Mapping[str, Any], size: Size) -> dict[str, Any]:
    """Patience is counted in epochs, which on a small table hold too few steps to judge by."""
    epochs, steps = (10, 100) if settings["recipe"] == "plain" else (50, 5_000)
    enough = math.ceil(steps / _steps_per_epoch(size, settings["batch_size"]))
    return {"patience": max(epochs, enough)}


def _auto(settings: Mapping[str, Any], size: Size) -> dict[str, Any]:
    batch_size = 128 if settings["batch_size"] == FROM_THE_DATA else settings["batch_size"]
    per_epoch = _steps_per_epoch(size, batch_size)
    steps = min(max(40 * per_epoch, 300), 6_000)
    many_sparse = size.sparse_inputs > 4_096
    return {
        "hidden_layers": [32 if many_sparse else 128, 128],
        "learning_rate": 0.006 if settings["optimizer"] == "adam" else 0.05,
        "batch_size": batch_size,
        "epochs": max(math.ceil(steps / per_epoch), 3),
        "validation_fraction": min(1 / 8, 20_000 / max(size.rows, 1)),
        "bins": 8 if size.numbers <= 200 else 0,
        "members": 4,
    }
