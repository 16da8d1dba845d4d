"""Exports hold the whole version, and imports trust nothing."""

import copy
from dataclasses import replace

import numpy as np
import orjson
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

from classifyd.errors import Invalid, TooLarge
from classifyd.limits import Limits
from classifyd.model import from_json, from_safetensors, to_json, to_safetensors
from tests.model.datasets import QUICK, blobs, dataset, fit
from tests.model.test_terms import keys_of

BLOBS = blobs(90)
DATA = dataset(
    BLOBS.targets,
    BLOBS.features.numbers,
    BLOBS.features.codes,
    [" ".join(["red", f"w{row % 4}"][: row % 3]) for row in range(90)],
    classes=["a", 2, True],
)


def exported(classifier):
    return orjson.loads(orjson.dumps(to_json(classifier), option=orjson.OPT_SERIALIZE_NUMPY))


@pytest.fixture(scope="module")
def classifier():
    return fit(DATA, **QUICK | {"hidden_layers": [3], "bins": 2}, class_weights={"a": 3}).classifier


@pytest.mark.parametrize(
    "variation",
    [{}, {"encoding": "floor"}, {"recipe": "classic"}, {"hidden_layers": []}],
    ids=str,
)
@pytest.mark.parametrize("data", [DATA, dataset([0, 1], [1, 2]), dataset([0, 1], codes=[0, 1])])
def test_both_forms_give_back_the_same_version(data, variation):
    original = fit(data, **QUICK | variation).classifier
    stored = to_safetensors(original)
    for twin in from_safetensors(stored, Limits()), from_json(exported(original), Limits()):
        assert to_safetensors(twin) == stored
        assert twin.columns == original.columns
        assert list(map(type, twin.classes)) == list(map(type, original.classes))
        for ours, theirs in zip(
            twin.predict(data.features), original.predict(data.features), strict=True
        ):
            np.testing.assert_array_equal(ours, theirs)


def test_the_export_alone_reproduces_the_predictions(classifier):
    document, features = exported(classifier), DATA.features
    inputs = {name: np.array(value) for name, value in document["inputs"].items()}
    z = (features.numbers - inputs["centres"]) * inputs["scales"]
    z = (z / np.sqrt(1 + (z / 3) ** 2))[:, inputs["sources"]]
    dense = np.clip(z * inputs["slopes"] + inputs["intercepts"], inputs["lows"], inputs["highs"])
    dense = np.where(np.isnan(z), inputs["fills"], dense)
    is_word = np.array([document["columns"][owner]["kind"] == "text" for owner in inputs["owners"]])
    has = np.array([np.isin(inputs["keys"], keys_of(text)) for text in features.texts[0]]) & is_word
    groups = np.digitize(inputs["keys"], [2**18, 2**30])
    words = (
        document["settings"]["text_scale"]
        * has
        / np.sqrt((has @ (groups[:, None] == groups).astype(int)).clip(min=1))
    )
    sparse = np.where(is_word, words, features.codes == inputs["keys"])
    nets = []
    for member in document["members"][: document["voters"]]:
        values = np.hstack([dense, sparse])
        for layer in member["layers"]:
            net = values @ layer["weights"] + layer["biases"]
            values = np.maximum(net, 0)
        nets.append(net)
    paths = [
        np.hstack([dense, sparse]) @ path["weights"] + path["biases"] for path in document["linear"]
    ]
    net = np.mean(nets, axis=0) + np.mean(paths, axis=0)
    powers = np.exp(net / document["temperature"]) / document["class_weights"]
    expected = powers / powers.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(classifier.predict(features).probabilities, expected, atol=1e-5)


def changed(document, path, value):
    document = target = copy.deepcopy(document)
    for step in path[:-1]:
        target = target[step]
    target[path[-1]] = value
    return document


LAYER = ("members", 0, "layers", 0)


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        (("format",), 99, "format 99"),
        (("encoding",), "floor", "encoding"),
        (("label",), "n0", "different names"),
        (("classes",), ["a", "a", "b"], "different labels"),
        (("classes",), ["a", "b"], "shape"),
        (("classes", 0), None, "cannot be a class"),
        (("classes", 0), "\ud800", "cannot be a class"),
        (("temperature",), 0, "temperature"),
        (("voters",), 0, "voters"),
        (("class_weights", 0), 0, "class weight"),
        (("linear", 0, "biases"), [1.0], "shape"),
        (("settings", "activation"), "swish", "activation"),
        (("settings", "steepness"), None, "steepness"),
        (("settings", "hidden_layers"), [4], "shape"),
        (("members",), [], "2 members"),
        (("members", 0, "layers"), [], "2 layers"),
        ((*LAYER, "weights", 0), [1.0], "ragged"),
        ((*LAYER, "weights", 0, 0), float("nan"), "not finite"),
        ((*LAYER, "weights", 0, 0), 1e300, "not finite"),
        ((*LAYER, "biases", 0), "1", "wrong type"),
        (("inputs", "sources", 0), 2, "out of range"),
        (("inputs", "sources", 0), -1, "out of range"),
        (("inputs", "sources", 0), 2**32, "out of range"),
        (("inputs", "sources", 0), 0.5, "wrong type"),
        (("inputs", "owners", 0), 4, "out of range"),
        (("inputs", "keys", 0), 2**31, "out of range"),
        (("inputs", "centres"), [0.0], "shape"),
        (("holdout", "starts"), [[0]], "shape"),
        (("columns", 0), "n0", "column"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_a_wrong_export_is_refused_with_the_cause(classifier, path, value, cause):
    with pytest.raises(Invalid, match=cause) as caught:
        from_json(changed(exported(classifier), path, value), Limits())
    assert caught.value.code == "invalid_export"


JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=4,
)


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(data=st.data(), junk=JUNK)
def test_any_changed_export_is_refused_or_predicts(classifier, data, junk):
    document = part = exported(classifier)
    path = []
    while isinstance(part, dict | list) and part and (not path or data.draw(st.integers(0, 3))):
        path.append(
            data.draw(st.sampled_from(list(part) if isinstance(part, dict) else range(len(part))))
        )
        part = part[path[-1]]
    try:
        imported = from_json(changed(document, path, junk), Limits())
    except (Invalid, TooLarge) as error:
        assert error.code in ("invalid_export", "too_many_parameters")
    else:
        assert np.isfinite(imported.predict(DATA.features).probabilities).all()


def test_weights_that_overflow_still_give_probabilities(classifier):
    huge = replace(classifier, weights=np.sign(classifier.weights) * np.float32(3e38))
    prediction = from_json(exported(huge), Limits()).predict(DATA.features)
    np.testing.assert_allclose(prediction.probabilities.sum(axis=1), 1, atol=1e-6)


def test_bytes_that_are_not_a_version_are_refused(classifier):
    stored = to_safetensors(classifier)
    foreign = safetensors.numpy.save({"weights": np.zeros(3)})
    for data in b"", b"{}", stored[:-1], stored.replace(b'"F32"', b'"I32"', 1)[1:], foreign:
        with pytest.raises(Invalid, match="safetensors"):
            from_safetensors(data, Limits())


@pytest.mark.parametrize("limit", [{"max_parameters": 10}, {"max_classes": 2}, {"max_columns": 3}])
def test_an_import_keeps_to_the_limits(classifier, limit):
    with pytest.raises(TooLarge):
        from_safetensors(to_safetensors(classifier), Limits(**limit))
