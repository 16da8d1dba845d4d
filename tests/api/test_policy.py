"""A network's policy fields are set, shown, reset and refused alike."""

import pytest

from classifyd.policy import Policy
from tests.harness import ok, problem

DEFAULTS = vars(Policy())
CHOSEN = {
    "validation": {"by": "time", "column": "created"},
    "class_map": {"a": "b"},
    "decision": {"min_accuracy": 0.95},
    "key": "id",
    "record_days": 30,
    "train_on": {"days": 365},
    "retrain_after_rows": 1000,
    "keep_versions": 5,
}


def policy_of(reply):
    return {name: ok(reply)[name] for name in DEFAULTS}


def test_fields_are_given_at_creation_or_later_and_null_restores_them(service):
    assert policy_of(service.get(service.network())) == DEFAULTS
    network = service.network(**CHOSEN)
    assert policy_of(service.get(network)) == CHOSEN
    change = {"validation": {"by": "rows"}, "train_on": {"rows": 10}}
    assert policy_of(service.patch(network, json=change)) == CHOSEN | change
    ok(service.patch(network, json=dict.fromkeys(CHOSEN)))
    assert policy_of(service.get(network)) == DEFAULTS


@pytest.mark.parametrize(
    ("patch", "cause"),
    [
        ({"validation": {"by": "group"}}, "column"),
        ({"validation": {"by": "rows", "column": "a"}}, "only with"),
        ({"validation": {"by": "time", "column": "label"}}, "is the label"),
        ({"class_map": {"a": ["b"]}}, "A class is"),
        ({"class_map": {"a\0": "b"}}, "NUL"),
        ({"class_map": {"a": "b\0"}}, "NUL"),
        ({"decision": {"miss_costs": {"a\0": 2}}}, "NUL"),
        ({"decision": {}}, "exactly one"),
        ({"decision": {"miss_costs": {"bad": 0}}}, "above 0"),
        ({"decision": {"min_accuracy": 95}}, "95% is 0.95"),
        ({"validation": "time"}, 'such as {"by": "time"}'),
        ({"class_map": {"a": " "}}, "blank"),
        ({"keep_versions": 0}, "at least 1."),
        ({"key": "label"}, "is the label"),
        ({"record_days": 1.5}, "record_days"),
        ({"train_on": {"days": 1, "rows": 1}}, "exactly one"),
        ({"keep_version": 1}, "keep_versions"),
    ],
)
def test_a_bad_value_is_refused_with_its_cause(service, patch, cause):
    network = service.network()
    response = service.patch(network, json=patch)
    problem(response, 422)
    assert cause in response.json()["detail"]
    assert policy_of(service.get(network)) == DEFAULTS
