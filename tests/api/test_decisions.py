"""Costs, a promised accuracy, reasons, trade-offs and suspects, through every route."""

import csv
import io
import math
from dataclasses import replace

import numpy as np
import pytest

from classifyd.model.held_out import NO_RECORD, threshold_counts
from classifyd.model.tradeoffs import thresholds
from tests.harness import PENGUIN, ROOT, ok, problem

LOANS = (ROOT / "examples" / "loans.csv").read_bytes()
ROWS = list(csv.DictReader(io.StringIO(LOANS.decode())))
BAD = np.array([row["outcome"] == "bad" for row in ROWS])
RISKY = {"income": 40000, "amount": 15000, "rate": 22, "late_payments": 1, "home": "rent"}
QUICK = {"epochs": 10, "hidden_layers": [16]}


@pytest.fixture(scope="module", params=["argmax", "floor"])
def trained(service, request):
    settings = QUICK | {"encoding": request.param}
    network = service.network(LOANS, label="outcome", settings=settings)
    service.train(network)
    return network


@pytest.fixture
def loans(service, trained):
    ok(service.patch(trained, json={"decision": None}))
    return trained


def codes(reply):
    return [warning["code"] for warning in reply["warnings"]]


def answers(service, network, **options):
    params = {"_probabilities": True, **options}
    return ok(service.post(f"{network}/predictions", data=LOANS, params=params))


def infer(service, network, row):
    inputs = [
        {"name": name, "shape": [1], "datatype": "BYTES", "data": [str(cell)]}
        for name, cell in row.items()
    ]
    path = network.replace("/v1/networks", "/v2/models")
    outputs = ok(service.post(f"{path}/infer", json={"inputs": inputs}))["outputs"]
    return {output["name"]: output["data"] for output in outputs}


def test_costs_change_the_labels_of_every_route_and_no_probability(service, loans):
    plain, version = answers(service, loans), ok(service.get(f"{loans}/versions/1"))
    assert codes(version) == ["class_never_answered"]
    assert "'bad'" in (message := version["warnings"][0]["message"]) and "`decision`" in message

    ok(service.patch(loans, json={"decision": {"miss_costs": {"bad": 10}}}))
    decided = answers(service, loans)
    risks = np.array(plain["probabilities"])[:, 0]
    flagged = risks > 1 / 11
    assert decided["probabilities"] == plain["probabilities"]
    assert decided["labels"] == np.where(flagged, "bad", "good").tolist()
    assert decided["confidences"] == pytest.approx(np.where(flagged, risks, 1 - risks), abs=1e-6)
    assert service.predict(loans, **RISKY)["label"] == infer(service, loans, RISKY)["predict"][0]
    assert service.predict(loans, **RISKY)["label"] == "bad"
    evaluation = ok(service.post(f"{loans}/evaluations", data=LOANS))
    assert evaluation["cost"] == pytest.approx(np.where(flagged, ~BAD, 10 * BAD).mean())
    assert evaluation["cost"] < 10 * BAD.mean() and evaluation["answered"] == 1
    assert codes(ok(service.get(f"{loans}/versions/1"))) == []


def test_a_cost_for_no_class_is_refused_or_warned_of(service, loans):
    misspelt = {"decision": {"miss_costs": {"baad": 10}}}
    assert "mean 'bad'" in problem(service.patch(loans, json=misspelt), 422, "unknown_class")
    early = service.network(label="outcome", **misspelt)
    export = service.get(f"{loans}/versions/1/export").content
    assert "unknown_class" in codes(ok(service.post(f"{early}/versions", data=export), 201))
    assert codes(service.predict(early, **RISKY)) == ["unknown_class"]


def test_a_promise_withholds_the_unsure_rows_on_every_route(service, loans):
    plain = ok(service.post(f"{loans}/evaluations", data=LOANS))
    ok(service.patch(loans, json={"decision": {"min_accuracy": 0.97}}))
    tradeoffs = ok(service.get(f"{loans}/versions/1/tradeoffs"))
    point = next(each for each in tradeoffs["coverage"] if each["promised"] >= 0.97)
    assert tradeoffs["decided"]["answered"] == point["answered"]
    decided = answers(service, loans)
    given = np.array(decided["confidences"]) >= point["confidence"]
    assert [label is not None for label in decided["labels"]] == given.tolist()
    evaluation = ok(service.post(f"{loans}/evaluations", data=LOANS))
    assert 0.3 < evaluation["answered"] == given.mean() < 1
    assert 0.965 < evaluation["accuracy"] == pytest.approx((~BAD[given]).mean())
    assert (evaluation["rows"], evaluation["log_loss"]) == (len(ROWS), plain["log_loss"])
    assert service.predict(loans, **RISKY)["label"] is None
    outputs = infer(service, loans, RISKY)
    assert (outputs["predict"], outputs["answered"]) == ([""], [False])
    stricter = ok(service.post(f"{loans}/evaluations?_min_confidence=0.98", data=LOANS))
    assert stricter["answered"] < evaluation["answered"]


def test_a_promise_that_cannot_be_kept_is_not_made(service, loans):
    ok(service.patch(loans, json={"decision": {"min_accuracy": 0.9999}}))
    version = ok(service.get(f"{loans}/versions/1"))
    assert "accuracy_unreachable" in codes(version) and version["promisable_accuracy"] < 0.9999
    evaluation = ok(service.post(f"{loans}/evaluations", data=LOANS))
    assert (evaluation["answered"], evaluation["accuracy"]) == (0, None)
    assert codes(evaluation) == ["accuracy_unreachable"]


def test_tradeoffs_agree_with_the_versions_metrics(service, loans):
    metrics = ok(service.get(f"{loans}/versions/1"))["metrics"]
    tradeoffs = ok(service.get(f"{loans}/versions/1/tradeoffs"))
    every, lowest = tradeoffs["coverage"][0], tradeoffs["thresholds"][0]
    assert (every["answered"], every["accuracy"]) == (1, pytest.approx(metrics["accuracy"]))
    assert (tradeoffs["label"], tradeoffs["decided"]) == ("bad", None)
    assert (lowest["recall"], lowest["precision"]) == (1, pytest.approx(BAD.mean(), abs=1e-3))
    recalls = [point["recall"] for point in tradeoffs["thresholds"]]
    assert recalls == sorted(recalls, reverse=True) and recalls[-1] < 0.1


def test_the_curve_of_any_class_tells_what_its_cost_does():
    draw = np.random.default_rng(0)
    probabilities, targets = draw.dirichlet([1, 1, 1, 1], 500), draw.integers(4, size=500)
    held_out = replace(
        NO_RECORD, sampled=500, targets=targets, **threshold_counts(probabilities, targets)
    )
    for point in thresholds(held_out, 2)[::10]:
        costs = [1, 1, 1 / point["threshold"] - 1, 1]
        flagged = (probabilities * costs).argmax(axis=1) == 2
        assert point["flagged"] == flagged.mean()
        assert point["recall"] == flagged[targets == 2].mean()
        assert point["precision"] == (targets[flagged] == 2).mean()


def test_with_more_classes_the_tradeoffs_are_for_the_one_asked_for(service, penguins):
    path = f"{penguins}/versions/1/tradeoffs"
    assert "thresholds" not in ok(service.get(path))
    assert "mean 'Gentoo'" in problem(service.get(f"{path}?label=gento"), 422, "unknown_class")
    tradeoffs = ok(service.get(f"{path}?label=Chinstrap"))
    even = next(point for point in tradeoffs["thresholds"] if point["threshold"] >= 0.5)
    measured = ok(service.get(f"{penguins}/versions/1"))["metrics"]["per_class"][1]
    assert (even["recall"], even["precision"]) == (measured["recall"], measured["precision"])
    assert tradeoffs["share"] == measured["support"] / tradeoffs["rows"]


def test_costs_and_declared_classes_outlive_a_renaming(service):
    costs = {"miss_costs": {"bad": 10}}
    fields = {"classes": ["good", "bad"], "settings": QUICK, "decision": costs}
    network = service.network(LOANS, label="outcome", **fields)
    service.train(network)
    renamed = LOANS.replace(b",bad", b",lost")
    ok(service.patch(network, json={"class_map": {"bad": "lost"}}))
    assert ok(service.post(f"{network}/evaluations", data=renamed))["rows"] == len(ROWS)
    service.upload(network, [RISKY | {"outcome": "lost"}])
    service.train(network, promote=True, settings={"class_weights": {"lost": 1}})

    for name in ("bad", "lost"):
        ok(service.patch(network, json={"decision": {"miss_costs": {name: 10}}}))
        answers = [service.predict(network, **RISKY, _version=n, _strict=True) for n in (1, 2)]
        assert [answer["label"] for answer in answers] == ["bad", "lost"]
    declared = ok(service.patch(network, json={"classes": ["good", "lost"]}))
    assert declared["classes"] == ["good", "lost"]
    problem(service.patch(network, json={"class_map": None}), 422, "unknown_class")


def test_a_version_without_held_out_rows_says_so(service):
    network = service.penguins(decision={"min_accuracy": 0.9})
    service.train(network, settings=QUICK | {"validation_fraction": 0})
    for route in ("tradeoffs", "suspects"):
        problem(service.get(f"{network}/versions/1/{route}"), 409, "no_held_out_rows")
    assert "accuracy_unchecked" in codes(ok(service.get(f"{network}/versions/1")))
    unsure = service.predict(network, bill_length_mm=45)
    assert unsure["confidence"] < 0.9 and unsure["label"] is None


def test_reasons_add_up_to_the_difference_from_the_typical_row(service, loans):
    def log_odds(answer):
        return math.log(answer["probabilities"][0] / answer["probabilities"][1])

    ok(service.patch(loans, json={"decision": {"miss_costs": {"bad": 10}}}))
    typical = {name: sorted(float(row[name]) for row in ROWS)[1000] for name in list(RISKY)[:4]}
    answer = service.predict(loans, **RISKY, _explain=99)
    difference = log_odds(answer) - log_odds(service.predict(loans, **typical, home="mortgage"))
    effects = [reason["effect"] for reason in answer["reasons"]]
    assert sum(effects) == pytest.approx(difference, abs=1e-3) and difference > 1
    assert effects == sorted(effects, key=abs, reverse=True)
    assert {reason["column"]: reason["value"] for reason in answer["reasons"]} == RISKY
    many = ok(service.post(f"{loans}/predictions?_explain=2", json=[*ROWS[:70], RISKY]))
    assert many["reasons"][-1] == answer["reasons"][:2]


def test_the_reasons_for_a_text_are_its_telling_words(service):
    subjects = {"billing": "refund", "shipping": "parcel"}
    rows = [
        {"text": f"hello there about my {word} number {n}", "day": f"2024-03-{n % 28 + 1:02}"}
        | {"label": label}
        for n in range(60)
        for label, word in subjects.items()
    ]
    network = service.network(rows, validation={"by": "rows"})
    service.train(network)
    answer = service.predict(network, text="hello, my parcel please", day="2024-03-05", _explain=2)
    text, day = answer["reasons"]
    assert (text["value"], day["value"], answer["warnings"]) == ("parcel", "2024-03-05", [])
    assert codes(service.predict(network, text="qzx vwk", day="2024-03-05")) == ["unfamiliar_text"]


def test_top_lists_the_likeliest_classes_in_json_and_csv(service, penguins):
    answer = service.predict(penguins, **PENGUIN, _top=2)
    ranked = sorted(zip(answer["probabilities"], answer["classes"], strict=True), reverse=True)
    assert [(each["probability"], each["label"]) for each in answer["top"]] == ranked[:2]
    path, headers = f"{penguins}/predictions?_top=9&_explain=1", {"Accept": "text/csv"}
    (row,) = csv.DictReader(service.post(path, json=[PENGUIN], headers=headers).text.splitlines())
    assert row["top_3_label"] == ranked[2][1] and row["reasons_1_column"] in PENGUIN


def test_a_number_far_outside_training_is_warned_of(service, loans):
    assert codes(service.predict(loans, **RISKY | {"rate": 30})) == []
    rows = [RISKY, RISKY | {"rate": -5000, "income": 1e12}]
    warnings = ok(service.post(f"{loans}/predictions", json=rows))["warnings"]
    assert [(each["code"], each["column"]) for each in warnings] == [
        ("out_of_range", "income"),
        ("out_of_range", "rate"),
    ]
    assert "-5000" in warnings[1]["message"] and "row 2" in warnings[1]["message"]
    problem(service.post(f"{loans}/predictions?_strict=true", json=rows), 422, "out_of_range")


@pytest.fixture
def mislabelled():
    """Rows whose label is the sign of x, but for three."""
    xs = np.random.default_rng(0).uniform(1, 2, 200) * np.resize([1, -1], 200)
    return [
        {"id": f"r{n}", "x": x, "label": (x > 0) != (n in (7, 120, 151))}
        for n, x in enumerate(xs.tolist())
    ]


def test_suspects_are_the_mislabelled_rows_that_are_still_stored(service, mislabelled):
    network = service.network()
    for batch, rows in (("a", mislabelled[:100]), ("b", mislabelled[100:])):
        ok(service.put(f"{network}/batches/{batch}", json=rows), 201)
    service.train(network)
    path = f"{network}/versions/1/suspects"
    first = ok(service.get(path, params={"limit": 2}))
    found = first["items"] + ok(service.session.get(first["next"]))["items"]
    assert sorted((each["batch"], each["row"]) for each in found) == [
        ("a", 8),
        ("b", 21),
        ("b", 52),
    ]
    confidences = [each["confidence"] for each in found]
    assert confidences == sorted(set(confidences), reverse=True)
    for each in found:
        assert each["cells"] in mislabelled and each["suggested"] is not each["label"]
    ok(service.put(f"{network}/batches/b", json=mislabelled[160:]))
    assert [each["batch"] for each in ok(service.get(path, params={"limit": 1}))["items"]] == ["a"]


def test_suspects_are_also_found_among_rows_that_no_member_held_out(service, mislabelled):
    network = service.network(mislabelled)
    service.train(network, settings={"members": 1})
    assert ok(service.get(f"{network}/versions/1/tradeoffs"))["rows"] < 50
    found = ok(service.get(f"{network}/versions/1/suspects"))["items"]
    assert sorted(each["row"] for each in found) == [8, 121, 152]


def test_a_job_does_not_advise_costs_that_are_set_already(service):
    network = service.network(LOANS, label="outcome", decision={"miss_costs": {"bad": 10}})
    job = service.train(network, settings={"recipe": "plain", "epochs": 10})
    assert ok(service.get(f"{network}/versions/1"))["metrics"]["per_class"][0]["recall"] == 0
    assert "class_never_answered" not in codes(job)
