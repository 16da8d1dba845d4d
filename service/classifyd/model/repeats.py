"""Tables in which the same few rows recur by their nature, as in a survey or a truth table."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from classifyd.tables.hashing import hash_texts, scramble
from classifyd.tables.typed import Dataset

_FEW_DISTINCT_ROWS = 1_000
_NOISY_SHARE = 0.02


def repeats_are_natural(dataset: Dataset) -> bool:
    """As opposed to a table uploaded again, which multiplies every count by the same number."""
    if len(np.unique(dataset.row_keys[: 2 * _FEW_DISTINCT_ROWS])) > _FEW_DISTINCT_ROWS:
        return False  # Spares a large table the sorting of all its keys.
    _, first_rows, repeats = np.unique(dataset.row_keys, return_index=True, return_counts=True)
    if len(repeats) > _FEW_DISTINCT_ROWS or repeats.mean() < 2:
        return False
    if repeats.mean() >= 4 * np.gcd.reduce(repeats):
        return True
    distinct = dataset.features.take(first_rows)
    columns = (*distinct.numbers.T, *distinct.codes.T)
    log_combinations = sum(math.log(len(np.unique(column))) for column in columns)
    return log_combinations <= math.log(4 * len(repeats))


def copies_of_each_observation(dataset: Dataset) -> int:
    """0, unless natural repeats disagree on their labels, and so are separate observations.

    It is then the number of times that the table seems to have been uploaded.
    """
    if not repeats_are_natural(dataset):
        return 0
    _, first_rows, counts = np.unique(_answers(dataset), return_index=True, return_counts=True)
    _, groups = np.unique(dataset.row_keys[first_rows], return_inverse=True)
    majorities = np.zeros(groups.max() + 1, np.int64)
    np.maximum.at(majorities, groups, counts)
    is_noisy = majorities.sum() <= (1 - _NOISY_SHARE) * counts.sum()
    return int(np.gcd.reduce(counts)) if is_noisy else 0


def as_observations(dataset: Dataset, copies: int) -> Dataset:
    """With a key for each observation, which later rows leave as it is; unchanged for 0 copies."""
    if not copies:
        return dataset
    answers = _answers(dataset)
    order = np.argsort(answers, kind="stable")
    earlier = np.empty(len(order), np.uint64)
    earlier[order] = np.arange(len(order)) - answers[order].searchsorted(answers[order])
    return replace(dataset, row_keys=scramble(answers + earlier // np.uint64(copies)))


def _answers(dataset: Dataset) -> NDArray[np.uint64]:
    """A key for each row together with its label."""
    return scramble(dataset.row_keys ^ hash_texts(map(repr, dataset.classes))[dataset.targets])
