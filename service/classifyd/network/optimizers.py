"""From a gradient to a change of the weights: Adam, or descent with momentum."""

import math
from typing import NamedTuple

from classifyd.network.compiling import Floats, Matrix, compiled, inlined
from classifyd.network.matrices import add_product, matrix
from classifyd.network.vectors import (
    LANES,
    Vector,
    absolute,
    aligned_zeros,
    clip,
    if_greater,
    lane_sum,
    load,
    splat,
    sqrt,
    store,
)

EPSILON = 1e-8
SMALLEST_GAIN = 1e-3
_GAIN_MOMENTUM = 0.9
"""A gain moves all of an input's weights at once, so its steps must be steadier than theirs."""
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
    """Under Adam, its first beta."""
    beta2: float
    retention: float
    """What weight decay leaves of each weight."""
    blend: float
    """How far the average moves towards the new weights."""
    proportional: bool
    """Larger weights take larger steps, which favours neurons that read few inputs."""


def zero_parameters(size: int, *, adam: bool, averaged: bool) -> Parameters:
    return Parameters(*map(aligned_zeros, (size, size, size, size * adam, size * averaged)))


@inlined
def varied(
    update: Update, rate: float, retention: float, blend: float, proportional: bool
) -> Update:
    return Update(update.adam, rate, update.momentum, update.beta2, retention, blend, proportional)


@inlined
def _flushed(value: Vector) -> Vector:
    return if_greater(_NEGLIGIBLE, absolute(value), 0.0, value)


@compiled
def apply_gradient(parameters: Parameters, update: Update, start: int, stop: int) -> None:
    """Changes the weights from `start` to `stop`, and clears their gradient."""
    weights, gradient, velocity, variance, average = parameters
    for at in range(start, stop, LANES):
        weight, slope = load(weights, at), load(gradient, at)
        store(gradient, at, splat(0.0))
        if update.adam:
            square = update.beta2 * load(variance, at) + (1 - update.beta2) * slope * slope
            store(variance, at, square + _NEGLIGIBLE)
            if update.momentum:
                slope = update.momentum * load(velocity, at) + (1 - update.momentum) * slope
                store(velocity, at, _flushed(slope))
            change = -update.rate * slope / (sqrt(square) + EPSILON)
        else:
            change = update.momentum * load(velocity, at) - update.rate * slope
            store(velocity, at, _flushed(change))
        if update.proportional:
            change = change * clip(0.25 + 10.0 * absolute(weight), 0.0, 3.0)
        weight = _flushed(update.retention * weight + change)
        store(weights, at, weight)
        if len(average):
            store(average, at, weight + (1 - update.blend) * (load(average, at) - weight))


@compiled
def apply_with_gains(
    parameters: Parameters, update: Update, gains: Matrix, gain_rate: float, stride: int
) -> None:
    """An Adam step on the first layer's weights from each input, and on a gain for that input.

    The stored weights are the gain times the weights that Adam works on. So a gain needs no
    error signal at the inputs, and nothing outside the optimiser knows that it exists.
    """
    for index in range(len(gains)):
        start, stop = (1 + index) * stride, (2 + index) * stride
        products = splat(0.0)
        for at in range(start, stop, LANES):
            products = products + load(parameters.weights, at) * load(parameters.gradient, at)
        old, velocity, variance = gains[index, 0], gains[index, 1], gains[index, 2]
        slope = lane_sum(products) / old
        moving = _GAIN_MOMENTUM * velocity + (1 - _GAIN_MOMENTUM) * slope + _NEGLIGIBLE
        square = update.beta2 * variance + (1 - update.beta2) * slope * slope + _NEGLIGIBLE
        change = update.rate * gain_rate * moving / (math.sqrt(square) + EPSILON)
        gain = max(old * update.retention - change, SMALLEST_GAIN)
        gains[index, 0], gains[index, 1], gains[index, 2] = gain, moving, square
        retention = update.retention * gain / old
        own = varied(update, update.rate * gain, retention, update.blend, update.proportional)
        apply_gradient(parameters, own, start, stop)


@compiled
def apply_whitened(
    parameters: Parameters, update: Update, whitener: Matrix, whitened: Parameters, stride: int
) -> None:
    """A step for the weights that the first inputs would have if they were decorrelated.

    Such inputs are linear in the real ones, so the step is added to the real ones' weights. It
    finds small differences between correlated columns, which plain steps are slow to. The
    gradient stays as it is; `whitener` is symmetric.
    """
    count = len(whitener)
    gradient = matrix(parameters.gradient, stride, count, stride)
    add_product(matrix(whitened.gradient, 0, count, stride), whitener, gradient)
    # With nothing retained, the weights after the step are the step.
    apply_gradient(whitened, varied(update, update.rate, 0.0, 1.0, False), 0, count * stride)
    step = matrix(whitened.weights, 0, count, stride)
    add_product(matrix(parameters.weights, stride, count, stride), whitener, step)
