"""Validation by time and by group, and how `auto` finds out which is called for."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pytest

from classifyd.errors import Invalid
from classifyd.model import Training, from_safetensors, to_safetensors
from classifyd.model.chance import interval
from classifyd.model.inputs.left_out import NOTHING
from classifyd.model.splits import BY_ROWS, Scheme, split
from classifyd.model.validation.choice import Choice, choose
from classifyd.model.validation.evidence import candidates
from classifyd.tables.typed import UNSEEN
from tests.model.datasets import QUICK, accuracy, blobs, codes_of, dataset, fit, run, take
from tests.tables.pipeline import LIMITS, Network, labelled

AUTO = {"by": "auto"}


def chosen(data, wish=AUTO, parent=None):
    return choose(data, wish, parent, LIMITS)


def trained(data, choice, parent=None, **settings):
    job = Training(data, {"members": 2} | settings, choice, parent=parent, limits=LIMITS)
    while not job.done:
        job.advance(1, threads=1)
    return job.finish()


def days(rows=1200):
    """x tells the label fairly well. Each day has a mood that sways it, and soon passes."""
    random = np.random.default_rng(0)
    x, moods = random.normal(size=rows), random.normal(0, 3, rows // 100).repeat(100)
    start = datetime(2024, 1, 1)
    return labelled(
        at=[str(start + timedelta(days=row / 100)) for row in range(rows)],
        x=x.round(3).tolist(),
        level=(np.arange(rows) + random.normal(size=rows)).round(2).tolist(),
        label=np.where(2 * x + moods > 0, "up", "down").tolist(),
    )


def patients(count=120, visits=6, seed=0, name="P{}-{}".format):
    """Shuffled visits. A patient's label is partly told by x, and wholly by who they are."""
    random = np.random.default_rng(seed)
    x, others = random.normal(size=count), random.normal(size=(3, count))
    ill = x + random.normal(size=count) > 0
    who = random.permutation(np.arange(count).repeat(visits))
    noisy = [(each[who] + random.normal(0, 0.02, len(who))).round(4) for each in (x, *others)]
    return labelled(
        patient=[name(seed, each) for each in who],
        **{name: cells.tolist() for name, cells in zip("xuvw", noisy, strict=True)},
        label=np.where(ill[who], "ill", "well").tolist(),
    )


def shuffled(rows):
    return [rows[at] for at in np.random.default_rng(0).permutation(len(rows))]


def test_a_split_by_time_holds_out_the_latest_but_at_most_half_of_a_class():
    data = dataset([0, 1] * 45 + [2] * 10, np.arange(100))
    settings = {"members": 2, "validation_fraction": 0.2, "seed": 0}
    first, second = split(data, Scheme("time"), settings).held
    assert np.flatnonzero(first).tolist() == [*range(80, 90), *range(95, 100)]
    assert (first == second).all()


def test_a_table_that_is_uploaded_again_is_not_later():
    data = take(blobs(100), [*range(100)] * 2)
    [held] = split(data, Scheme("time"), {"members": 1, "validation_fraction": 0.2}).held
    assert held.any() and (held[:100] == held[100:]).all()


def test_a_split_by_group_parts_no_group_and_holds_out_each_once():
    data = Network(patients(), columns={"patient": "ignore"}).dataset()
    settings = {"members": 4, "validation_fraction": 0.25, "seed": 0}
    held, groups = split(data, Scheme("group", "patient"), settings).held, data.ignored["patient"]
    assert held.sum(axis=0).tolist() == [1] * 720
    assert not any(set(groups.values[own]) & set(groups.values[~own]) for own in held)


@pytest.mark.parametrize(("order", "columns"), [(shuffled, {}), (list, {"at": "ignore"})])
def test_auto_finds_that_later_rows_are_harder(order, columns):
    choice = chosen(Network(order(days()), columns=columns).dataset())
    assert choice.scheme == Scheme("time", "at")
    assert "'level'" in choice.reason and choice.familiar["accuracy"] > 0.85


def test_the_order_of_arrival_is_time_enough():
    rows = [{name: row[name] for name in ("x", "level", "label")} for row in days()]
    assert chosen(Network(rows).dataset()).scheme == Scheme("time")


def test_a_version_by_time_ignores_the_time_itself_and_learns_the_latest_rows_too():
    data = Network(days()).dataset()
    outcome = trained(data, chosen(data))
    assert outcome.validation["rows"] == outcome.metrics["rows"] == 240
    assert not outcome.classifier.holdout.lengths.any()
    years_on = data.features.numbers.copy()
    years_on[:, [0, -1]] += 1e8
    now, later = data.features, replace(data.features, numbers=years_on)
    np.testing.assert_array_equal(
        *(outcome.classifier.predict(f).confidences for f in (now, later))
    )
    validated = outcome.measured.classifier
    assert not np.array_equal(validated.weights, outcome.classifier.weights)


def test_a_trend_that_goes_on_helping_stays_an_input():
    random = np.random.default_rng(0)
    step, x = np.arange(1500), random.normal(size=1500)
    rows = labelled(step=step + 0.5, x=x.round(3).tolist(), label=(x > step / 500 - 1.5).tolist())
    choice = chosen(Network(rows).dataset(), {"by": "time", "column": "step"})
    assert (choice.scheme, choice.left_out.numbers) == (Scheme("time", "step"), ())


@pytest.mark.parametrize("kind", ["category", "ignore"])
def test_what_is_reported_holds_for_new_patients(kind):
    network = Network(patients(), columns={"patient": kind})
    data = network.dataset()
    outcome = trained(data, chosen(data))
    assert (outcome.validation["by"], outcome.validation["column"]) == ("group", "patient")
    assert outcome.validation["familiar"]["accuracy"] > 0.9
    new = patients(400, 1, seed=1)
    prediction = outcome.classifier.predict(network.convert(new)[0])
    right = np.array(data.classes)[prediction.indices] == [row["label"] for row in new]
    low, high = outcome.metrics["accuracy_interval"]
    assert low < right.mean() < high
    assert prediction.confidences.mean() == pytest.approx(right.mean(), abs=0.08)


@pytest.mark.parametrize("kind", ["category", "number"])
def test_known_patients_lose_nothing_also_in_an_export_and_in_a_child(kind):
    data = Network(patients(name=lambda _, each: int(each)), columns={"patient": kind}).dataset()
    choice = chosen(data)
    assert (choice.scheme.column, choice.left_out != NOTHING) == ("patient", True)
    classifier = trained(data, choice).classifier
    classifier = from_safetensors(to_safetensors(classifier), LIMITS)
    assert accuracy(classifier, data) > 0.97
    child = trained(data, chosen(data, parent=classifier), classifier, epochs=1)
    assert child.validation["by"] == "group" and accuracy(child.classifier, data) > 0.97
    assert child.metrics["accuracy"] < 0.9
    with pytest.raises(Invalid, match="keeps that version's split"):
        chosen(data, {"by": "rows"}, classifier)


def test_a_number_that_groups_share_stays_an_input_if_it_tells_about_new_ones():
    random = np.random.default_rng(0)
    sizes = random.permutation(200).repeat(5)
    rows = labelled(size=sizes.tolist(), x=random.random(1000), label=(sizes > 100).tolist())
    choice = chosen(Network(rows).dataset(), {"by": "group", "column": "size"})
    assert choice.left_out == NOTHING


def test_rows_that_come_again_with_a_new_stamp_do_not_flatter_the_metrics():
    random = np.random.default_rng(0)
    noise = {name: random.normal(size=300).round(4).tolist() for name in "uvwxyz"}
    noise["label"] = random.choice(["a", "b"], 300).tolist()
    data = Network(*(labelled(**noise, exported=[f"e{day}"] * 300) for day in range(3))).dataset()
    assert trained(data, chosen(data)).metrics["accuracy"] < 0.62


@pytest.mark.parametrize("by", [None, "label", "x"])
def test_a_table_that_is_shuffled_or_merely_sorted_shows_no_sign_of_time(by):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(2, 600)).round(3)
    births = np.datetime64("1980-01-01") + (y * 3000).astype(int)
    rows = labelled(x=x.tolist(), born=births.astype(str).tolist(), label=(x * y > 0).tolist())
    assert candidates(Network(sorted(rows, key=lambda row: row.get(by, 0))).dataset()) == []


def test_a_table_that_is_all_but_sorted_by_its_label_shows_no_sign_of_time():
    targets = (np.arange(400) >= 200) ^ (np.arange(400) % 25 == 0)
    assert candidates(dataset(targets, np.random.default_rng(0).normal(targets))) == []


@pytest.mark.parametrize(("name", "found"), [("product", 0), ("customer", 1), ("storeId", 1)])
def test_a_code_that_only_tells_the_label_names_groups_only_if_it_is_called_so(name, found):
    random = np.random.default_rng(0)
    codes = random.integers(0, 30, 900)
    cells = {name: [f"c{code}" for code in codes], "x": random.normal(size=900).tolist()}
    rows = labelled(**cells, label=(codes % 3).tolist())
    assert candidates(Network(rows).dataset()) == [Scheme("group", name)] * found


def test_groups_whose_name_is_the_only_input_are_learned_and_new_ones_guessed():
    data = dataset(np.arange(200) % 40 % 2, codes=np.arange(200) % 40)
    outcome = trained(data, chosen(data, {"by": "group", "column": "c0"}))
    assert accuracy(outcome.classifier, data) == 1
    new = replace(data.features, codes=np.full((200, 1), UNSEEN, np.int32))
    assert outcome.classifier.predict(new).confidences.max() < 0.8


def test_a_child_by_time_is_measured_only_on_rows_that_its_parent_had_not_learned():
    data = blobs(600)
    parent = run(take(data, range(550)), QUICK, scheme=Scheme("time")).finish().classifier
    child = trained(data, chosen(data, parent=parent), parent, epochs=1)
    assert child.measured.rows.tolist() == list(range(550, 600))
    again = trained(data, chosen(data, parent=child.classifier), child.classifier, epochs=1)
    assert (again.metrics, codes_of(again)) == (None, ["no_validation"])


@pytest.mark.parametrize("scheme", [Scheme("time"), Scheme("group", "c0")])
def test_a_job_of_two_fits_resumes_exactly(scheme):
    data, settings = blobs(120, classes=12), QUICK | {"epochs": 2, "validation_fraction": 0.3}
    choice, checkpoint = chosen(data, {"by": scheme.by, "column": scheme.column}), None
    while not (job := Training(data, settings, choice, limits=LIMITS, checkpoint=checkpoint)).done:
        job.advance(0, threads=1)
        checkpoint = job.checkpoint()
    whole = trained(data, choice, **settings).classifier
    assert to_safetensors(job.finish().classifier) == to_safetensors(whole)


@pytest.mark.parametrize(("column", "cause"), [("n00", "Did you mean 'n0'"), ("c0", "neither")])
def test_a_time_column_that_cannot_be_used_is_named(column, cause):
    with pytest.raises(Invalid, match=cause):
        chosen(blobs(), {"by": "time", "column": column})


def test_an_interval_counts_a_group_as_one_draw():
    right = np.arange(1000) < 800
    assert interval(right, np.arange(1000)) == pytest.approx([0.774, 0.824], abs=0.002)
    low, high = interval(right, np.arange(1000) // 100)
    assert low < 0.55 and high > 0.93


def test_no_metrics_rest_on_a_handful_of_rows():
    mostly_unique = dataset([*range(90), *[90] * 30], np.arange(120))
    for outcome in (fit(mostly_unique, epochs=1), fit(blobs(150), recipe="plain", epochs=1)):
        assert (outcome.metrics, outcome.validation["rows"]) == (None, 0)


def test_a_figure_from_few_rows_a_class_says_what_it_describes():
    outcome = trained(blobs(100, classes=20), Choice(BY_ROWS), epochs=1)
    assert "about 5 rows a class" in outcome.validation["reason"]
