"""Whole steps, against arithmetic done by hand and against scikit-learn."""

import copy

import numpy as np
import pytest
from sklearn.neural_network import MLPClassifier

from tests.network.rig import Rig


def two_two_two(**plan):
    rig = Rig([[1.0, 0.5]], [0], [2], 2, plan={"learning_rate": 0.5, **plan})
    (hidden, hidden_biases), (output, output_biases) = rig.layers
    hidden[:], hidden_biases[:] = [[0.2, -0.4], [0.6, 0.8]], [-0.5, 1.0]
    output[:], output_biases[:] = [[2.0, -1.0], [0.0, 1.0]], [-1.0, 0.5]
    return rig


def test_one_step_of_a_2_2_2_network_worked_by_hand():
    """
    Hidden:  net = (0.2 + 0.3 - 0.5, -0.4 + 0.4 + 1) = (0, 1);  A = (0.5, 0.731059)
    Output:  net = (1 + 0 - 1, -0.5 + 0.731059 + 0.5) = (0, 0.731059);  A = (0.5, 0.675038)
    Output signals, for the targets (0.9, 0.1):
        0.25 * 0.4 = 0.1;  0.219362 * -0.575038 = -0.126141
    Hidden signals:
        0.25 * (2 * 0.1 + 0.126141) = 0.081535;  0.196612 * -0.126141 = -0.024801
    Each weight then changes by 0.5 * signal * upstream activation.
    """
    rig = two_two_two()
    np.testing.assert_allclose(rig.predict().activations, [[0.5, 0.675038]], atol=1e-6)
    rig.train()
    expected = [
        ([[0.240768, -0.412400], [0.620384, 0.793800]], [-0.459232, 0.987600]),
        ([[2.025, -1.031535], [0.036553, 0.953892]], [-0.95, 0.436929]),
    ]
    for layer, (weights, biases) in zip(rig.layers, expected, strict=True):
        np.testing.assert_allclose(layer.weights, weights, atol=2e-6)
        np.testing.assert_allclose(layer.biases, biases, atol=2e-6)
    assert rig.learner.loss[0] == pytest.approx((0.4**2 + 0.575038**2) / 2, abs=1e-6)


def test_momentum_falls_in_equal_steps_to_its_final_value():
    rig = two_two_two(epochs=3, momentum=0.9, final_momentum=0.5)
    previous_change = 0
    for epoch, momentum in enumerate([0.9, 0.7, 0.5]):
        before, without = rig.weights.copy(), two_two_two()
        without.weights[:] = before
        without.train()
        rig.train(epoch, epoch + 1)
        np.testing.assert_allclose(
            rig.weights, without.weights + momentum * previous_change, atol=1e-6
        )
        previous_change = rig.weights - before


def test_weight_decay_shrinks_weights_and_spares_biases():
    plain, decayed, start = two_two_two(), two_two_two(weight_decay=0.2), two_two_two()
    plain.train()
    decayed.train()
    for usual, shrunk, first in zip(plain.layers, decayed.layers, start.layers, strict=True):
        np.testing.assert_allclose(shrunk.weights, usual.weights - 0.1 * first.weights, atol=1e-6)
        np.testing.assert_array_equal(shrunk.biases, usual.biases)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("solver", "momentum"), [("sgd", 0.9), ("adam", 0.9), ("adam", 0.0)])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("sigmoid", "logistic"), ("tanh", "tanh"), ("relu", "relu"), ("linear", "identity")],
)
def test_agreement_with_scikit_learn_from_the_same_weights(ours, theirs, solver, momentum):
    random = np.random.default_rng(0)
    numbers, targets = random.normal(size=(50, 5)), np.arange(50) % 4
    peer = MLPClassifier(
        (70, 9),
        activation=theirs,
        solver=solver,
        alpha=0,
        batch_size=16,
        learning_rate_init=0.002,
        momentum=momentum,
        beta_1=momentum,
        nesterovs_momentum=False,
        shuffle=False,
        max_iter=5,
        warm_start=True,
        random_state=0,
    ).fit(numbers, targets)
    plan = {"epochs": 5, "batch_size": 16, "learning_rate": 0.002, "adam": solver == "adam"}
    plan |= {"momentum": momentum, "final_momentum": momentum}
    rig = Rig(numbers, targets, [70, 9], 4, activation=ours, loss="cross_entropy", plan=plan)
    for layer, weights, biases in zip(rig.layers, peer.coefs_, peer.intercepts_, strict=True):
        layer.weights[:], layer.biases[:] = weights, biases
    np.testing.assert_allclose(rig.predict().probabilities, peer.predict_proba(numbers), atol=1e-6)

    before = copy.deepcopy(peer.coefs_)
    peer.fit(numbers, targets)
    rig.train(0, 5 * 4)
    for layer, weights, earlier in zip(rig.layers, peer.coefs_, before, strict=True):
        assert np.abs(weights - earlier).max() > 5e-4
        np.testing.assert_allclose(layer.weights, weights, atol=2e-5)


def test_every_epoch_visits_every_row_once_in_a_new_order():
    rig = Rig(np.zeros((40, 1)), [0, 1] * 20, [], 2, plan={"epochs": 2, "shuffle": True})
    orders = []
    for epoch in range(2):
        rig.train(epoch, epoch + 1)
        orders.append(rig.learner.order.tolist())
    assert sorted(orders[0]) == sorted(orders[1]) == list(range(40))
    assert list(range(40)) != orders[0] != orders[1]


@pytest.mark.parametrize(("step", "share"), [(0, 0.1), (4, 0.9), (52, 0.5), (99, 0.005 / 0.95)])
def test_a_linear_schedule_warms_up_and_then_falls_to_zero(step, share):
    start, constant = two_two_two(), two_two_two()
    scheduled = two_two_two(epochs=100, linear_schedule=True)
    constant.train()
    scheduled.train(step, step + 1)
    change = constant.weights - start.weights
    np.testing.assert_allclose(scheduled.weights, start.weights + share * change, atol=1e-6)


def test_half_way_through_fading_a_quarter_of_the_restraint_is_left():
    fading = two_two_two(epochs=10, fading=True, weight_decay=0.4, dropout=0.8)
    steady = two_two_two(epochs=10, weight_decay=0.1, dropout=0.2)
    for rig in fading, steady:
        rig.train(5, 6)
    np.testing.assert_allclose(fading.weights, steady.weights, atol=1e-6)


def test_a_step_under_text_dropout_is_that_of_a_text_of_the_kept_terms():
    terms = np.arange(400, dtype=np.int32)

    def changes(values, text_dropout):
        rig = Rig([[1.0]], [0], [3], 2, codes=[400], plan={"text_dropout": text_dropout})
        text = {"word_starts": np.array([0, 400]), "word_inputs": 1 + terms}
        rig.rows = rig.rows._replace(**text, word_values=values.astype(np.float32))
        before = rig.layers[0].weights.copy()
        rig.train()
        return rig.layers[0].weights - before

    thinned = changes(np.full(400, 0.03), 0.25)
    kept = thinned[1 + terms].any(axis=1)
    assert kept.mean() == pytest.approx(0.75, abs=0.06)
    np.testing.assert_allclose(thinned, changes(kept * 0.04, 0.0), atol=1e-6)


def test_the_average_follows_the_weights_over_its_share_of_the_steps():
    rig = two_two_two(epochs=100, averaging=0.04)
    rig.train(0, 20)
    average = rig.learner.parameters.average
    before = average.copy()
    rig.train(20, 21)
    assert np.abs(rig.weights - before).max() > 1e-3
    np.testing.assert_allclose(average, before + (rig.weights - before) / 4, atol=1e-6)
