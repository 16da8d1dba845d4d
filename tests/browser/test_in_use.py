"""A classifier in use: how it decides, when it is replaced, what it is asked and gets wrong."""

import random
import re

import pytest
from playwright.sync_api import expect

from tests.browser.visitor import PHONE, dashboard, numbers, run_curl, upload
from tests.harness import eventually, ok

QUICK = {"recipe": "plain", "epochs": 40}
MISLABELLED = {"loan": "L/0", "debt": 5.0, "age": 40, "label": "good"}


def loans(count, prefix="L"):
    """About a tenth are bad, and those tend to have more debt."""
    chance = random.Random(prefix)
    for number in range(1, count + 1):
        debt, age = round(chance.gauss(0, 1), 3), chance.randint(20, 70)
        label = "bad" if debt + chance.gauss(0, 0.6) > 1.5 else "good"
        yield {"loan": f"{prefix}/{number}", "debt": debt, "age": age, "label": label}


def test_a_cost_or_a_promise_is_tried_on_a_curve_and_then_decides(service, visit):
    network = service.network(list(loans(4000)), key="loan", settings=QUICK)
    service.train(network)
    visitor = visit(dashboard(service, network, "results"))
    headline = visitor.card("Accuracy").get_by_role("heading")
    expect(headline).to_contain_text("of “bad” found")
    [found_before] = numbers(headline)

    visitor.page.get_by_label("Weigh the cost of a miss").check()
    visitor.field("Cost of a miss").fill("50")
    expect(visitor.page.get_by_label("Missing one “bad”")).to_have_value("10")
    foreseen, _ = numbers(visitor.page.locator(".outcome b"))
    visitor.button("Answer this way").click()
    visitor.is_told("It now answers this way")
    assert ok(service.get(network))["decision"] == {"miss_costs": {"bad": 10}}
    assert numbers(headline) == pytest.approx([foreseen], abs=3) and foreseen > found_before + 20
    assert numbers(visitor.page.locator(".outcome b").first) == numbers(headline)

    visitor.page.get_by_label("Answer only when sure").check()
    visitor.page.get_by_label("must be right").fill("96")
    foreseen, _ = numbers(visitor.page.locator(".outcome b"))
    visitor.button("Answer this way").click()
    answered = visitor.card("Accuracy").locator("dl > div").filter(has_text="Answered")
    assert numbers(answered) == [foreseen]

    visitor.open_tab("Try it")
    visitor.field("debt").fill("1.5")
    visitor.button("Predict").click()
    expect(visitor.card("Prediction").get_by_role("status")).to_have_text("No answer")
    assert run_curl(visitor.copy_curl())["labels"] == [None]
    visitor.field("debt").fill("3.5")
    visitor.button("Predict").click()
    expect(visitor.role("list", "Reasons").locator("li").first).to_have_text("debt 3.5speaks for")


def test_any_of_several_classes_has_its_own_curve_and_cost(service, visit):
    network = service.penguins(settings={"recipe": "plain", "epochs": 3})
    service.train(network)
    visitor = visit(dashboard(service, network, "results"), viewport=PHONE)
    visitor.page.get_by_label("Weigh the cost of a miss").check()
    for label, cost in [("Gentoo", "3"), ("Adelie", "1")]:
        visitor.field("Class to find more of").select_option(label)
        visitor.page.get_by_label(f"Missing one “{label}”").fill(cost)
    visitor.sees("Other costs, which the curve leaves out: “Gentoo” 3")
    recall = ok(service.get(f"{network}/versions/1"))["metrics"]["per_class"][0]["recall"]
    assert numbers(visitor.page.locator(".outcome b"))[0] == pytest.approx(100 * recall, abs=0.051)
    visitor.check_fit()
    visitor.button("Answer this way").click()
    visitor.is_told("It now answers this way")
    assert ok(service.get(network))["decision"] == {"miss_costs": {"Gentoo": 3}}
    expect(visitor.page.get_by_label("Missing one “Gentoo”")).to_have_value("3")

    ok(service.patch(network, json={"class_map": {"Gentoo": "Papua"}}))
    service.train(network, promote=True)
    visitor.come_back()
    expect(visitor.page.get_by_label("Missing one “Papua”")).to_have_value("3")


def test_a_worse_version_is_held_back_until_a_person_insists(service, visit):
    network = service.penguins(settings=QUICK)
    service.train(network)
    visitor = visit(dashboard(service, network, "train"), viewport=PHONE)
    expect(visitor.field("The new version goes live")).to_contain_text("worse than version 1")
    visitor.page.get_by_text("More settings").click()
    visitor.field("Epochs").fill("1")
    visitor.train(2)
    [job] = ok(service.get(f"{network}/jobs?order=newest&limit=1"))["items"]
    expected = [100 * job["comparison"][side]["accuracy"] for side in ("new", "live")]
    shown = numbers(visitor.role("table", "Against the live version").locator("td:nth-child(2)"))
    assert shown == pytest.approx(expected, abs=0.051)
    expect(visitor.card("Training")).not_to_contain_text("promote")
    visitor.check_fit()
    visitor.button("Make live anyway").click()
    visitor.sees("Version 2 is live")

    visitor.field("Test on").select_option("Whole groups")
    visitor.field("By column").select_option("body_mass_g")
    visitor.field("Train on").select_option("The latest rows")
    visitor.field("How many").fill("300")
    visitor.field("Train by itself after").fill("5000")
    visitor.button("Save").click()
    visitor.is_told("Saved.")
    visitor.open_tab("Data")
    visitor.button("Rename or merge…").click()
    visitor.field("Class").select_option("Gentoo")
    visitor.field("New name").fill("Papua")
    visitor.button("Rename").click()
    visitor.sees("Gentoo counts as Papua")
    service.train(network, promote=True)

    visitor.open_tab("Results")
    visitor.sees("rows whose body_mass_g it had not seen")
    expect(visitor.role("table", "Classes")).to_contain_text("Papua")
    visitor.open_tab("Versions")
    visitor.sees("They were not measured on the same rows")
    expect(visitor.role("table", "Comparison")).not_to_contain_text("Better")
    visitor.field("Versions to keep").fill("5")
    visitor.button("Save").click()
    expect(visitor.button("Save")).to_be_hidden()
    saved = {"train_on": {"rows": 300}, "retrain_after_rows": 5000, "keep_versions": 5}
    assert ok(service.get(network)).items() >= saved.items()


def test_drift_is_seen_and_rows_are_labelled_corrected_and_erased(service, visit):
    rows = [MISLABELLED, *loans(600)]
    network = service.network(rows, columns={"loan": "ignore"})
    service.train(network)
    visitor = visit(dashboard(service, network, "review"), viewport=PHONE)
    suspect = visitor.card("Labels that look wrong").get_by_role("listitem")
    suspect = suspect.filter(has_text="L/0")
    suspect.get_by_role("button", name="Change to bad").click()
    expect(suspect).to_contain_text("Now bad")
    visitor.check_fit()

    visitor.link("Keep its predictions").click()
    visitor.sees("No predictions in this period")
    visitor.field("Key column").select_option("loan")
    visitor.field("Days to keep predictions").fill("30")
    visitor.button("Save").click()
    visitor.is_told("Saved.")
    asked = [row | {"age": 12 * row["age"]} for row in loans(600, "N")]
    outcomes = "".join(f"{row['loan']},{row.pop('label')}\n" for row in asked)
    ok(service.post(f"{network}/predictions", json=asked))
    eventually(lambda: ok(service.get(f"{network}/monitor"))["alerts"])
    some = "".join(outcomes.splitlines(True)[:100])
    visitor.choose_file("Add outcomes", upload("outcomes.csv", f"loan,label\n{some}"))
    expect(visitor.card("Activity")).to_contain_text(re.compile("Predictions600.*100 answers"))
    expect(visitor.role("table", "Drift").get_by_role("row")).to_contain_text(
        ["Column", "ageChanged", "debtSteady"]
    )
    visitor.check_fit()
    visitor.link("Networks").click()
    visitor.role("list", "Alerts").get_by_role("link", name=network.split("/")[-1]).click()
    expect(visitor.role("list", "Alerts")).to_contain_text("A column has changed")

    visitor.open_tab("Review")
    unsure = visitor.card("Rows to label next").get_by_role("listitem").first
    unsure.get_by_role("combobox").select_option("bad")
    unsure.get_by_role("button").click()
    expect(unsure).to_contain_text("Now bad")
    assert ok(service.get(network))["rows"] == len(rows) + 101

    def find():
        visitor.field("Find a row by its loan").fill("L/0")
        visitor.button("Find").click()

    visitor.tolerated.add(404)
    visitor.open_tab("Data")
    find()
    expect(visitor.field("label")).to_have_value("bad")
    visitor.field("age").fill("41")
    visitor.button("Save").click()
    visitor.is_told("Corrected loan L/0")
    assert int(ok(service.get(f"{network}/rows/L%2F0"))["age"]) == 41
    find()
    visitor.button("Erase…").click()
    visitor.button("Erase").click()
    visitor.sees("Version 1 learned from it")
    visitor.button("Close").click()
    find()
    visitor.sees("No row has the loan “L/0”")
