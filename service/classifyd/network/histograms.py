"""Counting rows into bins. It runs on every prediction, where numpy's calls would cost too much."""

import numpy as np

from classifyd.network.compiling import DoubleMatrix, Doubles, IndexMatrix, Offsets, inlined, kernel

EDGES = 24
BINS = EDGES + 2
"""One below each edge, one above them all, and the last for missing cells."""


@inlined
def _add_to_bins(
    cells: Doubles, edges: Doubles, counts: Doubles, recent: Doubles, weight: float
) -> None:
    """A pass for each edge is in vectors, and four times as fast as finding each cell's bin."""
    left = len(cells)
    for index in range(-1, EDGES + 1):  # -1 is the last bin: NaN is above no edge.
        above = 0
        if left and index < EDGES:
            edge = edges[index] if index >= 0 else -np.inf
            for row in range(len(cells)):
                above += cells[row] > edge
        counts[index] += left - above
        recent[index] += weight * (left - above)
        left = above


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
    cells: Doubles,
) -> None:
    """Adds the rows to `counts` and to `recent`, both [columns, BINS].

    `places` index the three inputs as if they stood side by side. NaN, a code of -1 and a length
    of 0 are missing. `recent` first fades, by a factor of e for every `memory_rows` rows added.
    `cells` is room for some rows of one column.
    """
    rows, codes_from = len(numbers), numbers.shape[1]
    lengths_from = codes_from + codes.shape[1]
    kept = np.exp(-rows / memory_rows)
    weight = memory_rows * (1 - kept) / rows
    for column in range(len(places)):
        for index in range(BINS):
            recent[column, index] *= kept
    for start in range(0, rows, len(cells)):
        size = min(len(cells), rows - start)
        for column, place in enumerate(places):
            for row in range(size):
                if place < codes_from:
                    cells[row] = numbers[start + row, place]
                elif place < lengths_from:
                    code = codes[start + row, place - codes_from]
                    cells[row] = np.nan if code == -1 else code
                else:
                    cells[row] = lengths[start + row, place - lengths_from] or np.nan
            _add_to_bins(cells[:size], edges[column], counts[column], recent[column], weight)


@kernel
def count_answers(choices: Offsets, probabilities: DoubleMatrix, totals: Doubles) -> None:
    """`totals` has a count for each class, the sum of the top probabilities, and a count of -1."""
    for row in range(len(choices)):
        totals[choices[row]] += 1
        likeliest = 0.0
        for probability in probabilities[row]:
            likeliest = max(likeliest, probability)
        totals[-2] += likeliest
