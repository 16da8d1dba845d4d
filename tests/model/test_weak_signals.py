"""Where there is little to learn, the probabilities stay close to the true ones."""

import numpy as np
import pytest

from classifyd.limits import Limits
from classifyd.model.fitting.recipes import Size, resolve
from classifyd.model.fitting.task import prepare, resolve_for
from classifyd.model.inputs.codes import code_columns
from classifyd.model.inputs.left_out import LeftOut
from classifyd.model.splits import Scheme
from tests.model.datasets import dataset, fit

SMALL = {"hidden_layers": [16], "members": 4, "validation_fraction": 0.25, "epochs": 10}


def drawn(log_odds, seed, **columns):
    """Rows whose second class has those log-odds, and its true probabilities."""
    truth = 1 / (1 + np.exp(-log_odds))
    targets = np.random.default_rng([seed, 1]).random(len(truth)) < truth
    return dataset(targets.astype(int), **columns), truth


def divergence(classifier, data, truth):
    """The log loss that is expected beyond that of the true probabilities."""
    true = np.column_stack([1 - truth, truth])
    return (true * np.log(true / classifier.predict(data.features).probabilities)).sum(1).mean()


def rare_class(seed):
    numbers = np.random.default_rng(seed).normal(size=(4_000, 6))
    return drawn(numbers[:, 0] - numbers[:, 1] / 2 - 3.5, seed, numbers=numbers)


@pytest.mark.parametrize("encoding", ["argmax", "floor"])
def test_three_useful_columns_are_found_among_many(encoding):
    def wide(seed):
        numbers = np.random.default_rng(seed).normal(size=(300, 1_200))
        return drawn(3 * numbers[:, [5, 500, 999]].sum(axis=1), seed, numbers=numbers)

    outcome = fit(wide(0)[0], **SMALL, encoding=encoding)
    assert divergence(outcome.classifier, *wide(1)) < 0.08
    assert set(sorted(outcome.importance, key=outcome.importance.get)[-3:]) == {
        "n5",
        "n500",
        "n999",
    }


def test_a_rare_value_moves_the_answer_less_than_a_common_one():
    codes = np.concatenate([np.arange(2, 202).repeat(10), [0] * 40, [1] * 2])
    data, _ = drawn(np.where(codes < 2, 30, np.sin(codes)), 0, codes=codes)
    asked = dataset([0, 1, 0], codes=[0, 1, -2], values=202).features
    common, rare, unseen = fit(data, **SMALL).classifier.predict(asked).probabilities[:, 1]
    assert common > 0.8 and unseen < rare < 0.75 and unseen == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize("encoding", ["argmax", "floor"])
def test_class_weights_move_the_labels_and_not_the_probabilities(encoding):
    (data, _), (later, truth) = rare_class(0), rare_class(1)
    plain, balanced = (
        fit(data, **SMALL, encoding=encoding, class_weights=weights).classifier
        for weights in (None, "balanced")
    )
    assert plain.predict(later.features).indices.mean() < 0.02
    assert balanced.predict(later.features).indices.mean() > 0.2
    for classifier in plain, balanced:
        assert divergence(classifier, later, truth) < 0.004
        chances = classifier.predict(later.features).probabilities[:, 1]
        assert chances.mean() == pytest.approx(truth.mean(), rel=0.15)


def test_members_that_agree_need_not_all_answer():
    data, (later, truth) = rare_class(0)[0], rare_class(1)
    pruned, whole = (fit(data, **SMALL, pruning=share).classifier for share in (0.003, 0))
    assert pruned.voters < whole.voters == len(pruned.members)
    assert divergence(pruned, later, truth) < divergence(whole, later, truth) + 0.001


def test_members_that_differ_all_answer():
    numbers = np.random.default_rng(0).normal(size=(600, 4))
    data = dataset((numbers[:, 0] * numbers[:, 1] > 0).astype(int), numbers)
    assert fit(data, **SMALL | {"epochs": 30}).classifier.voters == 4


def test_a_member_judges_held_out_rows_without_the_other_members_paths():
    random = np.random.default_rng(0)
    data = dataset(random.integers(2, size=600), codes=np.arange(600) // 3)
    assert fit(data, **SMALL).metrics["log_loss"] > 0.68


def stores(seed):
    """n0 numbers 100 stores, each with its own rate; n1 is a whole quantity."""
    store, quantity = np.random.default_rng(seed).integers(100, size=(2, 4_000))
    effects = np.random.default_rng(9).normal(0, 1.5, 100)
    numbers = np.column_stack([store * 7 - 50, quantity])
    return drawn(effects[store] + (quantity - 50) / 20, seed, numbers=numbers)


def test_a_number_that_names_something_is_read_as_a_code_too():
    classifier = fit(stores(0)[0], **SMALL).classifier
    assert set(classifier.inputs.owners) == {0}
    assert divergence(classifier, *stores(1)) < 0.025
    child = fit(stores(2)[0], classifier, epochs=2).classifier
    assert divergence(child, *stores(1)) < 0.025
    assert fit(stores(0)[0], recipe="plain", epochs=1).classifier.inputs.sparse == 0


def test_a_useless_column_of_many_values_is_not_learned_by_heart():
    def crossed(seed, with_ids):
        random = np.random.default_rng(seed)
        numbers, ids = random.normal(size=(3_000, 2)), random.integers(700, size=3_000)
        codes = {"codes": ids, "values": 700} if with_ids else {}
        return drawn(3 * numbers[:, 0] * numbers[:, 1], seed, numbers=numbers, **codes)

    without, beside = (
        divergence(fit(crossed(0, with_ids)[0], **SMALL).classifier, *crossed(1, with_ids))
        for with_ids in (False, True)
    )
    assert beside < without + 0.003


def test_a_number_whose_values_differ_only_through_their_few_groups_is_no_code():
    random, groups = np.random.default_rng(0), np.arange(6_000) // 20
    numbers = np.column_stack([groups // 3, random.normal(size=6_000)])
    data, _ = drawn(random.normal(0, 2, 300)[groups], 0, numbers=numbers, codes=groups)
    assert code_columns(data, Scheme("rows")).keys() == {"n0"}
    by_group = prepare(data, {}, Scheme("group", "c0"), LeftOut(categories=(0,)), None, Limits())
    assert by_group.inputs.sparse == 0


def test_many_columns_of_0_and_1_leave_the_other_numbers_their_bins():
    random = np.random.default_rng(0)
    flags, measures = random.random((200, 900)) < 0.05, random.normal(size=(200, 900))
    mixed = np.column_stack([flags, measures[:, :3]])
    bins = [
        resolve_for(dataset(np.arange(200) % 2, numbers), {}, None)["bins"]
        for numbers in (mixed, measures)
    ]
    assert bins == [8, 0]


@pytest.mark.parametrize(("rows", "beta1"), [(5_000, 0), (1_000_000, 0.9)])
def test_only_a_huge_table_is_trained_with_momentum(rows, beta1):
    assert resolve({}, Size(rows, numbers=50, sparse_inputs=0, classes=5), None)["beta1"] == beta1
