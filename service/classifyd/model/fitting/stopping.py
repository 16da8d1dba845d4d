"""How the members are doing on the rows that they hold out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from classifyd.model.fitting.task import Task
from classifyd.network.compiling import Doubles, Floats
from classifyd.network.inference import assess, net_inputs

_TEMPERATURE_FACTORS = {"loss": np.empty(0), "brier": 2 ** np.array([-0.5, 0, 0.5, 1])}


class Verdict(NamedTuple):
    accuracy: float
    loss: float
    error: float
    """What the best epoch is chosen by."""


def held_out_sums(task: Task, member: int, weights: Floats) -> Doubles:
    held_out = task.held_out[member]
    nets = net_inputs(task.network, task.inputs.encoder, weights[np.newaxis], task.rows, held_out)
    factors = _TEMPERATURE_FACTORS[task.settings["stop_by"]]
    return assess(task.network, task.goal, weights, held_out, nets, factors)


def verdict(task: Task, sums: Sequence[Doubles]) -> Verdict | None:
    """Pools the members' `held_out_sums`.

    A network's loss turns when it grows overconfident, though it may still be getting more rows
    right. Calibration and averaging cure the overconfidence, and the Brier score at the best of a
    few temperatures sees past it.
    """
    if task.split.why_none:
        return None
    accuracy, loss, *brier_scores = (np.sum(sums, axis=0) / sum(map(len, task.held_out))).tolist()
    return Verdict(accuracy, loss, min(brier_scores, default=loss))
