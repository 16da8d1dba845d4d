"""Making probabilities honest: one temperature, fitted to rows with known classes."""

import math
from collections.abc import Callable

import numpy as np

from classifyd.model.metrics import losses_of
from classifyd.network.architecture import Network
from classifyd.network.compiling import Doubles, Indices, Matrix
from classifyd.network.inference import decode

_MOST_CELLS = 200_000
_TEMPERATURES = (1e-3, 1e3)


def most_rows(network: Network) -> int:
    """More would only take longer."""
    return max(_MOST_CELLS // network.classes, 2_000)


def fit_temperature(network: Network, nets: Matrix, targets: Indices, weights: Doubles) -> float:
    """The temperature, or under floor the spread, with the least log loss."""
    rows, row_weights = np.arange(len(nets)), weights[targets] / weights[targets].sum()
    # By Laplace's rule, n rows without a mistake still leave this chance of one. Without it
    # the best temperature for such rows would be zero.
    doubt = 1 / (len(nets) + 2)

    def loss(log_temperature: float) -> float:
        probabilities = decode(network, nets, math.exp(log_temperature)).probabilities
        right = probabilities[rows, targets]
        probabilities[rows, targets] = 0
        wrong = probabilities.sum(axis=1)
        return float(row_weights @ ((1 - doubt) * losses_of(right) + doubt * losses_of(wrong)))

    return math.exp(_minimum(loss, *map(math.log, _TEMPERATURES)))


def _minimum(function: Callable[[float], float], low: float, high: float) -> float:
    """A coarse scan, since the ends are flat, and then ever smaller steps from its best point."""
    points, step = np.linspace(low, high, 9, retstep=True)
    least, best = min((function(point), float(point)) for point in points)
    while step > 0.02:
        step /= 2
        nearby = (float(best - step), float(best + step))
        least, best = min((least, best), *((function(point), point) for point in nearby))
    return best
