"""The neurons' functions. Each slope is written in terms of the activation, not the net input."""

from classifyd.network.architecture import Activation, Network
from classifyd.network.compiling import Matrix, compiled, inlined
from classifyd.network.vectors import LANES, Vector, exp, if_greater, load, noise, store

LEAK = 0.01


@inlined
def logistic(x: Vector) -> Vector:
    return 1.0 / (1.0 + exp(0.0 - x))


@inlined
def sigmoid(network: Network, net: Vector) -> Vector:
    return network.low + (network.high - network.low) * logistic(network.steepness * net)


@inlined
def sigmoid_slope(network: Network, value: Vector) -> Vector:
    scale = network.steepness / (network.high - network.low)
    return scale * (value - network.low) * (network.high - value)


@inlined
def _function(network: Network, net: Vector) -> Vector:
    kind = network.activation
    if kind == Activation.RELU:
        return if_greater(0.0, net, 0.0, net)
    if kind == Activation.SIGMOID:
        return sigmoid(network, net)
    if kind == Activation.TANH:
        return 2.0 * logistic(2.0 * net) - 1.0
    if kind == Activation.LEAKY_RELU:
        return if_greater(net, 0.0, net, LEAK * net)
    if kind == Activation.ELU:
        return if_greater(net, 0.0, net, exp(net) - 1.0)
    return net


@inlined
def _times_slope(network: Network, signal: Vector, value: Vector) -> Vector:
    kind = network.activation
    if kind == Activation.RELU:
        return if_greater(value, 0.0, signal, 0.0)
    if kind == Activation.SIGMOID:
        return signal * sigmoid_slope(network, value)
    if kind == Activation.TANH:
        return signal * (1.0 - value * value)
    if kind == Activation.LEAKY_RELU:
        return if_greater(value, 0.0, signal, LEAK * signal)
    if kind == Activation.ELU:
        return if_greater(value, 0.0, signal, signal * (value + 1.0))
    return signal


@inlined
def _drop(value: Vector, dropout: float, key: int) -> Vector:
    """The same key drops the same neurons, so the backward pass needs no stored mask."""
    if dropout == 0:
        return value
    return if_greater(dropout, noise(key), 0.0, value * (1 / (1 - dropout)))


@compiled
def activate(network: Network, nets: Matrix, dropout: float, key: int) -> None:
    """Overwrites hidden neurons' net inputs with their activations."""
    for at in range(0, nets.size, LANES):
        store(nets, at, _drop(_function(network, load(nets, at)), dropout, key + at))


@compiled
def pass_back(network: Network, signals: Matrix, values: Matrix, dropout: float, key: int) -> None:
    """Overwrites the gradient at the activations `values` with that at the net inputs."""
    for at in range(0, signals.size, LANES):
        signal = _drop(load(signals, at), dropout, key + at)
        store(signals, at, _times_slope(network, signal, load(values, at) * (1 - dropout)))
