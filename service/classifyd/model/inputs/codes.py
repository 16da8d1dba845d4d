"""Finding whole numbers that name something, such as a flight or a store, among the quantities."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from classifyd.model.splits import Ranks, Scheme, draws
from classifyd.tables.slots import lay_out, slot_of
from classifyd.tables.typed import Dataset

Codes = dict[str, NDArray[np.int64]]
"""By the name of a number column: its cells that are not missing."""

LARGEST_CODE = 2**31 - 1
_MOST_NUMBERS = 100
"""A wider table is a matrix of measurements, such as pixels or counts."""
_SAMPLE_ROWS = 100_000
_FEWEST_VALUES = 20
_FEWEST_ROWS_PER_VALUE = 5
_COMMONEST_CLASSES = 8
_SURE = 4.0
"""In standard errors."""


def code_columns(dataset: Dataset, scheme: Scheme, left_out: Collection[int] = ()) -> Codes:
    """The number columns that act as codes on the rows that the scheme says will come."""
    numbers = dataset.features.numbers
    if numbers.shape[1] > _MOST_NUMBERS:
        return {}
    found: Codes = {}
    rows, own_draws = np.arange(len(numbers))[-_SAMPLE_ROWS:], None
    for slot in lay_out(dataset.columns).slots:
        is_number = slot.column.kind == "number" and slot.place not in left_out
        if is_number and _might_be_codes(cells := numbers[rows, slot.place]):
            own_draws = draws(dataset, scheme, rows) if own_draws is None else own_draws
            given = ~np.isnan(cells)
            if _is_jagged(cells[given], dataset.targets[rows[given]], own_draws[given]):
                found |= as_codes(dataset, slot.column.name)
    return found


def as_codes(dataset: Dataset, name: str | None) -> Codes:
    """That column, if it is a number and has whole ones."""
    slot = slot_of(dataset.columns, name)
    if slot is None or slot.column.kind != "number":
        return {}
    cells = dataset.features.numbers[:, slot.place]
    codes = cells[_is_whole(cells)].astype(np.int64)
    return {slot.column.name: codes} if len(codes) else {}


def _might_be_codes(cells: NDArray[np.float64]) -> bool:
    cells = cells[~np.isnan(cells)]
    if not _is_whole(cells).all():
        return False
    return _FEWEST_VALUES <= len(np.unique(cells)) <= len(cells) / _FEWEST_ROWS_PER_VALUE


def _is_whole(cells: NDArray[np.float64]) -> NDArray[np.bool_]:
    return np.asarray((cells == np.rint(cells)) & (np.abs(cells) <= LARGEST_CODE))


def _is_jagged(cells: NDArray[np.float64], targets: NDArray[np.int32], own_draws: Ranks) -> bool:
    """Whether neighbouring values differ in their classes by more than chance, time after time.

    Rows of one draw agree whatever their values mean, so those with one value count as one case.
    """
    ranks = np.unique(cells, return_inverse=True)[1]
    pairs, cases, sizes = np.unique(
        (ranks << 32) + own_draws, return_inverse=True, return_counts=True
    )
    values = pairs >> 32
    counts = np.bincount(values)
    if (recurring := counts > 1).sum() < _FEWEST_VALUES:
        return False
    classes = np.argsort(-np.bincount(targets), kind="stable")[:_COMMONEST_CLASSES]
    in_cases = np.array([np.bincount(cases, targets == each) for each in classes]) / sizes
    shares = (np.array([np.bincount(values, own) for own in in_cases]) / counts)[:, recurring]
    squares = (np.bincount(values, np.square(in_cases).sum(axis=0)) / counts)[recurring]
    counts = counts[recurring]
    # Without any real difference, two shares differ by the sum of their sampling variances.
    variances = (squares - np.square(shares).sum(axis=0)) / (counts - 1)
    excess = np.square(np.diff(shares)).sum(axis=0) - variances[1:] - variances[:-1]
    excess /= 1 / counts[1:] + 1 / counts[:-1]
    return bool(excess.mean() > _SURE * excess.std() / np.sqrt(len(excess)))
