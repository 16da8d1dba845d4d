"""The forward pass, which training and serving share, and the backward pass that mirrors it."""

from typing import NamedTuple

import numpy as np

from classifyd.network.activations import activate, pass_back
from classifyd.network.architecture import Network
from classifyd.network.compiling import Floats, Indices, Matrix, inlined, view
from classifyd.network.inputs import NO_INPUT, Encoder, Rows, sparse_input
from classifyd.network.matrices import (
    add_product,
    add_row_sum,
    add_scaled,
    matrix,
    set_scaled,
    transpose,
)
from classifyd.network.vectors import LANES, Vector, load, splat, store


class Chunk(NamedTuple):
    """The rows that are passing through the network."""

    chosen: Indices
    activations: Floats
    """Every level's, one level after another. The last level holds net inputs."""
    dropout: float
    text_dropout: float
    key: int
    """Decides which neurons and terms drop out."""


@inlined
def random_bits(seed: int, counter: int) -> int:
    """Number `counter` of the seed's SplitMix64 sequence, cut to 63 bits."""
    bits = np.uint64(seed) + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(1)))


@inlined
def _kept(chunk: Chunk, word: int) -> np.float32:
    """The factor on one of the rows' words: 0 if it drops out."""
    if not chunk.text_dropout:
        return np.float32(1)
    is_kept = random_bits(chunk.key, word) >= np.int64(chunk.text_dropout * 2.0**63)
    return np.float32(is_kept) * np.float32(1 / (1 - chunk.text_dropout))


@view
def level(network: Network, values: Floats, index: int, count: int) -> Matrix:
    """[count, stride]: one level's part of an array laid out like a chunk's activations."""
    part: Matrix = matrix(
        values, network.level_starts[index] * count, count, network.strides[index]
    )
    return part


@view
def stored_layer(network: Network, weights: Floats, layer: int) -> Matrix:
    """[1 + inputs, stride]: the biases, and then the weights from each input."""
    start, rows = network.layer_starts[layer], 1 + network.widths[layer]
    part: Matrix = matrix(weights, start, rows, network.strides[layer + 1])
    return part


@view
def _dense_part(network: Network, stored: Matrix, layer: int) -> Matrix:
    stride = stored.shape[1]
    part: Matrix = matrix(stored, stride, len(stored) - 1 if layer else network.dense, stride)
    return part


@inlined
def _dropout_key(network: Network, chunk: Chunk, index: int) -> int:
    return int(chunk.key + network.level_starts[index] * len(chunk.chosen))


@inlined
def _plus_row(sums: Vector, stored: Matrix, places: Vector, index: int, value: float) -> Vector:
    row = stored[np.uint64(1 + index)]
    return (
        sums[0] + value * load(row, places[0]),
        sums[1] + value * load(row, places[1]),
        sums[2] + value * load(row, places[2]),
        sums[3] + value * load(row, places[3]),
    )


@inlined
def _add_sparse(encoder: Encoder, rows: Rows, chunk: Chunk, stored: Matrix, nets: Matrix) -> None:
    """Sums four vectors at a time in registers. Where fewer are left, the last is repeated."""
    last = nets.shape[1] - LANES
    for at in range(0, nets.shape[1], 4 * LANES):
        a, b, c, d = at, min(at + LANES, last), min(at + 2 * LANES, last), min(at + 3 * LANES, last)
        for position, row in enumerate(chunk.chosen):
            net = nets[position]
            sums = load(net, a), load(net, b), load(net, c), load(net, d)
            for entry in range(rows.codes.shape[1]):
                index, value = sparse_input(encoder, rows, row, entry)
                if index != NO_INPUT:
                    sums = _plus_row(sums, stored, (a, b, c, d), index, value)
            if len(rows.word_starts):
                for word in range(
                    np.uint64(rows.word_starts[row]), np.uint64(rows.word_starts[row + 1])
                ):
                    index, value = (
                        rows.word_inputs[word],
                        rows.word_values[word] * _kept(chunk, word),
                    )
                    sums = _plus_row(sums, stored, (a, b, c, d), index, value)
            store(net, a, sums[0])
            store(net, b, sums[1])
            store(net, c, sums[2])
            store(net, d, sums[3])


@inlined
def forward(network: Network, encoder: Encoder, rows: Rows, weights: Floats, chunk: Chunk) -> None:
    """From the dense inputs at level 0 to the output neurons' net inputs at the last level."""
    count, layers = len(chunk.chosen), len(network.widths) - 1
    for layer in range(layers):
        stored = stored_layer(network, weights, layer)
        nets = level(network, chunk.activations, layer + 1, count)
        for position in range(count):
            set_scaled(nets[position], stored[0], network.bias_input)
        if layer == 0 and network.dense < network.widths[0]:
            _add_sparse(encoder, rows, chunk, stored, nets)
        upstream = level(network, chunk.activations, layer, count)
        add_product(nets, upstream, _dense_part(network, stored, layer))
        if layer + 1 < layers:
            activate(network, nets, chunk.dropout, _dropout_key(network, chunk, layer + 1))


@inlined
def backward(
    network: Network,
    encoder: Encoder,
    rows: Rows,
    weights: Floats,
    chunk: Chunk,
    gradient: Floats,
    spare: Floats,
) -> None:
    """Adds the chunk's gradient, given the output neurons' error signals at the last level.

    `spare` holds the hidden neurons' signals, and after them one layer's weights transposed.
    """
    count, layers = len(chunk.chosen), len(network.widths) - 1
    signals = level(network, chunk.activations, layers, count)
    for layer in range(layers - 1, -1, -1):
        stored = stored_layer(network, gradient, layer)
        upstream = level(network, chunk.activations, layer, count)
        add_row_sum(stored[0], signals, network.bias_input)
        add_product(_dense_part(network, stored, layer), upstream.T, signals)
        if layer > 0:
            earlier = level(network, spare, layer, count)
            _send_back(network, weights, layer, signals, earlier, spare)
            pass_back(
                network, earlier, upstream, chunk.dropout, _dropout_key(network, chunk, layer)
            )
            signals = earlier
        elif network.dense < network.widths[0]:
            _add_sparse_gradient(encoder, rows, chunk, signals, stored)


@inlined
def _add_sparse_gradient(
    encoder: Encoder, rows: Rows, chunk: Chunk, signals: Matrix, stored: Matrix
) -> None:
    for position, row in enumerate(chunk.chosen):
        for entry in range(rows.codes.shape[1]):
            index, value = sparse_input(encoder, rows, row, entry)
            if index != NO_INPUT:
                add_scaled(stored[1 + index], signals[position], value)
        if len(rows.word_starts):
            for word in range(rows.word_starts[row], rows.word_starts[row + 1]):
                value = rows.word_values[word] * _kept(chunk, word)
                add_scaled(stored[1 + rows.word_inputs[word]], signals[position], value)


@inlined
def _send_back(
    network: Network, weights: Floats, layer: int, signals: Matrix, out: Matrix, spare: Floats
) -> None:
    """out = signals @ weights.T"""
    inputs, neurons = network.strides[layer], network.strides[layer + 1]
    start = network.level_starts[-1] * len(signals)
    source = matrix(weights, network.layer_starts[layer] + neurons, inputs, neurons)
    transpose(matrix(spare, start, neurons, inputs), source)
    for at in range(0, out.size, LANES):
        store(out, at, splat(0.0))
    add_product(out, signals, matrix(spare, start, network.widths[layer + 1], inputs))
