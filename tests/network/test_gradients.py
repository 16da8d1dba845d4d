"""One step of plain descent at rate 1 moves the weights by the gradient, which is checked here."""

import numpy as np
import pytest

from classifyd.settings import SETTINGS
from tests.network.rig import Rig


def random_rig(rows=7, hidden=(4, 3), classes=3, **options):
    random = np.random.default_rng(1)
    numbers, targets = random.normal(size=(rows, 3)), np.arange(rows) % classes
    return Rig(numbers, targets, hidden, classes, **options)


def backpropagated(rig):
    before = rig.weights.astype(np.float64)
    rig.train()
    return before, before - rig.weights


def assert_gradient_matches_central_differences(rig):
    weights, gradient = backpropagated(rig)
    expected = np.zeros_like(weights)
    for place in rig.places():
        nudge = np.zeros_like(weights)
        nudge[place] = 1e-6
        expected[place] = (
            rig.textbook_loss(weights + nudge) - rig.textbook_loss(weights - nudge)
        ) / 2e-6
    assert np.abs(expected).max() > 1e-3
    np.testing.assert_allclose(gradient, expected, rtol=2e-4, atol=2e-6)
    total, rows = rig.learner.loss
    assert total / rows == pytest.approx(rig.textbook_loss(weights), rel=1e-5)


@pytest.mark.parametrize("steepness", [0.5, 1.0, 2.0])
@pytest.mark.parametrize("encoding", SETTINGS["encoding"].schema["enum"])
@pytest.mark.parametrize("loss", SETTINGS["loss"].schema["enum"])
@pytest.mark.parametrize("activation", SETTINGS["activation"].schema["enum"])
def test_gradient_of_every_kind_of_network(activation, loss, encoding, steepness):
    rig = random_rig(activation=activation, loss=loss, encoding=encoding, steepness=steepness)
    assert_gradient_matches_central_differences(rig)


@pytest.mark.parametrize("loss", SETTINGS["loss"].schema["enum"])
@pytest.mark.parametrize(
    "variation",
    [
        {"sigmoid_range": (-1.0, 2.0)},
        {"sigmoid_range": (-1.0, 2.0), "encoding": "floor"},
        {"bias_input": -1},
        {"bias_input": 0},
        {"hidden": ()},
        {"classes": 2, "encoding": "floor"},
        {"classes": 19, "hidden": (18,), "rows": 20},
        {"rows": 600},
        {"codes": [0, 2, 1, 2, 2, 0, 3]},
        {"codes": [0, 2, 1, 2, 2, 0, 3], "plan": {"eager_inputs": 4}},
    ],
    ids=str,
)
def test_gradient_with_other_options(variation, loss):
    assert_gradient_matches_central_differences(random_rig(loss=loss, **variation))


@pytest.mark.parametrize("encoding", ["argmax", "floor"])
def test_gradient_with_class_weights_and_smoothed_targets(encoding):
    rig = random_rig(loss="cross_entropy", encoding=encoding, classes=2)
    rig.goal = rig.goal._replace(class_weights=np.array([0.5, 3]), low_target=0.1, high_target=0.9)
    assert_gradient_matches_central_differences(rig)


@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "elu"])
def test_gradient_under_dropout_is_that_of_the_thinned_network(activation):
    def rig():
        return random_rig(activation=activation, loss="cross_entropy", plan={"dropout": 0.4})

    def loss_at(weights):
        moved = rig()
        moved.weights[:] = weights
        moved.train()
        return moved.learner.loss[0] / moved.learner.loss[1]

    weights, gradient = backpropagated(rig())
    step = 0.003 * gradient / np.linalg.norm(gradient)
    slope = (loss_at(weights + step) - loss_at(weights - step)) / 0.006
    assert slope == pytest.approx(np.linalg.norm(gradient), rel=2e-3)
    assert loss_at(weights) != pytest.approx(rig().textbook_loss(weights), rel=1e-3)
