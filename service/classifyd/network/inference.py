"""Running trained weights: net inputs, their loss, and their reading as classes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from classifyd.network.architecture import CHUNK_ROWS, Network, scratch_size
from classifyd.network.compiling import (
    DoubleMatrix,
    Doubles,
    Floats,
    Indices,
    Matrix,
    Offsets,
    inlined,
    kernel,
    view,
)
from classifyd.network.inputs import Encoder, Rows, expand
from classifyd.network.matrices import matrix
from classifyd.network.outputs import (
    Goal,
    error_signals,
    learned_spread,
    read_class,
    read_probabilities,
)
from classifyd.network.propagation import Chunk, forward, level
from classifyd.network.vectors import LANES, clip, if_equal, load, store

_LARGEST_NET = 1e30
_UNWEIGHTED = np.empty(0)


class Prediction(NamedTuple):
    indices: Offsets
    """[rows]: the predicted class."""
    confidences: Doubles
    """[rows]: its probability."""
    probabilities: DoubleMatrix
    """[rows, classes]"""
    activations: DoubleMatrix
    """[rows, output neurons]"""


def net_inputs(
    network: Network, encoder: Encoder, members: Matrix, rows: Rows, chosen: Indices
) -> Matrix:
    """[chosen, padded outputs]: the output neurons' net inputs, averaged over the members."""
    nets = np.zeros((len(chosen), network.strides[-1]), np.float32)
    spare = encoder.scaling.shape[1] + LANES
    scratch = np.empty(scratch_size(network, len(chosen)) + spare, np.float32)
    _add_net_inputs(network, encoder, members, rows, chosen, nets, scratch)
    return nets


def judged_net_inputs(
    network: Network, encoder: Encoder, members: Matrix, rows: Rows, judges: NDArray[np.bool_]
) -> tuple[Indices, Matrix]:
    """The rows that `judges`, of [members, rows], gives to any member; and their net inputs."""
    counts = judges.sum(axis=0)
    judged = np.flatnonzero(counts).astype(np.int32)
    sums = np.zeros((len(judged), network.strides[-1]), np.float32)
    for member, own in zip(members, judges[:, judged], strict=True):
        sums[own] += net_inputs(network, encoder, member[np.newaxis], rows, judged[own])
    sums /= counts[judged, np.newaxis]
    return judged, sums


def decode(
    network: Network, nets: Matrix, temperature: float, class_weights: Doubles = _UNWEIGHTED
) -> Prediction:
    """Weighted classes move the labels. Any weights given are divided out of the probabilities."""
    count, stride = nets.shape
    outputs = 1 if network.floor else network.classes
    prediction = Prediction(
        np.empty(count, np.int64),
        np.empty(count),
        np.empty((count, network.classes)),
        np.empty((count, outputs)),
    )
    _decode(network, nets, temperature, class_weights, *prediction, np.empty(stride, np.float32))
    return prediction


def assess(
    network: Network, goal: Goal, weights: Floats, chosen: Indices, nets: Matrix, factors: Doubles
) -> Doubles:
    """Sums over the rows, whose net inputs it overwrites: the right labels, the loss, and then a
    Brier score for each of the factors on the network's own temperature.
    """
    sums, spare = np.zeros(2 + len(factors)), np.empty(nets.shape[1], np.float32)
    _assess(network, goal, weights, chosen, nets, factors, sums, np.empty(network.classes), spare)
    return sums


@view
def _aligned(scratch: Floats) -> Floats:
    return scratch[(-np.int64(scratch.ctypes.data) >> 2) % LANES :]


@kernel
def _add_net_inputs(
    network: Network,
    encoder: Encoder,
    members: Matrix,
    rows: Rows,
    chosen: Indices,
    out: Matrix,
    scratch: Floats,
) -> None:
    activations = _aligned(scratch)
    for start in range(0, len(chosen), CHUNK_ROWS):
        chunk = Chunk(chosen[start : start + CHUNK_ROWS], activations, 0.0, 0.0, 0)
        count = len(chunk.chosen)
        spare = activations[count * network.level_starts[-1] :]
        if network.dense:
            expand(encoder, rows, chunk.chosen, level(network, activations, 0, count), spare)
        sums = matrix(out, start * out.shape[1], count, out.shape[1])
        nets = level(network, activations, len(network.widths) - 1, count)
        for member in range(len(members)):
            forward(network, encoder, rows, members[member], chunk)
            for at in range(0, nets.size, LANES):
                # Finite weights can still overflow, and an answer must never be NaN.
                net = clip(load(nets, at), -_LARGEST_NET, _LARGEST_NET)
                store(sums, at, load(sums, at) + if_equal(net, net, net, 0.0) * (1 / len(members)))


@inlined
def _divide_out(class_weights: Doubles, probabilities: Doubles) -> None:
    total = 0.0
    for index, weight in enumerate(class_weights):
        probabilities[index] /= weight
        total += probabilities[index]
    for index in range(len(probabilities)):
        probabilities[index] /= total


@kernel
def _decode(
    network: Network,
    nets: Matrix,
    temperature: float,
    class_weights: Doubles,
    indices: Offsets,
    confidences: Doubles,
    probabilities: DoubleMatrix,
    activations: DoubleMatrix,
    spare: Floats,
) -> None:
    weighted = False
    for weight in class_weights:
        weighted |= weight != 1
    for row in range(len(nets)):
        indices[row] = read_class(network, nets[row], activations[row], spare)
        read_probabilities(network, nets[row], temperature, probabilities[row], spare)
        if weighted:
            _divide_out(class_weights, probabilities[row])
        confidences[row] = probabilities[row, indices[row]]


@kernel
def _assess(
    network: Network,
    goal: Goal,
    weights: Floats,
    chosen: Indices,
    nets: Matrix,
    factors: Doubles,
    sums: Doubles,
    values: Doubles,
    spare: Floats,
) -> None:
    temperature = learned_spread(network, weights) if network.floor else 1.0
    for position, row in enumerate(chosen):
        target = goal.targets[row]
        sums[0] += read_class(network, nets[position], values, spare) == target
        for index, factor in enumerate(factors):
            read_probabilities(network, nets[position], temperature * factor, values, spare)
            brier_score = 1 - 2 * values[target]
            for probability in values:
                brier_score += probability * probability
            sums[2 + index] += goal.class_weights[target] * brier_score
    sums[1] = error_signals(network, goal, weights, chosen, nets, 1.0)[0]
