"""Weighing the hidden layers against the linear path, and correcting each class's bias."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from classifyd.model.classifier import Classifier
from classifyd.network.architecture import (
    Network,
    layers_of,
    with_layers,
    zero_weights,
)
from classifyd.network.compiling import Doubles, Indices, Matrix
from classifyd.network.inference import assess
from classifyd.network.outputs import Goal

_EVENNESS = 1.0
_BIAS_PENALTY = 5.0
"""Priors, in units of one row's loss: that the two shares are equal, and that a bias is zero."""
_LEAST_LINEAR_SHARE = 0.02
_MOST_STEPS = 60


class Blend(NamedTuple):
    """The net inputs become `hidden * the member's + linear * its path's + biases`."""

    hidden: float
    linear: float
    biases: Doubles

    def applied_to(self, classifier: Classifier) -> Classifier:
        """The blend goes into the weights that lead to the outputs, and leaves no other trace."""
        network = classifier.network
        weights = zero_weights(network, len(classifier.weights))
        weights[:] = classifier.weights
        for member in weights:
            output = layers_of(network, member)[-1]
            output.weights[:] *= self.hidden
            output.biases[:] = output.biases * self.hidden + self.biases * network.bias_input
        linear = classifier.linear if self.linear else None
        if linear is not None:
            linear = linear * np.float32(self.linear)
        return replace(classifier, weights=weights, linear=linear)


def fit_blend(
    network: Network,
    hidden: Matrix,
    linear: Matrix | None,
    targets: Indices,
    class_weights: Doubles,
    spread: float,
    draws: int,
) -> Blend:
    """The least log loss for these held-out net inputs. Only `floor` has a use for `spread`.

    A class's share rises and falls with a group or a stretch of time, so the evidence for a bias
    is in the number of independent `draws`, not of rows.
    """
    bias_penalty = _BIAS_PENALTY * len(targets) / draws
    parts = np.array([hidden] if linear is None else [hidden, linear])
    count, outputs = len(parts), network.widths[-1]
    doubt = 1 / (len(targets) + 2)  # As in fit_temperature.
    goal = Goal(targets, class_weights, doubt / (network.classes - 1), 1 - doubt)
    bare = with_layers(network, 0, [0, outputs])
    (only_spread,) = zero_weights(bare, 1)
    only_spread[bare.layer_starts[-1]] = np.log(spread * network.classes)
    every_row = np.arange(len(targets), dtype=np.int32)

    def objective(point: Doubles) -> tuple[float, Doubles]:
        # A share is the square of what is searched for, so that it cannot turn negative.
        roots, biases = point[:count], point[count:] * network.bias_input**2
        nets = np.einsum("p,pro->ro", np.square(roots, dtype=np.float32), parts)
        nets[:, :outputs] += biases.astype(np.float32)
        loss = assess(bare, goal, only_spread, every_row, nets, np.empty(0))[1]
        uneven = roots**2 - np.mean(roots**2)
        loss += _EVENNESS * uneven @ uneven + bias_penalty * biases @ biases
        by_shares = np.einsum("pro,ro->pr", parts, nets).sum(axis=1) + 2 * _EVENNESS * uneven
        by_biases = nets.sum(axis=0)[:outputs] * network.bias_input**2 + 2 * bias_penalty * biases
        return loss / len(targets), np.append(2 * roots * by_shares, by_biases) / len(targets)

    point = _minimize(objective, np.append(np.full(count, count**-0.5), np.zeros(outputs)))
    shares = np.append(point[:count] ** 2, 0)
    if 0 < shares[1] < _LEAST_LINEAR_SHARE * shares[0]:
        return fit_blend(network, hidden, None, targets, class_weights, spread, draws)
    return Blend(float(shares[0]), float(shares[1]), point[count:])


def _minimize(objective: Callable[[Doubles], tuple[float, Doubles]], point: Doubles) -> Doubles:
    """BFGS, halving each step until it gains. The objective gives its value and its gradient."""
    (value, gradient), inverse = objective(point), np.eye(len(point))
    for _ in range(_MOST_STEPS):
        step = -inverse @ gradient
        while (trial := objective(point + step))[0] > value and step @ gradient < -1e-9:
            step /= 2
        if not trial[0] < value:
            break
        change = trial[1] - gradient
        if (curve := step @ change) > 0:
            towards = inverse @ change / curve
            inverse += np.outer(step, step * (1 + change @ towards) / curve - towards)
            inverse -= np.outer(towards, step)
        point, (value, gradient) = point + step, trial
        if gradient @ inverse @ gradient < 1e-6 * value:
            break
    return point
