"""The gradient of several softmax networks with no hidden layer, all in one pass over the rows.

They lie side by side as one layer: neuron `c * count + m` is class c of the m-th of `count`. Two
classes of eight networks thus cost no more than those of one, which padding would widen as much.
"""

import math

import numpy as np

from classifyd.network.architecture import CHUNK_ROWS, Network, scratch_size
from classifyd.network.compiling import Floats, Indices, Matrix, inlined, kernel
from classifyd.network.inputs import Encoder, Rows, expand
from classifyd.network.propagation import Chunk, backward, forward, level
from classifyd.network.vectors import LANES, aligned_zeros, exp, if_greater, load, splat, store


def side_by_side_gradient(
    network: Network,
    encoder: Encoder,
    rows: Rows,
    targets: Indices,
    row_weights: Matrix,
    weights: Floats,
) -> Floats:
    """Of the summed cross-entropies. `row_weights` is [rows, padded count], padded by 0."""
    gradient = aligned_zeros(len(weights))
    activations = aligned_zeros(scratch_size(network, len(targets)))
    spare = aligned_zeros(max(rows.numbers.shape[1], 2 * LANES * network.widths[1]) + LANES)
    every_row = np.arange(len(targets), dtype=np.int32)
    problem = (network, encoder, rows, targets, row_weights)
    _add_gradient(*problem, every_row, weights, gradient, activations, spare)
    return gradient


@inlined
def _error_signals(
    network: Network, nets: Floats, target: int, row_weights: Floats, spare: Floats
) -> None:
    """Overwrites one row's net inputs. Each lane works on another network."""
    classes = network.classes
    count, powers = network.widths[1] // classes, spare[len(nets) + LANES :]
    # A vector with idle lanes spills zeros over the next class, which is therefore written later.
    for first in range(len(row_weights) - LANES, -1, -LANES):
        largest, total = splat(-math.inf), splat(0.0)
        for index in range(classes):
            net = load(nets, index * count + first)
            largest = if_greater(net, largest, net, largest)
        for index in range(classes):
            power = exp(load(nets, index * count + first) - largest)
            store(powers, index * LANES, power)
            total = total + power
        weight = load(row_weights, first)
        scale = weight / total
        for index in range(classes):
            signal = load(powers, index * LANES) * scale - weight * (index == target)
            store(spare, index * count + first, signal)
    for at in range(0, len(nets), LANES):
        store(nets, at, load(spare, at))


@kernel
def _add_gradient(
    network: Network,
    encoder: Encoder,
    rows: Rows,
    targets: Indices,
    row_weights: Matrix,
    chosen: Indices,
    weights: Floats,
    gradient: Floats,
    activations: Floats,
    spare: Floats,
) -> None:
    for start in range(0, len(chosen), CHUNK_ROWS):
        chunk = Chunk(chosen[start : start + CHUNK_ROWS], activations, 0.0, 0.0, 0)
        count = len(chunk.chosen)
        expand(encoder, rows, chunk.chosen, level(network, activations, 0, count), spare)
        forward(network, encoder, rows, weights, chunk)
        nets = level(network, activations, 1, count)
        for position, row in enumerate(chunk.chosen):
            _error_signals(network, nets[position], targets[row], row_weights[row], spare)
        backward(network, encoder, rows, weights, chunk, gradient, spare)
