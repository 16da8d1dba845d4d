"""The defaults that depend on the data."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from classifyd.errors import Invalid
from classifyd.model.classifier import Classifier
from classifyd.model.fitting.first_layer import MOST_WHITENED
from classifyd.settings import FROM_THE_DATA, with_defaults

ARCHITECTURE = (
    "encoding",
    "hidden_layers",
    "activation",
    "members",
    "scaling",
    "bins",
    "text_encoder",
    "text_scale",
    "steepness",
    "sigmoid_range",
    "bias_input",
)
"""The settings that give a version's weights their meaning."""

_FEWEST_CLASSIC_STEPS = 20_000
_FEWEST_AUTO_STEPS = 300
_ENOUGH_VALIDATION_ROWS = 20_000
_MOST_BINS = 1_600
_MOST_WORK = 2 * 10**12
"""Rows x epochs x members x weights: under a minute on one core."""
_MOST_TEXT_WEIGHTS = 12 * 10**6
"""Over all members, which keeps a version with a large vocabulary under 50 MB."""


@dataclass(frozen=True)
class Size:
    rows: int
    numbers: int
    sparse_inputs: int
    classes: int
    texts: int = 0
    other_columns: int = 0
    vectors: int = 0
    """The dense inputs that a text encoder would add."""
    flags: int = 0
    """The numbers that have at most two values, and so get no bins."""


def resolve(given: Mapping[str, Any], size: Size, parent: Classifier | None) -> dict[str, Any]:
    """Every setting with its value for this job."""
    settings = with_defaults({**_inherited(given, parent), **given})
    chosen = {name: value for name, value in settings.items() if value != FROM_THE_DATA}
    if settings["recipe"] == "auto":
        _auto(chosen, size)
    else:
        _textbook(chosen, size, given)
    return {name: chosen[name] for name in settings}


def _inherited(given: Mapping[str, Any], parent: Classifier | None) -> dict[str, Any]:
    if parent is None:
        return {}
    kept = list(ARCHITECTURE)
    if parent.settings["validation_fraction"] and given.get("validation_fraction") != 0:
        kept.append("validation_fraction")  # Any other would hold out rows that it has learned.
    for name in kept:
        if given.get(name, parent.settings[name]) != parent.settings[name]:
            raise Invalid(
                "changed_architecture",
                f"from_version keeps that version's architecture and split, in which {name!r} is "
                f"{parent.settings[name]!r}, not {given[name]!r}. Leave one of the two out.",
            )
    return {name: parent.settings[name] for name in ("recipe", *kept)}


def _steps_per_epoch(size: Size, batch_size: int) -> int:
    return max(math.ceil(size.rows / batch_size), 1)


def _textbook(chosen: dict[str, Any], size: Size, given: Mapping[str, Any]) -> None:
    """On a small table an epoch holds few steps, so more are needed to learn and to judge by."""
    per_epoch = _steps_per_epoch(size, chosen["batch_size"])
    classic = chosen["recipe"] == "classic"
    epochs, steps = (50, 5_000) if classic else (10, 100)
    chosen.setdefault("patience", max(epochs, math.ceil(steps / per_epoch)))
    if classic and (chosen["loss"], chosen["optimizer"]) != ("squared_error", "sgd"):
        # The textbook's rate allows for the sigmoid's small slope, which these cancel.
        chosen["learning_rate"] = given.get("learning_rate", 0.01)
    if classic and "epochs" not in given:
        chosen["epochs"] = max(chosen["epochs"], math.ceil(_FEWEST_CLASSIC_STEPS / per_epoch))


def _auto(chosen: dict[str, Any], size: Size) -> None:
    """Each choice may depend on those before it, whether they were given or made here."""
    rows, choose = size.rows, chosen.setdefault
    large, huge = rows >= 50_000, rows >= 300_000
    binned = size.numbers - size.flags
    wanted_bins = 16 if rows >= 1_000 and binned <= 24 else 8
    affordable_bins = min(wanted_bins, _MOST_BINS // max(binned, 1))
    dense = size.numbers + binned * choose("bins", affordable_bins if affordable_bins > 1 else 0)
    dense += size.vectors * choose("text_encoder", size.vectors > 0)
    # Text can tell any rows apart, so at full strength it is learned by heart before the rest.
    choose("text_scale", round(max(1 / (1 + size.other_columns / 2), 0.1), 2))
    if size.texts:
        _auto_for_text(chosen, size)
    vocabulary = size.sparse_inputs > 4_096
    width = 64 if rows < 8_000 and size.classes < 50 else 128
    first_width = 64 if vocabulary else 256 if large else width
    # One output neuron has to rise in steps from class to class, and steps take depth.
    stepped = chosen["encoding"] == "floor" and size.classes > 2
    hidden = choose("hidden_layers", [first_width, *([64] * 3 if stepped else [width])])
    members = choose("members", 2 if vocabulary or huge else 4 if large else 8)
    choose("validation_fraction", min(1 / 8, _ENOUGH_VALIDATION_ROWS / max(rows, 1)))

    usual_batch = 2 ** round(math.log2(math.sqrt(max(rows, 1)) * 1.3))
    per_epoch = _steps_per_epoch(size, choose("batch_size", min(max(usual_batch, 32), 512)))
    weights = sum(a * b for a, b in pairwise([dense + 1, *hidden, size.classes]))
    affordable_epochs = _MOST_WORK // max(rows * members * weights, 1)
    wanted_epochs = max(40 if rows < 20_000 else 24, math.ceil(_FEWEST_AUTO_STEPS / per_epoch))
    epochs = choose("epochs", max(min(wanted_epochs, affordable_epochs), 3))
    choose("patience", max(round(epochs / 6), 6))

    choose("learning_rate", 0.015 if chosen["optimizer"] == "adam" else 0.05)
    # Without momentum the steps are noisier, which regularises. A huge table needs the progress.
    choose("beta1", 0.9 if huge else 0.0)
    choose("dropout", 0.2)
    choose("whitening", 0.25 if size.numbers <= MOST_WHITENED else 0.0)
    # Plenty of rows bound the confidence by themselves, and smoothing then only biases it.
    choose("label_smoothing", 0.03 if rows < 100_000 else 0.0)
    # Decay adds up over the steps, so a long job takes less of it in each.
    choose("weight_decay", float(f"{min(0.5, 1_000 / (epochs * per_epoch)):.2g}"))


def _auto_for_text(chosen: dict[str, Any], size: Size) -> None:
    """Terms mostly just add up: a second layer costs accuracy, and the best epoch comes early."""
    if size.other_columns <= 4 and chosen["encoding"] == "argmax":
        is_wide = size.classes >= 20 and size.sparse_inputs <= 40_000
        chosen.setdefault("hidden_layers", [128 if is_wide else 64])
        chosen.setdefault("dropout", 0.4)
        chosen.setdefault("patience", 4 if size.rows >= 500 else 10)
    weights = size.sparse_inputs * (chosen.get("hidden_layers") or [64])[0]
    for members in (8, 4):
        if size.rows < 50_000 and members * weights <= _MOST_TEXT_WEIGHTS:
            chosen.setdefault("members", members)
