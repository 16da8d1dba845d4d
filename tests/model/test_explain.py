import math
from itertools import permutations

import numpy as np
import pytest

from classifyd.model.explain import Explainer
from classifyd.model.held_out import NO_RECORD
from classifyd.model.ranges import ranges_of
from classifyd.model.tradeoffs import coverage, most_promised
from classifyd.tables.typed import Column, Features
from tests.model.datasets import QUICK, dataset, fit


def shapley_values(classifier, row, chosen):
    """By their definition: each column's mean gain, over every order of the columns."""
    count = row.numbers.shape[1]
    own = (np.arange(2**count)[:, np.newaxis] >> np.arange(count)) & 1
    numbers = np.where(own, row.numbers, classifier.ranges.medians)
    chances = classifier.predict(Features(numbers, row.codes.repeat(len(own), 0))).probabilities
    odds = np.log(chances[:, chosen] / np.delete(chances, chosen, axis=1).sum(axis=1))
    values = np.zeros(count)
    for order in map(np.array, permutations(range(count))):
        values[order] += np.diff(odds[np.r_[0, np.cumsum(1 << order)]])
    return values / math.factorial(count)


@pytest.mark.parametrize(("columns", "tolerance"), [(1, 1e-3), (5, 1e-3), (7, 0.15)])
@pytest.mark.parametrize("encoding", ["argmax", "floor"])
def test_effects_are_shapley_values(columns, tolerance, encoding):
    numbers = np.random.default_rng(0).normal(size=(400, columns))
    data = dataset(np.digitize(numbers[:, :3].prod(axis=1) + numbers[:, -1], [-0.5, 0.5]), numbers)
    classifier = fit(data, **QUICK, encoding=encoding).classifier
    for index in range(3):
        row, chosen = data.features.take(np.array([index])), data.targets[index]
        exact = shapley_values(classifier, row, chosen)
        effects = Explainer(classifier).effects(row, chosen)
        assert effects == pytest.approx(exact, abs=tolerance * np.abs(exact).max())
        assert effects.sum() == pytest.approx(exact.sum(), abs=1e-3)


def test_heavy_tails_in_a_small_wide_table_are_seldom_out_of_range():
    numbers = np.random.default_rng(0).lognormal(0, 2, size=(3200, 100))
    numbers[:, 0] %= 1
    ranges = ranges_of([Column(f"n{n}", "number") for n in range(100)], numbers[:200])
    assert ranges.outside(numbers[200:]).any(axis=1).mean() < 0.01
    assert ranges.highs[0] < 3


def test_constant_empty_and_huge_numbers_have_finite_ranges():
    numbers = np.array([[1, np.nan, -1e308], [1, np.nan, 1e308]])
    ranges = ranges_of([Column(name, "number") for name in "abc"], numbers)
    assert np.isfinite(ranges).all() and not ranges.outside(np.full((1, 3), 1e300)).any()


def test_rows_that_err_together_vouch_for_less():
    right = np.arange(2000) >= 100
    fields = {"sampled": 2000, "targets": np.ones(2000), "predicted": right * 1}
    record = vars(NO_RECORD) | fields | {"confidences": np.full(2000, 0.9)}
    apart, together = (
        most_promised(coverage(type(NO_RECORD)(**record | {"draws": np.arange(2000) // size})))
        for size in (1, 200)
    )
    assert 0.94 < apart <= 0.95 and together < 0.8
