"""What is usual for each number: its median in training, and the bounds of the believable."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from classifyd.tables.slots import lay_out
from classifyd.tables.typed import Column

_UNBOUNDED = float(np.finfo(np.float64).max)
_SAMPLE_CELLS = 2**20
_RAREST_EXCESS = 0.01
"""The share of ordinary rows that may fall outside the bounds, if every column is heavy-tailed."""


class Ranges(NamedTuple):
    """Each field has an entry for each column of `Features.numbers`."""

    medians: NDArray[np.float64]
    lows: NDArray[np.float64]
    highs: NDArray[np.float64]

    def outside(self, numbers: NDArray[np.float64]) -> NDArray[np.bool_]:
        return (numbers < self.lows) | (numbers > self.highs)


def unbounded(medians: NDArray[np.float64]) -> Ranges:
    return Ranges(medians, np.full_like(medians, -_UNBOUNDED), np.full_like(medians, _UNBOUNDED))


NO_RANGES = unbounded(np.empty(0))


def ranges_of(columns: Sequence[Column], numbers: NDArray[np.float64]) -> Ranges:
    """The bounds lie beyond the extremes of training, by at least the distance between those.

    Dates are meant to move on, and a constant plays no part, so neither is bounded.
    """
    rows, width = numbers.shape
    sample = np.sort(numbers[:: 1 + numbers.size // _SAMPLE_CELLS], axis=0)
    last = (np.count_nonzero(~np.isnan(sample), axis=0) - 1).clip(min=0)
    places = np.rint(np.outer([0.05, 0.5, 0.95], last)).astype(np.int64)
    lower, medians, upper = np.nan_to_num(np.take_along_axis(sample, places, axis=0))
    slots = lay_out(columns).slots
    for slot in slots:
        if slot.column.kind == "date" and last[slot.place]:
            # The median date's own parts, since their medians would belong to no date.
            row = np.argmax(numbers[:, slot.place] == medians[slot.place])
            medians[slot.places] = numbers[row, slot.places]
    ranges = unbounded(medians)
    least, most = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    places = np.array([s.place for s in slots if s.column.kind == "number"], int)
    bounded = places[least[places] < most[places]]
    with np.errstate(all="ignore"):
        # In a heavy tail, about one value in k times `rows` is k times the largest seen so far.
        tail_weights = ((most - least) / (upper - lower)) ** 3
        margins = (most - least) * np.fmin(tail_weights, max(width / rows / _RAREST_EXCESS, 1))
        ranges.lows[bounded] = (least - margins).clip(min=-_UNBOUNDED)[bounded]
        ranges.highs[bounded] = (most + margins).clip(max=_UNBOUNDED)[bounded]
    return ranges
