"""What each recipe learns, from the smallest tables to awkward ones."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_digits

from classifyd.errors import TrainingFailed
from classifyd.settings import FROM_THE_DATA, RECIPES, SETTINGS, check_settings
from tests.model.datasets import QUICK, accuracy, blobs, codes_of, dataset, fit, take

ENCODINGS = ["argmax", "floor"]
XOR = dataset([0, 1, 1, 0], [[0, 0], [0, 1], [1, 0], [1, 1]])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("recipe", ["classic", "auto"])
def test_xor_is_learned_on_the_defaults(recipe, encoding, seed):
    outcome = fit(XOR, recipe=recipe, encoding=encoding, seed=seed)
    assert accuracy(outcome.classifier, XOR) == 1
    assert (outcome.metrics, outcome.beats_guessing) == (None, None)
    assert codes_of(outcome) == ["no_validation"]
    assert 0.7 < outcome.classifier.predict(XOR.features).confidences.min() < 0.99


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_xor_is_not_learned_without_a_hidden_layer(encoding):
    outcome = fit(XOR, recipe="classic", encoding=encoding, hidden_layers=[])
    assert accuracy(outcome.classifier, XOR) <= 0.75


@pytest.mark.parametrize("loss", ["cross_entropy", "squared_error"])
@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("recipe", RECIPES)
def test_every_recipe_learns_five_classes_with_honest_probabilities(recipe, encoding, loss):
    outcome = fit(blobs(1000, 5), recipe=recipe, encoding=encoding, loss=loss)
    unseen = blobs(1000, 5, seed=1)
    prediction = outcome.classifier.predict(unseen.features)
    assert accuracy(outcome.classifier, unseen) > 0.9
    assert prediction.confidences.mean() == pytest.approx(
        accuracy(outcome.classifier, unseen), abs=0.05
    )
    np.testing.assert_allclose(prediction.probabilities.sum(axis=1), 1, atol=1e-6)
    decoded = prediction.activations.argmax(axis=1)
    if encoding == "floor":
        decoded = np.minimum(np.floor(prediction.activations[:, 0] * 5), 4)
    np.testing.assert_array_equal(prediction.indices, decoded)


VARIATIONS = [
    *(
        {name: option}
        for name in ("activation", "init", "scaling")
        for option in SETTINGS[name].schema["enum"]
    ),
    {"optimizer": "sgd"},
    {"optimizer": "sgd", "momentum": 0.8, "final_momentum": 0.2},
    {"activation": "sigmoid", "steepness": 2, "sigmoid_range": [-1, 1]},
    {"loss": "squared_error", "targets": [0, 1]},
    {"bias_input": -1},
    {"bias_input": 0},
    {"shuffle": False},
    {"hidden_layers": []},
    {"batch_size": 10**9, "epochs": 300},
    {"members": 3, "validation_fraction": 0.5},
    {"class_weights": "balanced"},
]


@pytest.mark.parametrize("variation", VARIATIONS, ids=str)
def test_any_setting_overrides_the_recipe(variation):
    classifier = fit(blobs(), **QUICK | {"epochs": 60} | variation).classifier
    assert accuracy(classifier, blobs(seed=1)) > 0.9
    assert variation.items() <= classifier.settings.items()
    assert classifier.settings.keys() == SETTINGS.keys()
    assert FROM_THE_DATA not in check_settings(classifier.settings).values()


def test_auto_reads_handwritten_digits():
    digits = dataset(*load_digits(return_X_y=True)[::-1])
    order = np.random.default_rng(0).permutation(len(digits.targets))
    outcome = fit(take(digits, order[:1200]))
    measured = accuracy(outcome.classifier, take(digits, order[1200:]))
    assert measured > 0.97
    assert outcome.metrics["accuracy"] == pytest.approx(measured, abs=0.02)


def test_twenty_rows_are_all_trained_on():
    outcome = fit(blobs(20, 2))
    assert codes_of(outcome) == ["no_validation"]
    assert accuracy(outcome.classifier, blobs(200, 2, seed=1)) > 0.9


def test_a_class_with_one_row_is_learned_and_one_with_none_is_never_predicted():
    data = blobs(200, 2)
    data.features.numbers[0], data.targets[0] = (9, 9), 2
    outcome = fit(replace(data, classes=(0, 1, 2, 3)))
    predicted = outcome.classifier.predict(data.features).indices
    assert predicted[0] == 2
    assert 3 not in predicted
    assert [entry["support"] for entry in outcome.metrics["per_class"]][2:] == [0, 0]


def test_five_hundred_classes_of_four_rows():
    random = np.random.default_rng(0)
    centres, targets = random.normal(size=(500, 12)), np.arange(2500) % 500
    data = dataset(targets, centres[targets] + random.normal(0, 0.1, (2500, 12)))
    outcome = fit(take(data, range(2000)), members=2)
    assert accuracy(outcome.classifier, take(data, range(2000, 2500))) > 0.95
    assert outcome.metrics["accuracy"] > 0.9


@pytest.mark.parametrize("class_weights", [None, "balanced"])
def test_a_useful_model_of_rare_positives_beats_guessing(class_weights):
    random = np.random.default_rng(0)
    targets = (np.arange(4000) % 100 == 0).astype(int)
    data = dataset(targets, random.normal(size=(4000, 3)) + 1.2 * targets[:, np.newaxis])
    outcome = fit(data, **({"class_weights": class_weights} if class_weights else {}))
    assert outcome.beats_guessing
    assert outcome.metrics["roc_auc"] > 0.85
    if class_weights:
        assert outcome.metrics["per_class"][1]["recall"] > 0.6
    else:
        chances = outcome.classifier.predict(data.features).probabilities[:, 1]
        assert chances.mean() == pytest.approx(0.01, abs=0.004)


@pytest.mark.parametrize("seed", range(3))
def test_noise_is_no_better_than_guessing(seed):
    random = np.random.default_rng(seed)
    outcome = fit(dataset(random.integers(0, 2, 600), random.normal(size=(600, 5))))
    assert outcome.beats_guessing is False
    assert set(codes_of(outcome)) - {"class_never_answered"} == {"no_better_than_guessing"}


def test_floor_warns_of_text_classes_without_a_declared_order():
    data = replace(blobs(), classes=("high", "low", "mid"))
    (warning,) = fit(data, encoding="floor", **QUICK).warnings
    assert "`classes`" in warning.message
    assert "`argmax`" in warning.message
    assert not fit(replace(data, classes_declared=True), encoding="floor", **QUICK).warnings
    assert not fit(blobs(), encoding="floor", **QUICK).warnings


def test_importance_ranks_the_column_that_tells_the_class_first():
    importance = fit(blobs(600)).importance
    assert importance.keys() == {"n0", "n1", "c0"}
    assert importance["n0"] > 0.8
    assert sum(importance.values()) == pytest.approx(1)


@pytest.mark.parametrize("recipe", RECIPES)
def test_divergence_fails_and_says_what_to_try(recipe):
    with pytest.raises(TrainingFailed, match="learning_rate") as caught:
        fit(blobs(), recipe=recipe, optimizer="sgd", learning_rate=1e9)
    assert caught.value.code == "diverged"
