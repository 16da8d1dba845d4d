"""The products are tiled, so these shapes meet every kind of tile and remainder."""

import numpy as np
import pytest

from tests.network.rig import Rig


@pytest.mark.parametrize("rows", [1, 5, 6, 13, 257])
@pytest.mark.parametrize(("inputs", "hidden"), [(1, 1), (17, 33), (300, 113), (16, 64)])
def test_forward_and_backward_products_match_numpy(rows, inputs, hidden):
    numbers = np.random.default_rng(0).normal(size=(rows, inputs)) / inputs
    targets = np.arange(rows) % 21
    rig = Rig(numbers, targets, [hidden], 21, activation="linear", loss="cross_entropy")
    (first, first_biases), (second, second_biases) = (
        map(np.float64, layer) for layer in rig.layers
    )
    values = numbers @ first + first_biases
    powers = np.exp(values @ second + second_biases)
    probabilities = powers / powers.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(rig.predict().probabilities, probabilities, rtol=1e-4)

    rig.train()
    signals = (probabilities - np.eye(21)[targets]) / rows
    np.testing.assert_allclose(rig.layers[1].weights, second - values.T @ signals, atol=1e-5)
    np.testing.assert_allclose(
        rig.layers[0].weights, first - numbers.T @ signals @ second.T, atol=1e-5
    )
