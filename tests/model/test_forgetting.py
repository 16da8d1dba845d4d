import numpy as np
import pytest

from classifyd.model.fitting.forgetting import without_absent_values
from tests.model.datasets import QUICK, dataset, fit, take


@pytest.mark.parametrize("settings", [{}, {"recipe": "classic", "encoding": "floor"}])
def test_forgetting_absent_values_changes_no_answer_for_the_rest(settings):
    codes = np.random.default_rng(0).integers(-1, 12, (400, 2))
    everything = dataset(codes[:, 0] % 3, np.arange(400) % 7, codes)
    parent = fit(everything, **QUICK | settings).classifier
    rest = take(everything, np.flatnonzero((codes[:, 0] > 8) & (codes[:, 1] != 4)))

    fewer, pruned = without_absent_values(rest, parent)
    assert pruned.columns == fewer.columns
    assert pruned.columns[1].values == ("v9", "v10", "v11") and "v4" not in pruned.columns[2].values
    before, after = parent.predict(rest.features), pruned.predict(fewer.features)
    np.testing.assert_allclose(after.probabilities, before.probabilities, atol=1e-5)
