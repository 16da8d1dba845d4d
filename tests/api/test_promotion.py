"""A new version goes live unless it is worse than the live one, or its rows have broken."""

import numpy as np
import pytest

from tests.harness import ok

QUICK = {"members": 2, "validation_fraction": 0.5, "hidden_layers": [16], "epochs": 10}


def loans(count=600, seed=0, label=lambda label: label, rate=lambda rate: rate):
    random = np.random.default_rng(seed)
    rates, debts = random.uniform(5, 25, count), random.uniform(0, 1, count)
    bad = (rates - 19) / 2 + random.logistic(size=count) > 0
    return [
        {"rate": rate(round(r, 3)), "debt": round(d, 4), "label": label("bad" if b else "good")}
        for r, d, b in zip(rates.tolist(), debts.tolist(), bad.tolist(), strict=True)
    ]


def with_shuffled_labels(rows):
    labels = np.random.default_rng(0).permutation([row["label"] for row in rows])
    return [row | {"label": label} for row, label in zip(rows, labels.tolist(), strict=True)]


SWAPPED = {"good": "bad", "bad": "good"}.get
BREAKS = {
    "shuffled copy": ("more", with_shuffled_labels(loans()), "'more', the labels have nothing"),
    "swapped": ("first", loans(label=SWAPPED), "'first', the label 'bad' is not"),
    "swapped in new rows": ("more", loans(200, 1, label=SWAPPED), "'more', the label 'bad'"),
    "other units": ("first", loans(rate=lambda rate: rate / 100), "'rate' are far smaller"),
    "empty column": ("more", loans(200, 1, rate=lambda _: None), "'rate' has gone empty"),
    "cut": ("first", loans()[:100], "from 100 rows, and the live version from 600"),
    "numbered": ("more", loans(200, 1, label={"good": 0, "bad": 1}.get), "'more', the new labels"),
}
HARMLESS = {
    "the same": loans(),
    "more rows": loans(120, 1),
    "a new class": [row | {"debt": row["debt"] + 1, "label": "late"} for row in loans(150, 1)],
}


@pytest.fixture
def network(service):
    network = service.network(settings=QUICK)
    ok(service.put(f"{network}/batches/first", json=loans()), 201)
    assert service.train(network)["comparison"] is None
    return network


@pytest.mark.parametrize(("batch", "rows", "cause"), BREAKS.values(), ids=BREAKS)
def test_broken_rows_hold_a_version_back_and_are_named(service, network, batch, rows, cause):
    assert service.put(f"{network}/batches/{batch}", json=rows).ok
    job = service.train(network)
    assert not job["promoted"] and cause in job["promotion_reason"]
    assert service.train(network, promote=True)["promoted"]
    assert service.train(network)["promoted"], "what was let through is no break any more"


@pytest.mark.parametrize("rows", HARMLESS.values(), ids=HARMLESS)
def test_a_version_that_is_no_worse_goes_live(service, network, rows):
    service.upload(network, rows)
    job = service.train(network, settings={"seed": 1})
    assert job["promoted"] and job["comparison"]["version"] == 1


def test_the_live_version_is_scored_as_it_was_on_its_own_held_out_rows(service, network):
    reported = ok(service.get(f"{network}/versions/1"))["metrics"]
    job = service.train(network, settings={"learning_rate": 1e-9, "linear_path": False})
    live, new = job["comparison"]["live"], job["comparison"]["new"]
    assert live == pytest.approx({name: reported[name] for name in live})
    assert job["comparison"]["rows"] == 600 and new["log_loss"] > live["log_loss"]
    assert not job["promoted"] and "worse than version 1" in job["promotion_reason"]
    assert service.train(network, promote=False)["promoted"] is False


def test_an_unmeasured_version_never_replaces_a_measured_one(service, network):
    job = service.train(network, settings={"validation_fraction": 0})
    assert (job["promoted"], job["comparison"]) == (False, None)
    assert ok(service.get(network))["live_version"] == 1


def test_a_version_that_would_answer_no_row_is_held_back(service, network):
    ok(service.patch(network, json={"decision": {"min_accuracy": 0.9}}))
    job = service.train(network, settings={"learning_rate": 1e-9, "linear_path": False})
    assert not job["promoted"] and "would answer no row" in job["promotion_reason"]


def test_versions_with_other_columns_are_compared_on_rows_that_neither_learned(service, network):
    reported = ok(service.get(f"{network}/versions/1"))["metrics"]
    ok(service.patch(network, json={"columns": {"rate": "ignore"}}))
    job = service.train(network)
    assert job["comparison"]["live"]["log_loss"] == pytest.approx(reported["log_loss"])
    assert not job["promoted"]


def test_versions_by_time_are_compared_by_the_record_and_on_rows_that_came_since(service):
    network = service.network(loans(), settings={"members": 1}, validation={"by": "time"})
    service.train(network)
    assert service.train(network)["comparison"]["rows"] == 120
    service.upload(network, loans(70, 1))
    job = service.train(network)
    # All of the latest fifth, but for a stretch that the live version partly learned.
    assert job["promoted"] and 120 <= job["comparison"]["rows"] <= 134


def test_class_map_merges_classes_for_jobs_and_evaluations(service):
    def split_in_two(rows):
        return [row | {"label": "worse"} if row["rate"] > 23 else row for row in rows]

    network = service.network(split_in_two(loans()), settings=QUICK)
    service.train(network)
    ok(service.patch(network, json={"class_map": {"worse": "bad"}}))
    job = service.train(network)
    assert job["promoted"] and job["comparison"]["rows"] == 600
    assert ok(service.get(f"{network}/versions/2"))["classes"] == ["bad", "good"]
    evaluation = ok(service.post(f"{network}/evaluations", json=split_in_two(loans(200, 1))))
    assert (evaluation["rows"], evaluation["warnings"]) == (200, [])
