"""Mistakes that are common in tutorials on backpropagation, and that we must not make."""

import numpy as np
import pytest

from classifyd.network.architecture import Layer
from classifyd.network.initial import draw_layer
from classifyd.network.outputs import floor_class
from tests.network.rig import Rig, logistic


def outputs_with_net_inputs(nets, classes=None, target=0, **options):
    rig = Rig([[0.0]], [target], [], classes or len(nets), **options)
    rig.layers[0].biases[:] = nets
    return rig


def test_the_error_goes_back_through_the_weights_of_the_forward_pass():
    rig = Rig([[1.0]], [0], [1], 2, plan={"learning_rate": 100.0})
    rig.layers[1].weights[:] = 0
    hidden = rig.layers[0].weights.copy()
    rig.train()
    assert np.abs(rig.layers[1].weights).min() > 1
    np.testing.assert_array_equal(rig.layers[0].weights, hidden)


def test_the_slope_includes_the_steepness():
    rig = outputs_with_net_inputs([0, 0], steepness=3.0)
    rig.train()
    np.testing.assert_allclose(rig.layers[0].biases, [3 * 0.25 * 0.4, 3 * 0.25 * -0.4], rtol=1e-6)


def test_a_ranged_sigmoid_spans_its_range():
    rig = outputs_with_net_inputs([-50, 0, 1, 50], sigmoid_range=(-1.0, 3.0))
    np.testing.assert_allclose(rig.predict().activations, [[-1, 1, -1 + 4 * logistic(1), 3]], 1e-6)


def test_an_activation_of_one_is_the_last_class():
    prediction = outputs_with_net_inputs([100], classes=5, encoding="floor").predict()
    assert (prediction.activations[0, 0], prediction.indices[0]) == (1.0, 4)


@pytest.mark.parametrize(
    ("activation", "index"), [(0.0, 0), (0.2, 1), (0.34, 1), (0.6, 3), (0.8, 4)]
)
def test_an_interval_includes_its_lower_edge(activation, index):
    assert floor_class(activation, 5) == index


def test_the_largest_activation_is_found_when_all_are_negative():
    prediction = outputs_with_net_inputs([-3, -2, -1, -4], sigmoid_range=(-1.0, 1.0)).predict()
    assert prediction.activations.max() < 0
    assert prediction.indices[0] == 2


def test_the_first_of_equal_activations_wins():
    assert outputs_with_net_inputs([0, 2, 2]).predict().indices[0] == 1


@pytest.mark.parametrize("loss", ["squared_error", "cross_entropy"])
def test_neuron_i_is_class_i(loss):
    rig = outputs_with_net_inputs([0] * 5, target=1, loss=loss)
    rig.train()
    assert np.sign(rig.layers[0].biases).tolist() == [-1, 1, -1, -1, -1]


def drawn(method, inputs, neurons, input_range=(-1.0, 1.0)):
    layer = Layer(np.empty((inputs, neurons), np.float32), np.empty(neurons, np.float32))
    draw_layer(layer, method, np.random.default_rng(0), fan_in=inputs, input_range=input_range)
    return layer


@pytest.mark.parametrize(("method", "bound"), [("uniform", 0.5), ("fan_in", 0.1), ("glorot", 0.2)])
def test_initial_weights_shrink_with_the_number_of_inputs(method, bound):
    weights = drawn(method, 100, 50).weights
    assert (weights.min(), weights.max()) == pytest.approx((-bound, bound), rel=0.01)


def test_he_weights_have_a_variance_of_two_over_the_inputs():
    assert drawn("he", 200, 100).weights.std() == pytest.approx(0.1, rel=0.02)


def test_nguyen_widrow_weights_are_rescaled_for_the_range_of_the_inputs():
    length = 0.7 * 9 ** (1 / 2)
    stated, rescaled = drawn("nguyen_widrow", 2, 9), drawn("nguyen_widrow", 2, 9, (0.0, 1.0))
    np.testing.assert_allclose(np.linalg.norm(stated.weights, axis=0), length, rtol=1e-5)
    np.testing.assert_allclose(stated.biases[[0, -1]], [-length, length], rtol=1e-5)
    point = np.array([0.2, 0.9])
    np.testing.assert_allclose(
        point @ rescaled.weights + rescaled.biases,
        (2 * point - 1) @ stated.weights + stated.biases,
        atol=1e-5,
    )
