"""Setting rows aside. Repeats of a row always stay together."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from classifyd.tables.typed import Dataset

Mask = NDArray[np.bool_]


def subset(dataset: Dataset, kept: Mask) -> Dataset:
    rows = np.flatnonzero(kept)
    return replace(
        dataset,
        features=dataset.features.take(rows),
        targets=dataset.targets[rows],
        row_keys=dataset.row_keys[rows],
    )


def sample(dataset: Dataset, share: float, among: Mask | None = None) -> Mask:
    """That share of the distinct rows, stratified by class, or all of `among` if that is less."""
    wanted = int(share * len(np.unique(dataset.row_keys)))
    rows = slice(None) if among is None else among
    # The keys are hashes, so their order is as good as a shuffle.
    keys, firsts = np.unique(dataset.row_keys[rows], return_index=True)
    by_class = keys[np.argsort(dataset.targets[rows][firsts], kind="stable")]
    count = min(wanted, len(keys))
    places = ((np.arange(count) + 0.5) * len(keys) / max(count, 1)).astype(np.int64)
    return np.isin(dataset.row_keys, by_class[places])
