"""Each of auto's changes to the first layer's steps helps on the kind of table it is meant for."""

import numpy as np
import pytest

from tests.model.datasets import dataset, fit

BARE = {"members": 2, "bins": 0, "gain_rate": 0, "proportional_steps": False, "whitening": 0}


def log_loss(data, **settings):
    return fit(data, **BARE | settings).metrics["log_loss"]


def test_whitening_finds_a_small_difference_between_two_columns():
    shared, difference = np.random.default_rng(0).normal(size=(2, 800))
    data = dataset((difference > 0) * 1, np.column_stack([shared, shared + 0.01 * difference]))
    assert log_loss(data, whitening=0.25) < 0.8 * log_loss(data)


@pytest.mark.parametrize("change", [{"gain_rate": 4}, {"proportional_steps": True}], ids=str)
def test_two_useful_columns_are_found_among_many(change):
    numbers = np.random.default_rng(0).normal(size=(1000, 60))
    data = dataset((numbers[:, 0] * numbers[:, 1] > 0) * 1, numbers)
    assert log_loss(data, **change) < 0.8 * log_loss(data)


def test_bins_sharpen_thresholds_in_a_column_that_is_mostly_zero():
    random = np.random.default_rng(0)
    amounts = random.lognormal(0, 3, 4000) * (random.random(4000) < 0.1)
    data = dataset(
        ((amounts > 0) & (amounts < 0.5)) * 1, np.column_stack([amounts, random.random(4000)])
    )
    assert log_loss(data, bins=8) < 0.8 * log_loss(data)
