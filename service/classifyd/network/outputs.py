"""The output neurons: their targets, losses and error signals, and how they are read."""

import math
from typing import NamedTuple

from classifyd.network.activations import logistic, sigmoid, sigmoid_slope
from classifyd.network.architecture import Network
from classifyd.network.compiling import (
    Doubles,
    Floats,
    Indices,
    Matrix,
    compiled,
    inlined,
    kernel,
)
from classifyd.network.vectors import (
    LANES,
    Vector,
    exp,
    if_equal,
    if_greater,
    lane_max,
    lane_numbers,
    lane_sum,
    load,
    splat,
    store,
)


class Goal(NamedTuple):
    """What the output neurons should say."""

    targets: Indices
    """[rows]: the class of each."""
    class_weights: Doubles
    low_target: float
    high_target: float
    """The target at the row's own class. The others get `low_target`."""


@inlined
def _unpadded(values: Vector, at: int, count: int, padding: float) -> Vector:
    return if_greater(count, lane_numbers(at), values, padding)


@inlined
def _argmax_targets(goal: Goal, at: int, target: int) -> Vector:
    return if_equal(lane_numbers(at), target, goal.high_target, goal.low_target)


@inlined
def _largest(nets: Floats, count: int) -> float:
    largest = splat(-math.inf)
    for at in range(0, len(nets), LANES):
        net = _unpadded(load(nets, at), at, count, -math.inf)
        largest = if_greater(net, largest, net, largest)
    return float(lane_max(largest))


@inlined
def _first_largest(values: Floats, count: int) -> int:
    """Without a branch for each value, most of which the processor would guess wrongly."""
    largest, minus_first = _largest(values, count), splat(1.0 - count)
    for at in range(0, len(values), LANES):
        minus_place = if_equal(load(values, at), largest, 0.0 - lane_numbers(at), -math.inf)
        minus_first = if_greater(minus_place, minus_first, minus_place, minus_first)
    return int(-lane_max(minus_first))


@inlined
def _exponentials(nets: Floats, count: int, largest: float, scale: float, out: Floats) -> float:
    """Writes the numerators of softmax(nets * scale), and returns their sum."""
    total = splat(0.0)
    for at in range(0, len(nets), LANES):
        power = _unpadded(exp((load(nets, at) - largest) * scale), at, count, 0.0)
        store(out, at, power)
        total = total + power
    return float(lane_sum(total))


@inlined
def _softmax_error(network: Network, goal: Goal, nets: Floats, target: int, share: float) -> float:
    classes = network.classes
    largest = _largest(nets, classes)
    expected = splat(0.0)
    for at in range(0, len(nets), LANES):
        term = _argmax_targets(goal, at, target) * (load(nets, at) - largest)
        expected = expected + _unpadded(term, at, classes, 0.0)
    total = _exponentials(nets, classes, largest, 1.0, nets)
    for at in range(0, len(nets), LANES):
        error = load(nets, at) * (1 / total) - _argmax_targets(goal, at, target)
        store(nets, at, _unpadded(error * share, at, classes, 0.0))
    return float(math.log(total) - lane_sum(expected))


@inlined
def _squared_error(network: Network, goal: Goal, nets: Floats, target: int, share: float) -> float:
    outputs = network.widths[-1]
    middle = splat((target + 0.5) / network.classes)
    squares = splat(0.0)
    for at in range(0, len(nets), LANES):
        fraction = middle if network.floor else _argmax_targets(goal, at, target)
        value = sigmoid(network, load(nets, at))
        desired = network.low + (network.high - network.low) * fraction
        error = _unpadded(value - desired, at, outputs, 0.0)
        squares = squares + error * error
        store(nets, at, error * sigmoid_slope(network, value) * share)
    return float(lane_sum(squares) / 2)


@inlined
def _logistic(x: float) -> float:
    return 1 / (1 + math.exp(-x))


@inlined
def _softplus(x: float) -> float:
    return max(x, 0.0) + math.log1p(math.exp(-abs(x)))


@inlined
def _edge(network: Network, index: int, net: float, spread: float) -> float:
    """The log-odds that the class is below `index`, for 0 < index < C."""
    return (math.log(index / (network.classes - index)) - network.steepness * net) / spread


@compiled
def _ordinal_error(network: Network, net: float, target: int, spread: float) -> tuple[float, ...]:
    """The loss, and its derivatives by the net input and by the logarithm of the spread.

    The likelihood sigmoid(upper) - sigmoid(lower) is taken as the equal product
    sigmoid(upper) * sigmoid(-lower) * (1 - exp(lower - upper)), which cannot cancel to zero.
    """
    loss = by_shift = by_log_spread = upper = lower = 0.0
    if target < network.classes - 1:
        upper = _edge(network, target + 1, net, spread)
        loss += _softplus(-upper)
        by_shift += _logistic(-upper)
        by_log_spread += upper * _logistic(-upper)
    if target > 0:
        lower = _edge(network, target, net, spread)
        loss += _softplus(lower)
        by_shift -= _logistic(lower)
        by_log_spread -= lower * _logistic(lower)
    if 0 < target < network.classes - 1:
        loss -= math.log(-math.expm1(lower - upper))
        by_log_spread += (upper - lower) / math.expm1(upper - lower)
    return loss, by_shift * network.steepness / spread, by_log_spread


@inlined
def _smoothed_ordinal_error(
    network: Network, goal: Goal, net: float, target: int, spread: float
) -> tuple[float, ...]:
    """Only two classes are smoothed. With more, it would pull every row towards the middle."""
    own = _ordinal_error(network, net, target, spread)
    if network.classes > 2 or goal.low_target == 0:
        return own
    other = _ordinal_error(network, net, 1 - target, spread)
    return (
        goal.high_target * own[0] + goal.low_target * other[0],
        goal.high_target * own[1] + goal.low_target * other[1],
        goal.high_target * own[2] + goal.low_target * other[2],
    )


@inlined
def learned_spread(network: Network, weights: Floats) -> float:
    return math.exp(weights[network.layer_starts[-1]]) / network.classes


@inlined
def error_signals(
    network: Network, goal: Goal, weights: Floats, chosen: Indices, nets: Matrix, scale: float
) -> tuple[float, float]:
    """Overwrites net inputs with `scale` times the loss's derivatives by them.

    Returns the summed loss, and `scale` times its derivative by the stored spread.
    """
    total = by_spread = 0.0
    ordinal = network.floor and not network.squared_error
    spread = learned_spread(network, weights) if ordinal else 1.0
    for position, row in enumerate(chosen):
        target = goal.targets[row]
        weight = goal.class_weights[target]
        if network.squared_error:
            loss = _squared_error(network, goal, nets[position], target, weight * scale)
        elif ordinal:
            net = nets[position, 0]
            loss, by_net, by_log_spread = _smoothed_ordinal_error(
                network, goal, net, target, spread
            )
            nets[position, 0] = by_net * weight * scale
            by_spread += by_log_spread * weight * scale
        else:
            loss = _softmax_error(network, goal, nets[position], target, weight * scale)
        total += loss * weight
    return total, by_spread


@kernel
def floor_class(fraction: float, classes: int) -> int:
    """An interval includes its lower edge; the last includes both. Dividing by 1 / C would not."""
    return max(min(int(fraction * classes), classes - 1), 0)


@inlined
def _write_softmax(nets: Floats, temperature: float, out: Doubles, spare: Floats) -> None:
    total = _exponentials(nets, len(out), _largest(nets, len(out)), 1 / temperature, spare)
    for index in range(len(out)):
        out[index] = spare[index] * (1 / total)


@inlined
def read_class(network: Network, nets: Floats, activations: Doubles, spare: Floats) -> int:
    """Writes one row's activations, and decodes them. `spare` is as long as `nets`."""
    low, span = network.low, network.high - network.low
    if network.floor:
        fraction = _logistic(network.steepness * nets[0])
        activations[0] = low + span * fraction
        return floor_class(fraction, network.classes)
    if network.squared_error:
        for at in range(0, len(nets), LANES):
            store(spare, at, logistic(network.steepness * load(nets, at)))
        for index in range(network.classes):
            activations[index] = low + span * spare[index]
    else:
        _write_softmax(nets, 1.0, activations, spare)
    return _first_largest(spare, network.classes)  # The activations rise with it.


@inlined
def read_probabilities(
    network: Network, nets: Floats, temperature: float, out: Doubles, spare: Floats
) -> None:
    """Writes one row's probabilities. Under floor, the temperature is the ordinal spread."""
    if not network.floor:
        _write_softmax(nets, temperature, out, spare)
        return
    below = 0.0
    for index in range(1, network.classes):
        up_to = _logistic(_edge(network, index, nets[0], temperature))
        out[index - 1] = up_to - below
        below = up_to
    out[-1] = 1 - below
