"""Held-out rows: stratified, never split from their repeats, and kept by later versions."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from classifyd.errors import Invalid
from classifyd.model.splits import BY_ROWS, split
from classifyd.tables.typed import Column, Features
from tests.model.datasets import QUICK, accuracy, blobs, codes_of, dataset, fit, take

FROZEN = {"learning_rate": 1e-12, "epochs": 1}


def held_by(data, scheme, members, fraction):
    return split(
        data, scheme, {"members": members, "validation_fraction": fraction, "seed": 0}
    ).held


def in_batches(data, size):
    origins = np.column_stack(np.divmod(np.arange(len(data.targets)), size))
    return replace(data, origins=(origins + np.array([0, 1])).astype(np.int32))


def test_members_hold_out_different_rows_and_the_same_share_of_each_class():
    data = dataset([0] * 360 + [1] * 40, np.arange(400))
    held = held_by(data, BY_ROWS, members=4, fraction=0.25)
    assert held.sum(axis=0).tolist() == [1] * 400
    assert [np.bincount(data.targets[own]).tolist() for own in held] == [[90, 10]] * 4


def test_equal_rows_stay_together_even_with_different_labels():
    data = dataset([0, 1] * 50 + [1, 0] * 50, [[row, -row] for row in range(100)] * 2)
    held = held_by(data, BY_ROWS, members=2, fraction=0.3)
    assert held.any()
    np.testing.assert_array_equal(held[:, :100], held[:, 100:])


def test_rows_uploaded_five_times_do_not_flatter_the_metrics():
    random = np.random.default_rng(0)
    noise = dataset(random.integers(0, 2, 300), random.normal(size=(300, 8)))
    assert fit(take(noise, [*range(300)] * 5)).metrics["accuracy"] < 0.62


@pytest.mark.parametrize("bits", [2, 6])
@pytest.mark.parametrize("batch_rows", [1, 10_000])
def test_every_row_of_a_repeated_truth_table_is_learned(bits, batch_rows):
    rows = np.array(list(product([0, 1], repeat=bits)) * 20)
    data = in_batches(dataset(rows.sum(axis=1) % 2, rows), batch_rows)
    outcome = fit(data)
    assert accuracy(outcome.classifier, data) == 1
    assert outcome.metrics["accuracy"] == 1


def test_every_entry_of_a_lookup_table_with_natural_repeats_is_learned():
    random = np.random.default_rng(0)
    codes = random.integers(0, 150, 3000)
    data = dataset(random.integers(0, 4, 150)[codes], random.normal(size=150)[codes], codes)
    assert accuracy(fit(data).classifier, data) == 1


def test_a_child_holds_out_the_rows_that_its_parent_held_out():
    data = blobs(600)
    parent = fit(take(data, range(300)), **QUICK).classifier
    child = fit(data, parent, seed=5, epochs=1).classifier
    before, after = parent.holdout.held_out(take(data, range(300))), child.holdout.held_out(data)
    np.testing.assert_array_equal(after[:, :300], before)
    assert before.any()
    assert after[:, 300:].any()
    with pytest.raises(Invalid, match="validation_fraction"):
        fit(data, parent, validation_fraction=0.3)


def test_a_child_learns_a_number_that_was_constant_for_its_parent():
    random = np.random.default_rng(0)
    numbers = random.normal(size=(800, 2))
    numbers[:300, 1] = 0
    data = dataset(np.r_[numbers[:300, 0], numbers[300:, 1]] > 0, numbers, classes=[0, 1])
    parent = fit(take(data, range(300))).classifier
    assert accuracy(fit(data, parent).classifier, take(data, range(300, 800))) > 0.9


def survey(noise):
    """2,000 answers to nine questions of yes or no. The first decides the label, but for noise."""
    random = np.random.default_rng(0)
    answers = random.integers(0, 2, (2000, 9))
    return dataset(answers[:, 0] ^ (random.random(2000) < noise), answers)


@pytest.mark.parametrize("uploads", [1, 2])
def test_natural_repeats_with_noisy_labels_get_honest_metrics(uploads):
    tables = (take(survey(noise), [*range(2000)] * uploads) for noise in (0.2, 0.5))
    useful, useless = (fit(in_batches(table, 2000)) for table in tables)
    assert useful.metrics["accuracy"] == pytest.approx(0.8, abs=0.03)
    assert useless.metrics["accuracy"] == pytest.approx(0.5, abs=0.04)
    assert (useful.beats_guessing, useless.beats_guessing) == (True, False)


def test_later_observations_leave_the_held_out_ones_as_they_were():
    data = in_batches(survey(0.2), 1500)
    holdout = fit(take(data, range(1500)), **QUICK).classifier.holdout
    before = holdout.held_out(take(data, range(1500)))
    np.testing.assert_array_equal(holdout.held_out(data)[:, :1500], before)
    assert before.any()


def test_a_child_of_a_version_trained_on_every_row_reports_no_metrics():
    parent = fit(blobs(), validation_fraction=0, **QUICK).classifier
    outcome = fit(blobs(), parent, epochs=1)
    assert (outcome.metrics, codes_of(outcome)) == (None, ["no_validation"])


@pytest.mark.parametrize("encoding", ["argmax", "floor"])
def test_new_columns_and_values_start_at_zero(encoding):
    data = blobs()
    # Each version fits its linear path and chooses its voters afresh.
    layers_only = {"linear_path": False, "pruning": 0}
    parent = fit(data, encoding=encoding, **QUICK, **layers_only).classifier
    old = data.features
    *numbers, category = data.columns
    category = replace(category, values=(*category.values, "new"))
    codes = np.column_stack([np.where(old.codes[:, 0] == 2, 3, old.codes[:, 0]), data.targets])
    added = (Column("more", "number"), Column("other", "category", ("a", "b", "c")))
    features = Features(np.column_stack([old.numbers, data.targets]), codes.astype(np.int32))
    wider = replace(data, columns=(*numbers, category, *added), features=features)
    child = fit(wider, parent, **FROZEN, **layers_only).classifier
    assert (child.inputs.dense, child.inputs.sparse) > (parent.inputs.dense, parent.inputs.sparse)
    expected = parent.predict(replace(old, codes=features.codes[:, :1].copy())).activations
    np.testing.assert_allclose(child.predict(features).activations, expected, atol=1e-5)


def test_outputs_follow_their_classes_when_a_new_class_sorts_first():
    data = blobs(600)
    known = take(data, np.flatnonzero(data.targets > 0))
    parent = fit(replace(known, classes=("b", "c"), targets=known.targets - 1), **QUICK).classifier
    data = replace(data, classes=("a", "b", "c"))
    assert accuracy(fit(data, parent, **FROZEN).classifier, known) > 0.95
    assert accuracy(fit(data, parent).classifier, data) > 0.95


def test_under_floor_a_new_class_resets_the_output_layer():
    parent = fit(blobs(classes=2), encoding="floor", **QUICK).classifier
    reset = fit(blobs(), parent, **FROZEN).classifier
    (hidden, output), (old_hidden, _) = reset.members[0], parent.members[0]
    np.testing.assert_allclose(hidden.biases, old_hidden.biases, atol=1e-6)
    np.testing.assert_allclose(output.weights, 0, atol=1e-6)


@pytest.mark.parametrize("change", [{"hidden_layers": [8]}, {"encoding": "floor"}, {"members": 1}])
def test_a_changed_architecture_is_refused(change):
    parent = fit(blobs(), **QUICK).classifier
    with pytest.raises(Invalid, match=next(iter(change))):
        fit(blobs(), parent, **change)


def test_a_column_that_changed_its_kind_is_refused():
    parent = fit(blobs(), **QUICK).classifier
    with pytest.raises(Invalid, match="n1"):
        fit(dataset([0, 1], [1, 2], [0, 1]), parent)
