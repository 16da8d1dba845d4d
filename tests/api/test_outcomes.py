"""Recorded predictions, and the outcomes that arrive for them."""

import numpy as np
import pytest

from tests.api.test_monitor import QUICK, ask, measures, monitor_at, orders
from tests.harness import ok, problem


@pytest.fixture
def recording(service):
    network = service.network(orders(400), key="order", record_days=30, settings=QUICK)
    service.train(network)
    return network


def tell(service, network, rows, **options):
    outcomes = [{"order": row["order"], "label": row["label"]} for row in rows]
    reply = ok(service.post(f"{network}/outcomes", json=outcomes, **options))
    return reply["matched"], reply["unmatched"]


def unlabelled(service, network):
    items, address = [], f"{network}/unlabelled?limit=7"
    while address:
        page = ok(service.get(address))
        items += page["items"]
        address = page["next"] and page["next"].removeprefix(service.url)
    return items


def test_an_outcome_scores_its_prediction_and_becomes_a_row(service, recording):
    rows = orders(40, 1, first=1000)
    ask(service, recording, [row | {"note": "not a column"} for row in rows])
    assert tell(service, recording, [*rows, *orders(2, 2, first=5000)]) == (40, 2)

    expected = ok(service.post(f"{recording}/evaluations", json=rows))
    names = ("rows", "answered", "accuracy", "log_loss")
    scores = {name: pytest.approx(expected[name], abs=1e-5) for name in names}
    assert monitor_at(service, recording, 40)["outcomes"] == scores
    assert measures(service, recording)["outcome_accuracy"] == scores["accuracy"]
    assert ok(service.get(f"{recording}/rows/o1000")) == rows[0]

    swapped = [row | {"label": {"large": "small", "small": "large"}[row["label"]]} for row in rows]
    assert tell(service, recording, swapped) == (40, 0)
    corrected = monitor_at(service, recording, 40)["outcomes"]
    assert (corrected["rows"], 1 - corrected["accuracy"]) == (40, scores["accuracy"])
    assert ok(service.get(recording))["rows"] == 440


def test_outcomes_score_the_answers_that_were_given(service, recording):
    rows, given = orders(40, 1, first=1000), []
    for some, decision in (
        (rows[:30], {"miss_costs": {"large": 1e12}}),
        (rows[30:], {"min_accuracy": 1}),
    ):
        ok(service.patch(recording, json={"decision": decision}))
        given += ask(service, recording, some)["labels"]
    assert given == ["large"] * 30 + [None] * 10

    answers = {item["key"]: item["answer"] for item in unlabelled(service, recording)}
    assert [answers[row["order"]] for row in rows] == given
    tell(service, recording, rows)
    scores = monitor_at(service, recording, 40)["outcomes"]
    right = sum(row["label"] == "large" for row in rows[:30])
    assert (scores["rows"], scores["answered"], scores["accuracy"]) == (40, 0.75, right / 30)


def test_a_key_may_be_an_integer_of_any_length(service, recording):
    ask(service, recording, [orders(1)[0] | {"order": 10**30}])
    [item] = unlabelled(service, recording)
    assert (item["key"], item["row"]["order"]) == (str(10**30), 10**30)


def test_outcomes_outlive_their_version_and_tell_when_accuracy_drops(service, recording):
    rows = orders(200, 1, first=1000)
    ask(service, recording, rows)
    tell(service, recording, rows[:100])
    assert monitor_at(service, recording, 200)["alerts"] == []

    service.train(recording, promote=True)
    ok(service.delete(f"{recording}/versions/1"), 204)
    tell(service, recording, [row | {"label": "never seen"} for row in rows[100:]])
    [alert] = monitor_at(service, recording, 200)["alerts"]
    assert alert["code"] == "accuracy_dropped"


def test_a_file_is_recorded_as_it_was_meant(service, recording):
    file = b"Order;placed;amount;weight;shop\nx1;03/02/2024;1,234;10,5;web\n"
    options = {"_decimal": "comma", "_date_order": "dmy"}
    ok(service.post(f"{recording}/predictions", data=file, params=options))
    ok(service.post(f"{recording}/outcomes", data=b"Order,label\nx1,small\n"))
    row = ok(service.get(f"{recording}/rows/x1"))
    assert (float(row["amount"]), row["placed"][:10]) == (1.234, "2024-02-03")


@pytest.mark.parametrize("separator", [",", ";"])
def test_keys_and_numbers_survive_decimal_commas(service, separator):
    lines = "".join(f"k{n};{n},25;{'ab'[n > 20]}\n" for n in range(40))
    network = service.network(
        f"id;x;label\n{lines}".encode(), key="id", record_days=1, settings=QUICK
    )
    service.train(network)
    predictions = f"{network}/predictions"
    ok(service.post(predictions, data=b"id;x\n1.234;1,234\n", params={"_decimal": "comma"}))
    ok(service.post(predictions, data=b"id;x\nfile;2.125\n"))
    service.predict(network, id="caf\xe9", x="3,125")
    outcomes = "id,label\n1.234,a\nfile,a\ncaf\xe9,a\n".replace(",", separator).encode("cp850")
    declared = {"Content-Type": "text/csv; charset=cp850"}
    assert ok(service.post(f"{network}/outcomes", data=outcomes, headers=declared))["matched"] == 3
    for key, number in {"1.234": 1.234, "file": 2125, "caf\xe9": 3.125}.items():
        assert ok(service.get(f"{network}/rows/{key}"))["x"] == number


def test_the_least_sure_come_first_and_a_key_once(service, recording):
    rows = orders(30, 1, first=1000)
    ask(service, recording, orders(30, 2, first=1000))
    monitor_at(service, recording, 30)
    answer = ask(service, recording, [*rows, rows[0] | {"order": None}])
    monitor_at(service, recording, 61)
    tell(service, recording, rows[:10])

    items = unlabelled(service, recording)
    order = 10 + np.argsort(answer["confidences"][10:30], kind="stable")
    assert [item["key"] for item in items] == [rows[at]["order"] for at in order]
    assert [item["label"] for item in items] == [answer["labels"][at] for at in order]
    assert items[0]["row"]["amount"] == rows[order[0]]["amount"]


def test_an_erased_key_is_not_recorded_afterwards(service, recording):
    for row in orders(5):
        ask(service, recording, [row])
        assert ok(service.delete(f"{recording}/rows/{row['order']}")) == {"versions": [1]}
    ask(service, recording, orders(2, first=1000))
    assert ok(service.delete(f"{recording}/rows/o1000")) == {"versions": []}
    monitor_at(service, recording, 7)
    assert [item["key"] for item in unlabelled(service, recording)] == ["o1001"]


def test_recording_is_off_by_default_and_turning_it_off_erases(service, recording):
    rows = orders(3, 1, first=1000)
    ask(service, recording, rows[:1])
    assert unlabelled(service, recording)
    assert ok(service.patch(recording, json={"record_days": None}))["record_days"] == 0
    ask(service, recording, rows[1:])
    problem(service.post(f"{recording}/outcomes", json=rows), 409, "not_recording")
    monitor_at(service, recording, 3)
    ok(service.patch(recording, json={"record_days": 1}))
    assert unlabelled(service, recording) == []


def test_outcomes_are_refused_whole_or_taken_once(service, recording):
    rows = orders(2, 1, first=1000)
    ask(service, recording, rows)
    outcomes = f"{recording}/outcomes"
    problem(service.post(outcomes, json=[{"label": "small"}]), 422, "missing_key")
    problem(service.post(outcomes, json=[{"order": "o1000"}]), 422, "no_label_column")
    problem(service.post(outcomes, json=[rows[0], rows[0]]), 422, "duplicate_key")
    for _ in range(2):
        assert tell(service, recording, rows, headers={"Idempotency-Key": recording}) == (2, 0)
    assert len(ok(service.get(f"{recording}/batches"))["items"]) == 2


def test_an_outcome_may_have_a_mapped_name_and_a_refused_one_is_named_by_its_key(service):
    fields = {"classes": ["small", "large"], "class_map": {"large": "big"}, "settings": QUICK}
    network = service.network(orders(100), key="order", record_days=1, **fields)
    service.train(network)
    rows = orders(2, first=1000)
    ask(service, network, rows)
    sent = [{"order": "o1001", "label": "huge"}, {"order": "o1000", "label": "big"}]
    assert "Row 'o1001'" in problem(service.post(f"{network}/outcomes", json=sent), 422)
    assert tell(service, network, sent[1:]) == (1, 0)
    ok(service.patch(f"{network}/rows/o1", json={"label": "big"}))
