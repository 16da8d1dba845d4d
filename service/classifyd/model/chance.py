"""How much of a figure may be chance. Rows that are part of one draw count as one."""

import math

import numpy as np
from numpy.typing import NDArray

_Z_95 = 1.96


def standard_error(values: NDArray[np.float64], draws: NDArray[np.int64]) -> float:
    """Of the values' mean. With few draws it is widened, nearly as Student's t would have it."""
    count = np.count_nonzero(np.bincount(draws))
    if count < 2:
        return math.inf
    sums = np.bincount(draws, values - values.mean())
    variance = sums @ sums * count / (count - 1) / len(values) ** 2
    return float(math.sqrt(variance) * (1 + 1.4 / (count - 1)))


def interval(
    right: NDArray[np.bool_], draws: NDArray[np.int64], z: float = _Z_95
) -> list[float] | None:
    """Wilson's interval for a share, as if from as many rows as its standard error implies."""
    if not len(right):
        return None
    share, error = float(right.mean()), standard_error(right.astype(np.float64), draws)
    rows = share * (1 - share) / error**2 if error else np.count_nonzero(np.bincount(draws))
    pull = z**2 / min(max(rows, 1), len(right))
    half = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = ((share + pull / 2 + sign * half) / (1 + pull) for sign in (-1, 1))
    return [max(float(low), 0.0), min(float(high), 1.0)]
