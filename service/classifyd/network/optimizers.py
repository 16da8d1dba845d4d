"""From a gradient to a change of the weights: Adam, or descent with momentum."""

import math
from typing import NamedTuple

from classifyd.network.compiling import Floats, Matrix, compiled, inlined
from classifyd.network.vectors import (
    LANES,
    absolute,
    if_greater,
    lane_sum,
    load,
    splat,
    sqrt,
    store,
)

BETA1 = 0.9
EPSILON = 1e-8
SMALLEST_GAIN = 1e-3
_NEGLIGIBLE = 1e-30
"""Decaying averages stop here. Some CPUs are many times slower on denormal floats."""


class Parameters(NamedTuple):
    """The weights, and beside each what the optimiser knows of it. Unused arrays are empty."""

    weights: Floats
    gradient: Floats
    velocity: Floats
    variance: Floats
    average: Floats


class Update(NamedTuple):
    """The coefficients of one step."""

    adam: bool
    rate: float
    """Under Adam, with the correction for its averages' start at zero."""
    momentum: float
    beta2: float
    retention: float
    """What weight decay leaves of each weight."""
    blend: float
    """How far the average moves towards the new weights."""


@inlined
def varied(update: Update, rate: float, retention: float, blend: float) -> Update:
    return Update(update.adam, rate, update.momentum, update.beta2, retention, blend)


@compiled
def apply_gradient(parameters: Parameters, update: Update, start: int, stop: int) -> None:
    """Changes the weights from `start` to `stop`, and clears their gradient."""
    weights, gradient, velocity, variance, average = parameters
    for at in range(start, stop, LANES):
        slope = load(gradient, at)
        store(gradient, at, splat(0.0))
        if update.adam:
            moving = BETA1 * load(velocity, at) + (1 - BETA1) * slope
            square = update.beta2 * load(variance, at) + (1 - update.beta2) * slope * slope
            store(variance, at, square + _NEGLIGIBLE)
            change = -update.rate * moving / (sqrt(square) + EPSILON)
        else:
            change = moving = update.momentum * load(velocity, at) - update.rate * slope
        store(velocity, at, if_greater(_NEGLIGIBLE, absolute(moving), 0.0, moving))
        weight = update.retention * load(weights, at) + change
        weight = if_greater(_NEGLIGIBLE, absolute(weight), 0.0, weight)
        store(weights, at, weight)
        if len(average):
            store(average, at, weight + (1 - update.blend) * (load(average, at) - weight))


@inlined
def gain_slope(parameters: Parameters, start: int, stop: int) -> float:
    """The loss's derivative by the logarithm of a factor on the weights from `start` to `stop`."""
    total = splat(0.0)
    for at in range(start, stop, LANES):
        total = total + load(parameters.weights, at) * load(parameters.gradient, at)
    return float(lane_sum(total))


@inlined
def learn_gain(gains: Matrix, index: int, slope: float, update: Update, rate: float) -> float:
    """One Adam step on an input's gain. Returns the factor by which the gain changed.

    The stored weights are the gain times the weights that Adam works on. So the gain needs no
    error signal at the inputs, and nothing outside the optimiser knows that it exists.
    """
    gain, velocity, variance = gains[index, 0], gains[index, 1], gains[index, 2]
    slope /= gain
    moving = BETA1 * velocity + (1 - BETA1) * slope + _NEGLIGIBLE
    square = update.beta2 * variance + (1 - update.beta2) * slope * slope + _NEGLIGIBLE
    change = update.rate * rate * moving / (math.sqrt(square) + EPSILON)
    gains[index, 0] = max(gain * update.retention - change, SMALLEST_GAIN)
    gains[index, 1], gains[index, 2] = moving, square
    return float(gains[index, 0] / gain)
