"""The first layer of trained weights, read from a table.

However many ramps a number has, what it adds to a neuron is a straight line between two knots,
the places where a ramp begins or ends. With that sum worked out for each knot beforehand, a number
costs two rows of the table. The knots thus act as the sparse inputs of an equal network.
"""

from typing import NamedTuple

import numpy as np

from classifyd.network.architecture import Network, layers_of, with_layers, zero_weights
from classifyd.network.compiling import Doubles, Floats, Indices, Matrix, Offsets, kernel
from classifyd.network.inputs import (
    LARGEST_INPUT,
    NO_INPUT,
    Encoder,
    Rows,
    scale_numbers,
    sparse_count,
    sparse_input,
)
from classifyd.network.vectors import LANES, if_equal, if_greater, load, padded, splat, store

_FEWEST_INPUTS_PER_NUMBER = 4
"""With fewer, a matrix product is faster than two rows from anywhere in a table."""
_MOST_BYTES = 2**23
"""The equal network is a second copy of the weights."""
_ROUNDING = 1e-5
"""Neighbouring ramps share a knot if that changes no input by more than this."""


class Knots(NamedTuple):
    places: Matrix
    """[most knots, padded numbers]: each number's scaled values, rising, and then infinity."""
    starts: Offsets
    """For each number, and one more: its first row in the table. Its last is for missing."""


def worth_a_table(encoder: Encoder, members: Matrix) -> bool:
    many_ramps = len(encoder.sources) >= _FEWEST_INPUTS_PER_NUMBER * encoder.scaling.shape[1] > 0
    return many_ramps and members.nbytes <= _MOST_BYTES


def find_knots(encoder: Encoder) -> Knots:
    numbers = encoder.scaling.shape[1]
    found = [_corners(encoder, _ramps_of(encoder, number)) for number in range(numbers)]
    places = np.full((max(map(len, found)), padded(numbers)), np.inf, np.float32)
    for number, own in enumerate(found):
        places[: len(own), number] = own
    return Knots(places, np.cumsum([0, *(len(own) + 1 for own in found)]))


def _ramps_of(encoder: Encoder, number: int) -> Offsets:
    return np.flatnonzero(encoder.sources == number)


def _corners(encoder: Encoder, inputs: Offsets) -> Floats:
    ramps = encoder.ramps[:, inputs].astype(np.float64)
    slopes, intercepts, lows, highs, _ = ramps[:, ramps[0] != 0]
    corners = (np.array([lows, highs]) - intercepts) / slopes
    # A knot at zero keeps a small number from being the difference of two huge ones.
    corners = np.append(corners, [-LARGEST_INPUT, 0, LARGEST_INPUT])
    corners = np.unique(corners.clip(-LARGEST_INPUT, LARGEST_INPUT).astype(np.float32))
    change: Doubles = np.diff(corners, prepend=-np.inf) * np.abs(slopes).max(initial=1)
    return corners[change > _ROUNDING]


def tabulate(
    network: Network, encoder: Encoder, knots: Knots, members: Matrix
) -> tuple[Network, Matrix]:
    """The equal network, whose inputs are the knots and then the old sparse ones; its weights."""
    count = int(knots.starts[-1])
    tabled = with_layers(
        network, 0, [count + network.widths[0] - network.dense, *network.widths[1:]]
    )
    weights = zero_weights(tabled, len(members))
    old, new = (
        np.array([layers_of(network, member)[0].weights[: network.dense] for member in members]),
        np.empty((len(members), count, network.widths[1])),
    )
    for number, (start, end) in enumerate(zip(knots.starts, knots.starts[1:], strict=False)):
        inputs = _ramps_of(encoder, number)
        slopes, intercepts, lows, highs, fills = encoder.ramps[:, inputs].astype(np.float64)
        lines = np.outer(knots.places[: end - start - 1, number], slopes) + intercepts
        new[:, start:end] = np.vstack([lines.clip(lows, highs), fills]) @ old[:, inputs]
    for source, target, table in zip(members, weights, new, strict=True):
        first, own = layers_of(network, source)[0], layers_of(tabled, target)[0]
        with np.errstate(over="ignore"):
            own.weights[:count] = table
        own.weights[count:], own.biases[:] = first.weights[network.dense :], first.biases
        target[tabled.layer_starts[1] :] = source[network.layer_starts[1] :]
    return tabled, weights


def as_sparse(encoder: Encoder, knots: Knots, rows: Rows) -> Rows:
    """The rows as the equal network takes them: nothing but inputs and their values."""
    count, numbers = rows.numbers.shape
    size = count * (2 * numbers + rows.codes.shape[1]) + len(rows.word_inputs)
    entries = np.empty(count + 1, np.int64), np.empty(size, np.int32), np.empty(size, np.float32)
    _write_entries(encoder, knots, rows, *entries, np.zeros((4, padded(numbers)), np.float32))
    return Rows(np.empty((count, 0)), np.empty((count, 0), np.int32), *entries)


@kernel
def _write_entries(
    encoder: Encoder,
    knots: Knots,
    rows: Rows,
    starts: Offsets,
    inputs: Indices,
    values: Floats,
    spare: Matrix,
) -> None:
    scaled, steps, lower_shares, upper_shares = spare[0], spare[1], spare[2], spare[3]
    shift, end = knots.starts[-1] - len(encoder.sources), 0
    for row in range(len(rows.numbers)):
        starts[row] = end
        scale_numbers(encoder, rows.numbers[row], scaled)
        for at in range(0, len(scaled), LANES):
            z, step = load(scaled, at), splat(0.0)
            lower, upper = load(knots.places[0], at), load(knots.places[1], at)
            for knot in range(1, len(knots.places) - 1):
                place = load(knots.places[knot], at)
                step = if_greater(z, place, knot, step)
                lower = if_greater(z, place, place, lower)
                upper = if_greater(z, place, load(knots.places[knot + 1], at), upper)
            store(steps, at, if_equal(z, z, step, -1.0))
            store(lower_shares, at, if_equal(z, z, (upper - z) / (upper - lower), 1.0))
            store(upper_shares, at, if_equal(z, z, (z - lower) / (upper - lower), 0.0))
        for number in range(rows.numbers.shape[1]):
            if steps[number] < 0:
                inputs[end] = inputs[end + 1] = knots.starts[number + 1] - 1
            else:
                inputs[end] = knots.starts[number] + int(steps[number])
                inputs[end + 1] = inputs[end] + 1
            values[end], values[end + 1] = lower_shares[number], upper_shares[number]
            end += 2
        for entry in range(sparse_count(rows, row)):
            index, value = sparse_input(encoder, rows, row, entry)
            if index != NO_INPUT:
                inputs[end], values[end] = index + shift, value
                end += 1
    starts[-1] = end
