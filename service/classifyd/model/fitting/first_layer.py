"""Steering the first layer towards simple rules. None of this outlives training."""

import math

import numpy as np

from classifyd.model.inputs.encoding import Inputs
from classifyd.network.architecture import Network, layers_of
from classifyd.network.compiling import Matrix
from classifyd.network.inputs import Rows, dense_inputs
from classifyd.network.training import Learner, Plan

MOST_WHITENED = 256
_SAMPLE_ROWS = 5_000
_RIDGE = 0.01
"""Added to the variance in each direction, as a share of the mean, so that none is blown up."""
_FIRST_GAIN = 0.3
"""For bins and categories, with which a network can learn single rows by heart."""


def whitener(inputs: Inputs, rows: Rows, strength: float) -> Matrix:
    """The inverse square root of the covariance of the leading numbers, times `strength`."""
    count = min(_leading_numbers(inputs), MOST_WHITENED)
    if count < 2 or strength == 0:
        return np.zeros((0, 0), np.float32)
    total = len(rows.numbers)
    chosen = np.arange(0, total, math.ceil(total / _SAMPLE_ROWS), dtype=np.int32)
    sample = dense_inputs(inputs.encoder, rows, chosen)[:, :count]
    variances, directions = np.linalg.eigh(np.cov(sample.T, bias=True))
    scales = strength / np.sqrt(variances + _RIDGE * max(variances.mean(), 0.1))
    return np.ascontiguousarray(directions * scales @ directions.T, np.float32)


def favour_plain_numbers(
    network: Network, inputs: Inputs, plan: Plan, learner: Learner, random: np.random.Generator
) -> None:
    """Changes freshly drawn weights, and sets the gains to start from."""
    weights = layers_of(network, learner.parameters.weights)[0].weights
    if plan.gain_rate:
        learner.gains[_leading_numbers(inputs) :, 0] = _FIRST_GAIN
        weights[_leading_numbers(inputs) :] *= _FIRST_GAIN
    numbers = weights[: len(plan.whitener)]
    numbers += plan.whitener @ random.permuted(numbers)


def _leading_numbers(inputs: Inputs) -> int:
    """How many of the first inputs are the first numbers themselves."""
    in_place = inputs.sources == np.arange(len(inputs.sources))
    return int(np.argmin(np.append(in_place, False)))
