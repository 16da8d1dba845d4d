"""Answering with fewer members, where they agree so well that the others would only cost time."""

import math

import numpy as np

from classifyd.model.classifier import Classifier
from classifyd.model.fitting.task import Task
from classifyd.model.metrics import LEAST_PROBABILITY
from classifyd.network.architecture import linear_network
from classifyd.network.compiling import Doubles
from classifyd.network.inference import net_inputs

_ROWS_PER_MEMBER = 125


def count_voters(task: Task, classifier: Classifier, log_loss: float) -> int:
    """The fewest members whose average should raise the log loss by no more than is allowed.

    Averaging k of M divides their variance by k, so their divergence from all M is proportional
    to 1 / k - 1 / M. It is measured for k = 1, on rows that the one has not learned by heart.
    """
    members, allowed = len(classifier.weights), task.settings["pruning"] * log_loss
    if members == 1 or not allowed:
        return members
    divergences = np.concatenate([_divergences(task, classifier, m) for m in range(members)])
    scale = max(float(divergences.mean()), 0) / (1 - 1 / members)
    return int(np.clip(math.ceil(scale / (allowed + scale / members)), 1, members))


def _divergences(task: Task, classifier: Classifier, member: int) -> Doubles:
    """For some of its held-out rows: how far the member is from all of them (Kullback-Leibler)."""
    network, encoder, held_out = task.network, task.inputs.encoder, task.held_out[member]
    sample = held_out[:: len(held_out) // _ROWS_PER_MEMBER + 1].copy()
    probabilities = []
    for voters in (classifier.weights, classifier.weights[member : member + 1]):
        nets = net_inputs(network, encoder, voters, task.rows, sample)
        if classifier.linear is not None:
            nets += net_inputs(
                linear_network(network), encoder, classifier.linear, task.rows, sample
            )
        probabilities.append(classifier.decode(nets).probabilities + LEAST_PROBABILITY)
    together, alone = probabilities
    return np.asarray((together * np.log(together / alone)).sum(axis=1))
