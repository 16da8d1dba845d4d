"""How a member is doing on the rows that it holds out."""

from typing import NamedTuple

import numpy as np

from classifyd.model.task import Task
from classifyd.network.compiling import Floats, Indices
from classifyd.network.inference import decode, net_inputs, summed_loss
from classifyd.network.outputs import learned_spread


class Verdict(NamedTuple):
    """Sums over rows, so that members' verdicts add up."""

    rows: int = 0
    right: int = 0
    loss: float = 0.0
    error: float = 0.0
    """What the best epoch is chosen by."""


def judge(task: Task, weights: Floats, held_out: Indices) -> Verdict:
    if len(held_out) == 0:
        return Verdict()
    network, targets = task.network, task.goal.targets[held_out]
    nets = net_inputs(network, task.inputs.encoder, weights[np.newaxis], task.rows, held_out)
    prediction = decode(network, nets, learned_spread(network, weights) if network.floor else 1.0)
    wrong = prediction.indices != targets
    error = loss = summed_loss(network, task.goal, weights, held_out, nets)
    if task.settings["stop_by"] == "mistakes":
        # A few confident mistakes outweigh, in the loss, many rows that have become right. Yet
        # they are what averaging the members cures. The Brier score is as honest, and bounded.
        misses = prediction.probabilities
        misses[np.arange(len(targets)), targets] -= 1
        brier_scores = np.einsum("rc,rc->r", misses, misses)
        error = float(np.sum(task.goal.class_weights[targets] * (wrong + brier_scores)))
    return Verdict(len(targets), len(targets) - int(np.count_nonzero(wrong)), loss, error)
