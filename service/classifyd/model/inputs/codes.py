"""Finding whole numbers that name something, such as a flight or a store, among the quantities."""

import numpy as np
from numpy.typing import NDArray

from classifyd.tables.slots import lay_out
from classifyd.tables.typed import Dataset

LARGEST_CODE = 2**31 - 1
_MOST_NUMBERS = 100
"""A wider table is a matrix of measurements, such as pixels or counts."""
_SAMPLE_ROWS = 100_000
_FEWEST_VALUES = 20
_FEWEST_ROWS_PER_VALUE = 5
_COMMONEST_CLASSES = 8
_SURE = 4.0
"""In standard errors."""


def code_columns(dataset: Dataset) -> dict[str, NDArray[np.int64]]:
    """The number columns that act as codes, each with the cells that are not missing."""
    numbers, found = dataset.features.numbers, {}
    if numbers.shape[1] > _MOST_NUMBERS:
        return {}
    # A row that is repeated would agree with itself, whatever its values mean.
    rows = np.unique(dataset.row_keys[-_SAMPLE_ROWS:], return_index=True)[1]
    sample, targets = numbers[-_SAMPLE_ROWS:][rows], dataset.targets[-_SAMPLE_ROWS:][rows]
    for slot in lay_out(dataset.columns).slots:
        if slot.column.kind == "number":
            cells = sample[:, slot.place]
            whole = _is_whole(cells)
            if (whole | np.isnan(cells)).all() and _is_jagged(cells[whole], targets[whole]):
                cells = numbers[:, slot.place]
                found[slot.column.name] = cells[_is_whole(cells)].astype(np.int64)
    return found


def _is_whole(cells: NDArray[np.float64]) -> NDArray[np.bool_]:
    return np.asarray((cells == np.rint(cells)) & (np.abs(cells) <= LARGEST_CODE))


def _is_jagged(cells: NDArray[np.float64], targets: NDArray[np.int32]) -> bool:
    """Whether neighbouring values differ in their classes by more than chance, time after time."""
    _, values, counts = np.unique(cells, return_inverse=True, return_counts=True)
    recurring = counts > 1
    if recurring.sum() < _FEWEST_VALUES or counts.mean() < _FEWEST_ROWS_PER_VALUE:
        return False
    classes = np.argsort(-np.bincount(targets), kind="stable")[:_COMMONEST_CLASSES]
    shares = (np.array([np.bincount(values, targets == c) for c in classes]) / counts)[:, recurring]
    counts = counts[recurring]
    # Without any real difference, two shares differ by the sum of their sampling variances.
    variances = (shares * (1 - shares)).sum(axis=0) / (counts - 1)
    excess = np.square(np.diff(shares)).sum(axis=0) - variances[1:] - variances[:-1]
    excess /= 1 / counts[1:] + 1 / counts[:-1]
    return bool(excess.mean() > _SURE * excess.std() / np.sqrt(len(excess)))
