import jsonschema_rs
import pytest

from classifyd.errors import Invalid
from classifyd.settings import FROM_THE_DATA, RECIPES, SETTINGS, check_settings, with_defaults


def refusal(given):
    with pytest.raises(Invalid) as caught:
        check_settings(given)
    return caught.value


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_recipes_own_defaults_are_valid_settings(recipe):
    full = with_defaults({"recipe": recipe})
    fixed = {name: value for name, value in full.items() if value not in (None, FROM_THE_DATA)}
    assert check_settings(fixed) == fixed
    for name, value in fixed.items():
        assert jsonschema_rs.is_valid(SETTINGS[name].schema, value)


def test_only_what_was_given_comes_back_and_null_is_not_given():
    assert check_settings({"epochs": 3, "dropout": None}) == {"epochs": 3}


def test_an_unknown_setting_suggests_the_nearest():
    error = refusal({"learningrate": 0.1})
    assert error.code == "unknown_setting"
    assert "'learning_rate'" in error.detail


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("epochs", 1.7),
        ("epochs", 2.0),
        ("epochs", True),
        ("epochs", "3"),
        ("epochs", 0),
        ("learning_rate", 0),
        ("learning_rate", float("nan")),
        ("learning_rate", float("inf")),
        ("dropout", 1),
        ("shuffle", 1),
        ("bias_input", True),
        ("bias_input", 2),
        ("activation", "rleu"),
        ("recipe", ["auto"]),
        ("hidden_layers", 16),
        ("hidden_layers", [16, 0]),
        ("sigmoid_range", [1, 0]),
        ("sigmoid_range", [0]),
        ("targets", [0.1, 1.5]),
        ("class_weights", "equal"),
        ("class_weights", {"a": -1}),
        ("seed", 10**400),
    ],
)
def test_a_wrong_value_is_refused_by_name(name, value):
    error = refusal({name: value})
    assert error.code == "invalid_setting"
    assert repr(name) in error.detail


@pytest.mark.parametrize(
    "given",
    [
        {"momentum": 0.5},
        {"recipe": "classic", "optimizer": "adam", "final_momentum": 0.5},
        {"recipe": "plain", "targets": [0, 1]},
        {"recipe": "classic", "label_smoothing": 0.1},
        {"patience": 3, "validation_fraction": 0},
    ],
)
def test_settings_that_contradict_each_other_are_refused(given):
    assert refusal(given).code == "conflicting_settings"
