"""From compact rows to a network's inputs, one chunk at a time."""

from typing import NamedTuple

import numpy as np

from classifyd.network.compiling import (
    DoubleMatrix,
    Doubles,
    Floats,
    IndexMatrix,
    Indices,
    Matrix,
    Offsets,
    inlined,
    kernel,
)
from classifyd.network.vectors import (
    LANES,
    aligned_zeros,
    clip,
    if_equal,
    load,
    prefetch,
    sqrt,
    store,
)

LARGEST_INPUT = 1e12
"""Scaled numbers are clipped to this, so that even their squares fit a float32."""
SQUASH_LIMIT = 3.0
NO_INPUT = -1
_ROWS_AHEAD = 8
_CACHE_LINE = 8
_MOST_PREFETCHED = 128
"""In numbers, like the cache line. The CPU follows a longer row by itself."""


class Rows(NamedTuple):
    numbers: DoubleMatrix
    """[rows, numbers]; NaN is missing."""
    codes: IndexMatrix
    """[rows, categories]: a value's number, or a negative one for none."""
    word_starts: Offsets
    """Row r has the words from word_starts[r] to word_starts[r + 1]. Empty if no row has any."""
    word_inputs: Indices
    word_values: Floats


class Encoder(NamedTuple):
    """How rows become inputs.

    A number x is scaled to z = (x - centre) * scale, and perhaps squashed. Dense input j is then
    clip(z * slope + intercept, low, high) for the number sources[j], or `missing` if there is none.
    """

    scaling: DoubleMatrix
    """[2, numbers]: the centres and the scales."""
    squash: bool
    sources: Indices
    ramps: Matrix
    """[5, padded dense inputs]: slope, intercept, low, high and missing."""
    lookup_starts: Offsets
    """For each category, and one more: where its part of `lookup` begins."""
    lookup: Indices
    """For each category: the input for code -1, then that for each code from 0; or NO_INPUT."""


@inlined
def scale_numbers(encoder: Encoder, numbers: Doubles, out: Floats) -> None:
    """Writes one row's z. `out` is padded."""
    centres, scales = encoder.scaling[0], encoder.scaling[1]
    for column in range(len(numbers)):
        out[column] = (numbers[column] - centres[column]) * scales[column]
    for at in range(0, len(numbers), LANES):
        z = clip(load(out, at), -LARGEST_INPUT, LARGEST_INPUT)
        store(out, at, z / sqrt(1.0 + z * z * SQUASH_LIMIT**-2) if encoder.squash else z)


@kernel
def expand(encoder: Encoder, rows: Rows, chosen: Indices, out: Matrix, spare: Floats) -> None:
    """Writes the dense inputs of the chosen rows. `spare` holds one padded row of numbers."""
    ramps = encoder.ramps
    for position, row in enumerate(chosen):
        # Shuffled rows lie far apart, where the CPU cannot guess them.
        coming = rows.numbers[chosen[min(position + _ROWS_AHEAD, len(chosen) - 1)]]
        for column in range(0, min(len(coming) + _CACHE_LINE, _MOST_PREFETCHED), _CACHE_LINE):
            prefetch(coming, column)
        scale_numbers(encoder, rows.numbers[row], spare)
        inputs = out[position]
        for index in range(len(encoder.sources)):
            inputs[index] = spare[np.uint32(encoder.sources[index])]
    for position in range(len(out)):
        inputs = out[position]
        for at in range(0, len(inputs), LANES):
            z = load(inputs, at)
            line = z * load(ramps[0], at) + load(ramps[1], at)
            ramp = clip(line, load(ramps[2], at), load(ramps[3], at))
            store(inputs, at, if_equal(z, z, ramp, load(ramps[4], at)))


def dense_inputs(encoder: Encoder, rows: Rows, chosen: Indices) -> Matrix:
    """[chosen, dense inputs]"""
    out = aligned_zeros(len(chosen), encoder.ramps.shape[1])
    expand(encoder, rows, chosen, out, aligned_zeros(rows.numbers.shape[1] + LANES))
    return out[:, : len(encoder.sources)]


@inlined
def sparse_count(rows: Rows, row: int) -> int:
    words = rows.word_starts[row + 1] - rows.word_starts[row] if len(rows.word_starts) else 0
    return int(rows.codes.shape[1] + words)


@inlined
def sparse_input(encoder: Encoder, rows: Rows, row: int, entry: int) -> tuple[int, float]:
    """One of a row's `sparse_count` entries: the input it sets, or NO_INPUT, and the value."""
    categories = rows.codes.shape[1]
    if entry >= categories:
        word = rows.word_starts[row] + entry - categories
        return rows.word_inputs[word], rows.word_values[word]
    place = encoder.lookup_starts[entry] + rows.codes[row, entry] + 1
    if encoder.lookup_starts[entry] <= place < encoder.lookup_starts[entry + 1]:
        return encoder.lookup[place], 1.0
    return NO_INPUT, 0.0
