"""Fitting each member's linear path: a logistic regression on the rows that the member trains on.

Where the signal is weak, hidden layers find patterns in the noise before they have got the plain
trends right. The path is a lasso on the dense inputs, which picks a few among many. The values or
words of a column share a ridge, which shrinks a rare one the most. The lasso is eased in stages,
for as long as the held-out rows gain.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from classifyd.model.fitting.first_layer import sparse_sums_of_squares
from classifyd.model.fitting.task import Task
from classifyd.network.architecture import layers_of, linear_network, with_layers, zero_weights
from classifyd.network.compiling import Matrix
from classifyd.network.inference import net_inputs
from classifyd.network.inputs import dense_inputs
from classifyd.network.linear import side_by_side_gradient
from classifyd.network.vectors import padded

Weights = NDArray[np.float32]
"""[1 + inputs, classes, folds]: the biases, and then the weights from each input."""

_STAGES = 12
_STEPS_PER_STAGE = 8
_EASING = 0.6
_LEAST_GAIN = 0.999
_FIRST_RIDGE = 10.0
_PRIOR_VALUES = 3
"""The first ridge counts for this many values when a column's own is estimated."""
_LEAST_RIDGE = 0.05
_SAMPLE_ROWS = 500
_MOST_WORK = 4e8
_MOST_WEIGHTS = 2e6


class LinearPaths(NamedTuple):
    weights: Matrix
    """[members, stored size] of `linear_network`."""
    stages: int


def affordable(task: Task) -> bool:
    """Every step reads all rows. On larger tables the hidden layers have rows enough anyway."""
    rows, inputs = task.rows, task.inputs
    width = padded(task.network.classes * len(task.held_out))
    cells = len(rows.numbers) * (inputs.dense + 16) + 2 * (rows.codes.size + len(rows.word_inputs))
    return cells * width <= _MOST_WORK and (inputs.dense + inputs.sparse) * width <= _MOST_WEIGHTS


def fit_linear_paths(task: Task, stages: int | None) -> LinearPaths:
    """With that many stages; or else with as many as do best on the held-out rows."""
    descent = _Descent(task)
    if stages:
        for _ in range(stages):
            descent.run_stage()
        return LinearPaths(_for_members(task, descent.weights), stages)
    losses, best = [], descent.weights
    for _ in range(_STAGES):
        descent.run_stage()
        losses.append(descent.held_out_loss())
        if losses[-1] == min(losses):
            best = descent.weights
        if len(losses) > 3 and min(losses[-2:]) > _LEAST_GAIN * min(losses[:-2]):
            break
    return LinearPaths(_for_members(task, best), 1 + int(np.argmin(losses)))


def _for_members(task: Task, weights: Weights) -> Matrix:
    if task.network.floor:
        # One neuron can tell only how the scores rise from class to class.
        places = np.linspace(-1, 1, task.network.classes, dtype=np.float32)
        weights = np.einsum("icf,c->if", weights, places / (places @ places))[:, np.newaxis]
    network = linear_network(task.network)
    paths = zero_weights(network, len(task.held_out))
    for member, path in enumerate(paths):
        (layer,), own = layers_of(network, path), weights[..., member % weights.shape[2]]
        layer.biases[:], layer.weights[:] = own[0], own[1:]
    return paths


class _Descent:
    """Accelerated proximal descent (FISTA), for each distinct set of training rows at once."""

    def __init__(self, task: Task) -> None:
        self._task, held = task, task.split.held
        self._held = held[:1] if (held == held[0]).all() else held
        classes, folds, targets = task.network.classes, len(self._held), task.goal.targets
        widths = [task.network.widths[0], classes * folds]
        self._network = with_layers(linear_network(task.network), task.inputs.dense, widths)
        self._row_weights = np.zeros((len(targets), padded(folds)), np.float32)
        self._row_weights[:, :folds] = (~self._held * task.goal.class_weights[targets]).T
        counts = np.array([np.bincount(targets, own, classes) for own in self._row_weights.T])
        shares = (counts[:folds].T + 0.5) / (counts[:folds] + 0.5).sum(axis=1)
        self.weights: Weights = np.zeros((1 + widths[0], classes, folds), np.float32)
        self.weights[0] = np.log(shares)
        self._previous = self.weights
        # The loss's curvature along each weight at the start, which its steps are divided by.
        squares = _sums_of_squares(task)[:, np.newaxis, np.newaxis]
        self._curvature = (squares * (shares * (1 - shares)) + 1e-3).astype(np.float32)
        self._caution = 2.0
        self._ridge = np.zeros((len(self.weights), 1, folds), np.float32)
        self._ridge[1 + task.inputs.dense :] = _FIRST_RIDGE
        self._last = self.weights, self._gradient(self.weights)
        self._lasso = np.zeros((len(self.weights), 1, 1), np.float32)
        dense = slice(1, 1 + task.inputs.dense)
        self._lasso[dense] = np.abs(self._last[1][dense]).max(initial=0)

    def run_stage(self) -> None:
        self._lasso *= _EASING
        for step in range(_STEPS_PER_STAGE):
            ahead = self.weights + (step + 2) / (step + 5) * (self.weights - self._previous)
            gradient = self._gradient(ahead)
            self._adapt_caution(ahead, gradient)
            curvature = self._curvature * self._caution
            pull = ahead * curvature - gradient
            self._previous = self.weights
            self.weights = (pull - pull.clip(-self._lasso, self._lasso)) / (curvature + self._ridge)
        self._estimate_ridges()

    def held_out_loss(self) -> float:
        task, (folds, rows) = self._task, np.nonzero(self._held)
        every_row = np.arange(len(task.goal.targets), dtype=np.int32)
        stored = self._stored(self.weights)
        nets = net_inputs(self._network, task.inputs.encoder, stored, task.rows, every_row)
        columns = np.arange(task.network.classes)[:, np.newaxis] * len(self._held) + folds
        own, targets = nets[rows, columns].astype(np.float64), task.goal.targets[rows]
        own -= own.max(axis=0)
        losses = np.log(np.exp(own).sum(axis=0)) - own[targets, np.arange(len(rows))]
        return float(np.average(losses, weights=task.goal.class_weights[targets]))

    def _stored(self, weights: Weights) -> Matrix:
        stored, flat = zero_weights(self._network, 1), weights.reshape(len(weights), -1)
        (layer,) = layers_of(self._network, stored[0])
        layer.biases[:], layer.weights[:] = flat[0], flat[1:]
        return stored

    def _gradient(self, weights: Weights) -> Weights:
        task = self._task
        problem = (self._network, task.inputs.encoder, task.rows, task.goal.targets)
        stored = side_by_side_gradient(*problem, self._row_weights, self._stored(weights)[0])
        (layer,) = layers_of(self._network, stored)
        return np.vstack([layer.biases, layer.weights]).reshape(weights.shape)

    def _adapt_caution(self, weights: Weights, gradient: Weights) -> None:
        """Correlated inputs add to each other's curvature. The last move shows by how much."""
        move, change = weights - self._last[0], gradient - self._last[1]
        expected = float((move * move * self._curvature).sum())
        if expected:
            self._caution = max(self._caution, 1.5 * float((move * change).sum()) / expected)
        self._last = weights, gradient

    def _estimate_ridges(self) -> None:
        """MacKay's rule: a column's variance is its squared weights over those that rows decide."""
        inputs = self._task.inputs
        for owner in np.unique(inputs.owners):
            own = 1 + inputs.dense + np.flatnonzero(inputs.owners == owner)
            if inputs.columns[owner].kind == "text":
                # The rule takes inputs for uncorrelated, which a text's terms are far from.
                self._ridge[own] *= _EASING
                continue
            curvature = self._curvature[own]
            decided = (curvature / (curvature + self._ridge[own])).sum(axis=(0, 1))
            squares = np.square(self.weights[own]).sum(axis=(0, 1))
            self._ridge[own] = np.maximum(
                (decided + _PRIOR_VALUES) / (squares + _PRIOR_VALUES / _FIRST_RIDGE), _LEAST_RIDGE
            )


def _sums_of_squares(task: Task) -> NDArray[np.float64]:
    """Over the rows: of the constant that the biases multiply, and then of each input."""
    encoder, rows, count = task.inputs.encoder, task.rows, len(task.goal.targets)
    sample = np.arange(0, count, -(-count // _SAMPLE_ROWS), dtype=np.int32)
    dense = np.square(dense_inputs(encoder, rows, sample)).mean(axis=0) * count
    return np.concatenate([[count], dense, sparse_sums_of_squares(task.inputs, rows)])
