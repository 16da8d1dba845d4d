"""Recognising rows that were uploaded again with a column added, restamped or renumbered."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from classifyd.tables.arrays import Rows
from classifyd.tables.hashing import scramble

Keys = NDArray[np.uint64]

_SAMPLE_CELLS = 2**20
_FEWEST_REPEATS = 10
_SMALLEST_FLOAT32 = 1e-37


def number_keys(numbers: NDArray[np.float64]) -> Keys:
    """Fractions are rounded to single precision, in which another file may hold the same ones."""
    with np.errstate(over="ignore"):
        rounded = numbers.astype(np.float32).astype(np.float64)
    exact = (numbers == np.rint(numbers)) | (np.abs(numbers) < _SMALLEST_FLOAT32)
    np.copyto(rounded, numbers, where=exact)
    rounded += 0.0  # turns -0.0 into 0.0, which has other bits
    return rounded.view(np.uint64)


def rows_to_compare(rows: int, columns: int, batches: int) -> Rows:
    """A sample, or no rows if there are no two batches with several rows to compare."""
    if batches == 1 or rows < 2 * batches:
        return np.empty(0, np.intp)
    size = max(_SAMPLE_CELLS // columns, 4_000)
    if rows <= size:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, size, replace=False))


def disguising_columns(
    keys: Mapping[str, Keys], batches: Rows, targets: NDArray[np.int32]
) -> set[str]:
    """The columns without which rows turn out to repeat across batches, and not by chance.

    `keys` has each column's share of the rows' keys, and `batches` each row's batch, in order.
    Tried are the columns that say which batch a row is in, with or without any one other.
    """
    starts = np.flatnonzero(np.diff(batches, prepend=-1))
    sizes = np.diff(starts, append=len(batches))
    pairs_within = int(sizes @ (sizes - 1)) // 2
    pairs_across = len(batches) * (len(batches) - 1) // 2 - pairs_within
    if not pairs_within or not pairs_across:
        return set()
    stamps, partial = set(), set()
    for name, column in keys.items():
        highest = np.maximum.reduceat(column, starts)
        if (highest == np.minimum.reduceat(column, starts)).all():
            stamps.add(name)
        elif not highest.all():
            partial.add(name)

    whole: Keys = sum(keys.values(), np.zeros(len(batches), np.uint64))
    batch_keys, label_keys = (scramble(one.astype(np.uint64)) for one in (batches, targets))
    distinct, labelled = _count_distinct(whole), _count_distinct(whole ^ label_keys)
    best: set[str] = set()
    most = _FEWEST_REPEATS - 1.0
    for base in dict.fromkeys(map(frozenset, ((), stamps, stamps | partial))):
        kept = whole - sum((keys[name] for name in base), np.zeros_like(whole))
        for other in (None, *(name for name in keys if name not in base)):
            rest = kept if other is None else kept - keys[other]
            revealed = distinct - _count_distinct(rest)
            if revealed <= most:
                continue
            # How often rows are alike within a batch shows how often they are so by chance.
            alike_within = len(rest) - _count_distinct(rest ^ batch_keys)
            by_chance = (alike_within + 1) * pairs_across / pairs_within
            with_same_label = labelled - _count_distinct(rest ^ label_keys)
            if revealed > 3 * by_chance and with_same_label >= 0.8 * revealed:
                # Leaving out yet more has to reveal clearly more.
                best, most = set(base if other is None else base | {other}), 1.1 * revealed
    return best


def shared_by_repeats(keys: Keys, identities: Keys) -> Keys:
    """For each row, the key of the first row that has its identity."""
    _, firsts, groups = np.unique(identities, return_index=True, return_inverse=True)
    return keys[firsts[groups]]


def _count_distinct(keys: Keys) -> int:
    return int(np.count_nonzero(np.diff(np.sort(keys)))) + 1
