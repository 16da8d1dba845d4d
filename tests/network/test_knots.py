"""The table of the first layer is only a quicker way to the same net inputs."""

import numpy as np
import pytest

from classifyd.network.inference import net_inputs
from classifyd.network.knots import worth_a_table
from tests.model.datasets import dataset, fit


def awkward_rows(count, seed):
    """Numbers that are smooth, few-valued, mostly zero, constant, crowded and gappy; and more."""
    random = np.random.default_rng(seed)
    numbers = random.normal(size=(count, 19))
    numbers[:, 1] = random.integers(3, size=count)
    numbers[:, 2] *= random.random(count) < 0.1
    numbers[:, 3] = 7
    numbers[:, 4] = np.where(random.random(count) < 0.5, 1 + numbers[:, 4] / 500, numbers[:, 4])
    numbers[random.random(count) < 0.2, 5] = np.nan
    texts = [" ".join(["red", f"w{row % 4}"][: row % 3]) for row in range(count)]
    targets = (numbers[:, 0] > 0) + (numbers[:, 1] > 1).astype(int)
    return dataset(targets, numbers, random.integers(-2, 4, (count, 2)), texts, values=4)


@pytest.mark.parametrize("scaling", ["robust", "standard"])
@pytest.mark.parametrize("width", [5, 96])
def test_the_table_gives_what_the_ramps_give(scaling, width):
    settings = {"hidden_layers": [width], "members": 2, "epochs": 3, "bins": 8, "scaling": scaling}
    classifier = fit(awkward_rows(300, 0), linear_path=False, pruning=0, **settings).classifier
    assert worth_a_table(classifier.inputs.encoder, classifier.weights)
    features = awkward_rows(300, 1).features
    features.numbers[:4, 0] = [np.nan, 1e300, -1e300, 0]
    features.numbers[4:30] *= 5
    rows, every_row = classifier.inputs.rows(features), np.arange(300, dtype=np.int32)
    nets = net_inputs(
        classifier.network, classifier.inputs.encoder, classifier.weights, rows, every_row
    )
    together = classifier.predict(features).probabilities
    np.testing.assert_allclose(together, classifier.decode(nets).probabilities, atol=1e-5)
    for row in (0, 1, 17, 299):
        alone = classifier.predict(features.take(np.array([row]))).probabilities
        np.testing.assert_array_equal(alone[0], together[row])
