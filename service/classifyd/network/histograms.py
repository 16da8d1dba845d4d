"""Counting rows into bins. It runs on every prediction, where numpy's calls would cost too much."""

import numpy as np

from classifyd.network.compiling import DoubleMatrix, Doubles, IndexMatrix, Offsets, kernel

EDGES = 24
BINS = EDGES + 2
"""One below each edge, one above them all, and the last for missing cells."""


@kernel
def count_bins(
    numbers: DoubleMatrix,
    codes: IndexMatrix,
    lengths: IndexMatrix,
    places: Offsets,
    edges: DoubleMatrix,
    counts: DoubleMatrix,
    recent: DoubleMatrix,
    memory_rows: float,
) -> None:
    """Adds the rows to `counts` and to `recent`, both [columns, BINS].

    `places` index the three inputs as if they stood side by side. NaN, a code of -1 and a length
    of 0 are missing. `recent` first fades, by a factor of e for every `memory_rows` rows added.
    """
    rows, codes_from = len(numbers), numbers.shape[1]
    lengths_from = codes_from + codes.shape[1]
    kept = np.exp(-rows / memory_rows)
    weight = memory_rows * (1 - kept) / rows
    for column in range(len(places)):
        for index in range(BINS):
            recent[column, index] *= kept
    for row in range(rows):
        for column in range(len(places)):
            place = places[column]
            if place < codes_from:
                value = numbers[row, place]
                missing = np.isnan(value)
            elif place < lengths_from:
                value = codes[row, place - codes_from]
                missing = value == -1
            else:
                value = lengths[row, place - lengths_from]
                missing = value == 0
            index = 0
            for edge in range(EDGES):
                index += value > edges[column, edge]
            if missing:
                index = BINS - 1
            counts[column, index] += 1
            recent[column, index] += weight


@kernel
def count_answers(choices: Offsets, probabilities: DoubleMatrix, totals: Doubles) -> None:
    """`totals` has a count for each class, the sum of the top probabilities, and a count of -1."""
    for row in range(len(choices)):
        totals[choices[row]] += 1
        likeliest = 0.0
        for probability in probabilities[row]:
            likeliest = max(likeliest, probability)
        totals[-2] += likeliest
