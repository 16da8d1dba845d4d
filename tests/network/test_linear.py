"""Linear networks that lie side by side each get their own gradient."""

import numpy as np
import pytest

from classifyd.network.architecture import layers_of, with_layers, zero_weights
from classifyd.network.linear import side_by_side_gradient
from classifyd.network.vectors import padded
from tests.network.rig import Rig


@pytest.mark.parametrize(("classes", "count"), [(2, 1), (2, 8), (3, 10), (5, 16), (3, 19)])
def test_gradient_matches_central_differences(classes, count):
    random, rows = np.random.default_rng(0), 300
    targets, codes = np.arange(rows) % classes, random.integers(3, size=rows)
    rig = Rig(random.normal(size=(rows, 2)), targets, [], classes, codes=codes)
    network = with_layers(rig.network, 2, [5, classes * count])
    weights = random.normal(size=(6, classes * count)).astype(np.float32)
    (stored,) = zero_weights(network, 1)
    (layer,) = layers_of(network, stored)
    layer.biases[:], layer.weights[:] = weights[0], weights[1:]
    row_weights = np.zeros((rows, padded(count)), np.float32)
    row_weights[:, :count] = random.integers(3, size=(rows, count))

    def loss(weights):
        nets = (rig.inputs @ weights[1:] + weights[0]).reshape(rows, classes, count)
        losses = np.log(np.exp(nets).sum(axis=1)) - nets[np.arange(rows), targets]
        return (losses * row_weights[:, :count]).sum()

    nudges = 1e-5 * np.eye(weights.size).reshape(-1, *weights.shape)
    expected = [(loss(weights + nudge) - loss(weights - nudge)) / 2e-5 for nudge in nudges]
    problem = (network, rig.encoder, rig.rows, rig.goal.targets, row_weights, stored)
    (gradient,) = layers_of(network, side_by_side_gradient(*problem))
    found = np.vstack([gradient.biases, gradient.weights]).ravel()
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-3)
