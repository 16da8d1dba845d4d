"""Refusing a job that cannot succeed, before anything is allocated for it."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classifyd.errors import Invalid, TooLarge, suggestion
from classifyd.limits import MEBIBYTE, Limits
from classifyd.model.class_names import indices_by_name
from classifyd.model.classifier import Classifier, design_network
from classifyd.model.fitting.recipes import Size, resolve
from classifyd.network.architecture import Network, scratch_size, stored_size
from classifyd.tables.typed import Label

_COPIES_OF_THE_WEIGHTS = 11
"""The five arrays of a learner, its best weights, and a checkpoint of all but the gradient."""


def check_job(
    settings: Mapping[str, Any],
    *,
    rows: int,
    columns: int,
    classes: Sequence[Label],
    parent: Classifier | None,
    limits: Limits,
) -> None:
    """A quick estimate that counts each column as one input. The fit checks the exact figures."""
    size = Size(rows, columns, 0, len(classes))
    resolved = resolve(settings, size, parent)
    class_weights(resolved["class_weights"], classes, np.ones(len(classes), np.int64))
    network = design_network(columns, 0, len(classes), resolved)
    check_size(network, resolved, rows, rows * columns * 8, limits)


def check_parameters(network: Network, members: int, limits: Limits) -> None:
    sizes = [(1 + inputs) * neurons for inputs, neurons in pairwise(network.widths.tolist())]
    if (parameters := members * sum(sizes)) > limits.max_parameters:
        raise TooLarge(
            "too_many_parameters",
            f"The network has {parameters:,} parameters, and the limit is "
            f"{limits.max_parameters:,}. Use narrower hidden_layers or fewer members.",
        )


def check_size(
    network: Network, settings: Mapping[str, Any], rows: int, data_bytes: int, limits: Limits
) -> None:
    members = settings["members"]
    check_parameters(network, members, limits)
    held_out = rows * settings["validation_fraction"] * members
    floats = _COPIES_OF_THE_WEIGHTS * stored_size(network) + 3 * scratch_size(network, rows)
    outputs = 4 * 4 * int(network.strides[-1]) + 2 * 8 * network.classes
    needed = 2 * data_bytes + members * (4 * floats + 9 * rows) + 64 * rows + held_out * outputs
    if needed > limits.max_job_memory_mb * MEBIBYTE:
        raise TooLarge(
            "too_much_memory",
            f"The job would need about {needed / MEBIBYTE:,.0f} MiB of memory, and the limit is "
            f"{limits.max_job_memory_mb:,} MiB. Use fewer rows, columns or members, or narrower "
            "hidden_layers.",
        )


def class_weights(
    setting: str | Mapping[str, float] | None, classes: Sequence[Label], counts: NDArray[np.int64]
) -> NDArray[np.float64]:
    """The weight of each class, scaled so that the average row has a weight of 1."""
    weights = np.ones(len(classes))
    if isinstance(setting, str):
        weights /= counts.clip(min=1)
    elif setting:
        known = indices_by_name(classes)
        for name, weight in setting.items():
            if name not in known:
                raise Invalid(
                    "invalid_setting",
                    f"The setting 'class_weights' names {name!r:.80}, which is not a class."
                    + suggestion(name, map(str, classes)),
                )
            weights[known[name]] = weight
    return weights * (int(counts.sum()) / max(float(weights @ counts), 1e-300))
