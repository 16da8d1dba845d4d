"""The input encoding, on ordinary and on awkward columns."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from classifyd.limits import Limits
from classifyd.model import from_safetensors, to_safetensors
from classifyd.network.outputs import floor_class
from classifyd.settings import SETTINGS
from classifyd.tables.typed import MISSING, UNSEEN, Features
from tests.model.datasets import QUICK, accuracy, blobs, dataset, fit, take

CELLS = st.floats(allow_infinity=False) | st.sampled_from([0.0, 1.0, 1e300, -1.7e308, 5e-324])


@pytest.mark.filterwarnings("error")
@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    trained=arrays(np.float64, (6, 2), elements=CELLS),
    asked=arrays(np.float64, (4, 2), elements=CELLS),
    scaling=st.sampled_from(SETTINGS["scaling"].schema["enum"]),
    encoding=st.sampled_from(["argmax", "floor"]),
)
def test_any_numbers_give_probabilities_and_survive_storage(trained, asked, scaling, encoding):
    data = dataset([0, 1, 2] * 2, trained)
    classifier = fit(data, **QUICK | {"epochs": 2}, scaling=scaling, encoding=encoding).classifier
    stored = from_safetensors(to_safetensors(classifier), Limits())
    prediction = stored.predict(Features(asked, np.empty((4, 0), np.int32)))
    assert all(np.isfinite(part).all() for part in prediction)
    assert prediction.probabilities.min() >= 0
    np.testing.assert_allclose(prediction.probabilities.sum(axis=1), 1, atol=1e-6)


@settings(derandomize=True, database=None)
@given(classes=st.integers(2, 2000), data=st.data())
def test_under_floor_every_target_decodes_to_its_class(classes, data):
    index = data.draw(st.integers(0, classes - 1))
    assert floor_class((index + 0.5) / classes, classes) == index
    assert 0 <= floor_class(data.draw(st.floats(0, 1)), classes) < classes


@pytest.mark.parametrize(
    ("scaling", "expected"),
    [
        ("unit", [0, 0.125, 0.25, 0.375, 1]),
        ("symmetric", [-1, -0.75, -0.5, -0.25, 1]),
        ("standard", np.array([-2.8, -1.8, -0.8, 0.2, 5.2]) / np.sqrt(7.76)),
        ("robust", [-1, -0.5, 0, 0.5, 3]),
        ("none", [1, 2, 3, 4, 9]),
    ],
)
def test_scalings(scaling, expected):
    numbers = np.array([1, 2, 3, 4, 9])
    inputs = fit(dataset([0, 0, 1, 1, 1], numbers), scaling=scaling, **QUICK).classifier.inputs
    np.testing.assert_allclose((numbers - inputs.centres) * inputs.scales, expected)


def test_one_huge_value_and_a_constant_column_do_no_harm():
    data = blobs()
    data.features.numbers[0, 0], data.features.numbers[:, 1] = 1e300, 7
    assert accuracy(fit(data).classifier, blobs(seed=1)) > 0.95


def test_being_missing_is_learned_from():
    targets = np.arange(200) % 2
    noise = np.random.default_rng(0).normal(size=200)
    as_number = dataset(targets, np.where(targets, np.nan, noise))
    as_category = dataset(targets, noise, np.where(targets, MISSING, 0))
    for data in as_number, as_category:
        assert accuracy(fit(data).classifier, data) == 1


def test_a_category_of_fifty_thousand_values_is_learned():
    random = np.random.default_rng(0)
    codes = random.permutation(200_000) % 50_000
    data = dataset(random.integers(0, 2, 50_000)[codes], random.normal(size=200_000), codes)
    outcome = fit(data, epochs=3)
    assert outcome.metrics["accuracy"] > 0.9
    assert outcome.classifier.nbytes < 50 * 2**20


def tickets(rows, seed):
    """Each row has some common words, and one of the many words that belong to its class."""
    random = np.random.default_rng(seed)
    letters = np.random.default_rng(0).choice(list("abcdefghijklmnop"), (1200, 7))
    vocabulary = list(map("".join, letters))
    telling = random.integers(0, 900, rows)
    filler = [random.choice(vocabulary[900:], random.integers(0, 9), False) for _ in range(rows)]
    texts = [
        " ".join([vocabulary[word], *rest]) for word, rest in zip(telling, filler, strict=True)
    ]
    return dataset(telling % 3, random.normal(size=rows), telling % 5, texts)


@pytest.fixture(scope="module")
def ticket_outcome():
    return fit(tickets(6000, seed=1))


def test_words_are_learned_from(ticket_outcome):
    assert accuracy(ticket_outcome.classifier, tickets(500, seed=2)) > 0.9
    assert ticket_outcome.importance["text"] > 0.8


def test_a_row_gets_exactly_the_same_answer_alone_and_from_any_thread(ticket_outcome):
    classifier, data = ticket_outcome.classifier, tickets(300, seed=3)
    together = classifier.predict(data.features).probabilities
    with ThreadPoolExecutor(4) as pool:
        alone = pool.map(lambda row: classifier.predict(take(data, [row]).features), range(300))
    np.testing.assert_array_equal([answer.probabilities[0] for answer in alone], together)


def test_unknown_values_and_words_add_nothing(ticket_outcome):
    data = dataset([0] * 3, [0] * 3, [UNSEEN, MISSING, 10**9], ["", "xyz", ""], values=5)
    first, *others = ticket_outcome.classifier.predict(data.features).probabilities
    np.testing.assert_array_equal(others, [first, first])


def test_no_rows_give_no_answers(ticket_outcome):
    prediction = ticket_outcome.classifier.predict(take(tickets(5, 0), []).features)
    assert prediction.probabilities.shape == (0, 3)


def test_features_of_other_columns_never_reach_a_kernel():
    classifier, features = fit(blobs(), **QUICK).classifier, blobs().features
    with pytest.raises(ValueError, match="columns"):
        classifier.predict(replace(features, numbers=features.numbers[:, :1]))
