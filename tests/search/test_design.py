"""Which rows a search uses for what, and which settings it proposes."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from classifyd.model.validation.choice import Choice
from classifyd.search.bookkeeping import learns_from
from classifyd.search.design import design_search
from classifyd.search.proposals import propose
from classifyd.search.space import applied, extremes
from classifyd.search.verdicts import winning_changes
from classifyd.settings import RECIPES
from classifyd.store.records.jobs import Plan
from tests.model.datasets import fit, run
from tests.tables.pipeline import Network, labelled


@pytest.fixture(scope="module")
def noise():
    """Labels that only memory can predict, with a third of the rows repeated."""
    random = np.random.default_rng(0)
    columns = {f"x{place}": random.normal(size=600).round(3).tolist() for place in range(8)}
    rows = labelled(**columns, label=random.choice(["a", "b"], 600).tolist())
    return Network(rows + rows[:200]).dataset()


def designed(dataset, settings=None, space=None, fixed=()):
    plan = Plan("label", settings=settings or {}, search={"space": space}, fixed=fixed)
    return design_search(dataset, Choice(), None, plan)


@pytest.mark.parametrize("space", [None, {"members": [1, 2]}])
def test_no_trial_sees_a_reserved_row_and_no_repeat_straddles_a_split(noise, space):
    design = designed(noise, space=space)
    reserved = set(noise.row_hashes[design.reserved])
    assert 100 < len(reserved) < 140
    for each in design.rounds:
        trained = set(each.dataset.row_hashes)
        validated = set(each.validation.row_hashes) if each.validation else set()
        assert len(reserved) + len(trained) + len(validated) == len(reserved | trained | validated)
        assert reserved | trained | validated == set(noise.row_hashes)


def test_trials_of_any_shape_are_measured_on_the_same_rows(noise):
    for each in designed(noise).rounds:
        held = [
            fit(each.dataset, **{"epochs": 1} | changes | each.overrides).classifier.holdout
            for changes in ({}, {"encoding": "floor", "hidden_layers": []}, {"recipe": "plain"})
        ]
        assert len({holdout.held_out(each.dataset).tobytes() for holdout in held}) == 1


def test_reserved_rows_alone_are_measured_by_members_that_did_not_learn_them(noise):
    reserved = designed(noise).reserved
    outcome = run(noise, {"epochs": 1}).finish(among=reserved)
    assert outcome.measured.rows.tolist() == np.flatnonzero(reserved).tolist()
    assert outcome.metrics["rows"] == outcome.validation["rows"] == reserved.sum()
    # Early stopping would learn no noise, so each member is trained to the end on its own rows.
    plain = {"scaling": "none", "bins": 0, "hidden_layers": [64, 64]}
    to_the_end = {"epochs": 150, "members": 1, "validation_fraction": 0, "dropout": 0}
    untrained = fit(noise, epochs=1, **plain).classifier
    held = untrained.holdout.held_out(noise)
    members = [
        fit(noise.take(np.flatnonzero(~own)), **plain | to_the_end).classifier.weights[0]
        for own in held
    ]
    classifier = replace(untrained, weights=np.array(members))
    together = classifier.predict(noise.features).indices == noise.targets
    rows, apart = classifier.predict_by(noise.features, held)
    assert (apart.indices == noise.targets[rows]).mean() < 0.65 < 0.75 < together.mean()


@pytest.mark.parametrize(("gain", "changes"), [(0.01, {}), (0.2, {"dropout": 0.4})])
def test_the_jobs_own_settings_stay_unless_beaten_by_more_than_chance(gain, changes):
    def trial(number, losses, changes):
        rounds = [{"rows": 20, "log_loss": losses.mean(), "blocks": losses.tolist()}]
        return SimpleNamespace(trial=number, findings={"changes": changes, "rounds": rounds})

    own = np.linspace(0.5, 1.5, 20)
    better = own - gain + np.tile([-0.1, 0.1], 10)
    assert winning_changes([trial(1, own, {}), trial(2, better, {"dropout": 0.4})], 30) == changes


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_default_space_is_valid_and_holds_the_first_trial(noise, recipe):
    design = designed(noise, {"recipe": recipe})
    assert list(extremes(design.own, design.space))
    for name, dimension in design.space.items():
        value = design.resolved[name]
        ranged = isinstance(dimension, dict)
        assert dimension["low"] <= value <= dimension["high"] if ranged else value in dimension


def test_a_trial_keeps_the_jobs_defaults_unless_it_calls_for_others(noise):
    design = designed(noise, space={"optimizer": ["adam", "sgd"], "dropout": [0.4]})
    rate = design.resolved["learning_rate"]
    assert design.settings_with({"dropout": 0.4})["learning_rate"] == rate
    assert "learning_rate" not in design.settings_with({"optimizer": "sgd"})


def test_a_networks_poor_setting_is_searched_as_far_as_its_default(noise):
    usual = designed(noise).resolved["learning_rate"]
    span = designed(noise, {"learning_rate": 1e-7}).space["learning_rate"]
    assert span["low"] < 1e-7 < usual < span["high"]


def test_a_setting_is_proposed_only_with_the_one_it_needs(noise):
    design = designed(
        noise,
        {"beta2": 0.9},
        {"optimizer": ["adam", "sgd"], "momentum": {"low": 0.1, "high": 0.8}},
    )
    proposed = [applied(design.own, propose(design, n, 30, [])) for n in range(2, 12)]
    assert {frozenset(each) for each in proposed} == {
        frozenset({"beta2"}),
        frozenset({"optimizer", "momentum"}),
    }


def test_proposals_gather_where_trials_did_well_and_avoid_where_they_failed(noise):
    def ended(dropout):
        rounds = [{"rows": 1, "log_loss": abs(dropout - 0.6)}] if dropout > 0.3 else []
        findings = {"changes": {"dropout": dropout}, "rounds": rounds}
        return SimpleNamespace(state="succeeded" if rounds else "failed", findings=findings)

    design = designed(noise, space={"dropout": {"low": 0, "high": 0.9}})
    earlier = [ended(float(dropout)) for dropout in np.linspace(0, 0.9, 19)]
    proposed = [propose(design, number, 40, earlier)["dropout"] for number in range(20, 30)]
    assert len(set(proposed)) > 5 and all(0.4 < dropout < 0.8 for dropout in proposed)


def test_each_trial_learns_only_from_earlier_ones_and_several_can_run_at_once():
    seen = [learns_from(number, 30) for number in range(1, 31)]
    assert seen == sorted(seen) and (seen[:4], seen[-1]) == ([0, 1, 1, 2], 22)
