"""The shape of a network, and where its weights lie in one flat array."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from classifyd.network.compiling import Floats, Matrix, Offsets
from classifyd.network.vectors import LANES, aligned_zeros, padded

CHUNK_ROWS = 256
"""Rows that pass through the layers together. It bounds scratch memory, whatever the batch."""


class Activation(IntEnum):
    SIGMOID = 0
    TANH = 1
    LINEAR = 2
    RELU = 3
    LEAKY_RELU = 4
    ELU = 5


class Network(NamedTuple):
    """Everything about a network but its weights.

    Level 0 is the inputs, and layer l leads from level l to level l + 1. The first `dense` inputs
    are computed for every row; of the rest, a row names the few that are not zero.

    A layer is stored as a row of biases and then a row for each input, with both dimensions
    padded by zeros. After the last layer comes the logarithm of the ordinal spread, times C.
    """

    widths: Offsets
    strides: Offsets
    """For each level: the padded length of a row of activations."""
    level_starts: Offsets
    """For each level, and one more: the sum of the strides before it."""
    layer_starts: Offsets
    """For each layer, and for the spread: its place among the weights."""
    dense: int
    classes: int
    floor: bool
    squared_error: bool
    activation: int
    steepness: float
    low: float
    high: float
    bias_input: float


def design(
    dense: int,
    sparse: int,
    hidden_layers: Sequence[int],
    classes: int,
    *,
    encoding: str,
    loss: str,
    activation: str,
    steepness: float,
    sigmoid_range: Sequence[float],
    bias_input: int,
) -> Network:
    widths = [dense + sparse, *hidden_layers, 1 if encoding == "floor" else classes]
    return Network(
        **_layout(dense, widths),
        classes=classes,
        floor=encoding == "floor",
        squared_error=loss == "squared_error",
        activation=Activation[activation.upper()].value,
        steepness=float(steepness),
        low=float(sigmoid_range[0]),
        high=float(sigmoid_range[1]),
        bias_input=float(bias_input),
    )


def with_layers(network: Network, dense: int, widths: Sequence[int]) -> Network:
    """A network of the same kind, with other widths."""
    return network._replace(**_layout(dense, widths))


def linear_network(network: Network) -> Network:
    """One layer from the same inputs to the same outputs. It always has biases."""
    straight = with_layers(network, network.dense, network.widths[[0, -1]].tolist())
    return straight._replace(bias_input=1.0)


def _layout(dense: int, widths: Sequence[int]) -> dict[str, Any]:
    strides = [padded(width) for width in (dense, *widths[1:])]
    sizes = [
        (1 + padded(width)) * stride for width, stride in zip(widths, strides[1:], strict=False)
    ]
    return {
        "widths": np.array(widths, np.int64),
        "strides": np.array(strides, np.int64),
        "level_starts": np.cumsum([0, *strides], dtype=np.int64),
        "layer_starts": np.cumsum([0, *sizes], dtype=np.int64),
        "dense": dense,
    }


class Layer(NamedTuple):
    weights: Matrix
    """[inputs, neurons]"""
    biases: Floats


def stored_size(network: Network) -> int:
    return int(network.layer_starts[-1]) + LANES


def zero_weights(network: Network, members: int) -> Matrix:
    return aligned_zeros(members, stored_size(network))


def layers_of(network: Network, weights: Floats) -> list[Layer]:
    """Writable views of one member's weights, without the padding."""
    layers = []
    for layer, stored in enumerate(np.split(weights, network.layer_starts[1:])[:-1]):
        inputs, neurons = network.widths[layer : layer + 2]
        rows = stored.reshape(-1, network.strides[layer + 1])[:, :neurons]
        layers.append(Layer(rows[1 : 1 + inputs], rows[0]))
    return layers


def scratch_size(network: Network, rows: int) -> int:
    """Floats that the activations of up to `rows` rows need, with room to align them."""
    return min(rows, CHUNK_ROWS) * int(network.level_starts[-1]) + LANES
