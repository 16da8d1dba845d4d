"""Steering the first layer towards simple rules. None of this outlives training."""

import math

import numpy as np

from classifyd.model.inputs.choice import FEW_VALUES
from classifyd.model.inputs.encoding import Inputs
from classifyd.network.architecture import Network, layers_of
from classifyd.network.compiling import Doubles, Floats, Matrix
from classifyd.network.inputs import NO_INPUT, Rows, dense_inputs
from classifyd.network.training import Learner, Plan
from classifyd.tables.typed import MISSING

MOST_WHITENED = 256
_SAMPLE_ROWS = 5_000
_RIDGE = 0.01
"""Added to the variance in each direction, as a share of the mean, so that none is blown up."""
_FIRST_GAIN = 0.3
"""For bins and categories, with which a network can learn single rows by heart."""
_EAGER_SPARSE_INPUTS = 512
_LEAST_EAGER_GAIN = 1 / 3
_ROWS_FOR_HALF_GAIN = 200


def rare_gains(inputs: Inputs, rows: Rows, shrink: bool) -> Floats:
    """[inputs]: the fewer rows have one of a column's many values, the smaller are its steps.

    Adam would move its weights as far as a common value's, and so learn those rows by heart.
    """
    gains = np.ones(inputs.dense + inputs.sparse, np.float32)
    if shrink:
        kinds = np.array([column.kind for column in inputs.columns])[inputs.owners]
        many = np.bincount(inputs.owners)[inputs.owners] > FEW_VALUES
        shrunk = (kinds == "number") | ((kinds == "category") & many)
        counts = sparse_sums_of_squares(inputs, rows)
        gains[inputs.dense :][shrunk] = (counts / (counts + _ROWS_FOR_HALF_GAIN))[shrunk]
    return gains


def count_eager_inputs(inputs: Inputs, gains: Floats) -> int:
    """The dense inputs, and the commonest sparse ones up to the first that is much shrunk."""
    common = gains[inputs.dense :][:_EAGER_SPARSE_INPUTS] >= _LEAST_EAGER_GAIN
    return inputs.dense + int(np.argmin(np.append(common, False)))


def sparse_sums_of_squares(inputs: Inputs, rows: Rows) -> Doubles:
    """Of each sparse input, over the rows. For a value, that is how many rows have it."""
    encoder, size = inputs.encoder, inputs.dense + inputs.sparse
    values = encoder.lookup[(encoder.lookup_starts[:-1] + rows.codes + 1)[rows.codes >= MISSING]]
    sums = np.bincount(values[values != NO_INPUT], minlength=size).astype(np.float64)
    sums += np.bincount(rows.word_inputs, np.square(rows.word_values), size)
    return sums[inputs.dense :]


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
