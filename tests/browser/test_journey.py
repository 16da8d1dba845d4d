"""From a file to a live classifier, as someone who has not read the manual would do it."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.browser.visitor import PHONE, dashboard, numbers, run_curl, upload
from tests.harness import ENDLESS, PENGUIN, PENGUINS, ROOT, ok

WEATHER = ROOT / "examples" / "weather.csv"
FEELINGS = ["cold", "cool", "mild", "warm", "hot"]


def test_a_dropped_file_becomes_a_classifier_that_answers_curl(service, visit):
    visitor = visit(f"{service.url}/")
    visitor.drop_file("Drop CSV", PENGUINS)
    visitor.sees("344 rows · 8 columns")
    expect(visitor.field("Name of the network")).to_have_value(re.compile("penguins"))
    visitor.role("columnheader", "island").click()
    expect(visitor.field("Column to predict")).to_have_value("island")
    network = visitor.create_network("species")

    expect(visitor.field("Kind of year")).to_have_value("number")
    expect(visitor.card("Columns")).to_contain_text("39.1 · 39.5")
    visitor.field("Kind of year").select_option("Category")
    visitor.link("Continue to training").click()
    visitor.train(1)
    visitor.sees("Version 1 is live")
    version = ok(service.get(f"{network}/versions/1"))
    assert version["columns"]["year"] == "category"

    visitor.link("See the results").click()
    check_results(visitor, version)

    visitor.link("Try a row").click()
    expect(visitor.card("Prediction").get_by_role("status")).to_have_text("Adelie")
    for column, value in PENGUIN.items():
        visitor.field(column).fill(str(value))
    visitor.button("Predict").click()
    expect(visitor.card("Prediction").get_by_role("status")).to_have_text("Chinstrap")
    reply = run_curl(visitor.copy_curl())
    assert reply["labels"] == ["Chinstrap"]
    assert reply["confidences"] == [service.predict(network, **PENGUIN)["confidence"]]


def check_results(visitor, version):
    metrics = version["metrics"]
    shown = numbers(visitor.role("list", "Against the baseline").locator("b"))
    expected = [100 * metrics["accuracy"], 100 * metrics["baseline_accuracy"]]
    assert shown == pytest.approx(expected, abs=0.051)
    cells = numbers(visitor.role("group", "Confusion matrix").locator("tbody td"))
    assert cells == [count for row in metrics["confusion_matrix"] for count in row]
    recalls = numbers(visitor.role("table", "Classes").locator("td:nth-child(3)"))
    assert recalls == pytest.approx([100 * it["recall"] for it in metrics["per_class"]], abs=0.051)
    most_important = max(version["importance"], key=version["importance"].get)
    expect(visitor.role("list", "Column importance").locator("li").first).to_contain_text(
        most_important
    )


def test_ordered_classes_work_by_keyboard_on_a_phone(service, visit):
    visitor = visit(f"{service.url}/", viewport=PHONE, color_scheme="dark")
    page = visitor.page
    with page.expect_file_chooser() as chooser:
        visitor.press(page.get_by_label("Drop CSV"), "Space")
    chooser.value.set_files(upload("by-keyboard.csv", WEATHER.read_bytes()))
    visitor.press(visitor.field("Column to predict"), "End")
    visitor.check_fit()
    visitor.press(visitor.button("Create the network"))

    visitor.press(visitor.button("Move hot down"))
    page.keyboard.press("Enter")  # The focus has moved with the class.
    expect(visitor.card("Classes").locator("li strong")).to_have_text(FEELINGS)
    visitor.check_fit()
    visitor.press(visitor.link("Continue to training"))
    visitor.press(visitor.field("Encoding"), "End")
    visitor.press(visitor.button("Start training"))
    visitor.sees("Version 1 is ready")
    visitor.check_fit()
    visitor.press(visitor.link("See the results"))
    visitor.sees("Where it goes wrong")
    visitor.check_fit()
    visitor.press(visitor.link("Try a row"))

    row = {"temperature_c": 16, "humidity_percent": 60, "wind_m_s": 2}
    for column, value in row.items():
        visitor.press(visitor.field(column), "ControlOrMeta+a")
        page.keyboard.type(str(value))
    page.keyboard.press("Enter")
    answer = service.predict("/v1/networks/by-keyboard", **row, _activations=True)
    assert (answer["classes"], answer["label"]) == (FEELINGS, "mild")
    visitor.sees(f"gave {answer['activations'][0]:.3f}. That falls between 0.4 and 0.6")
    expect(page.locator(".band span")).to_have_text(FEELINGS)
    interval = page.locator(".band .chosen").bounding_box()
    assert 0 <= page.locator(".marker").bounding_box()["x"] - interval["x"] <= interval["width"]
    visitor.check_fit()


def test_the_curves_move_and_outlast_a_reload_until_training_is_stopped(service, visit):
    network = service.penguins(settings=ENDLESS)
    visitor = visit(dashboard(service, network, "train"))
    try:
        visitor.button("Start training").click()
        curve = visitor.page.locator("path.training")
        expect(curve).not_to_have_attribute("d", curve.get_attribute("d"))
        visitor.page.reload()
        visitor.button("Stop").click()
        visitor.sees("Training was stopped")
        assert ok(service.get(f"{network}/jobs"))["items"][0]["state"] == "cancelled"
    finally:
        service.delete(network)


def test_the_settings_form_follows_the_api_description(service, visit):
    network = service.penguins()
    visitor = visit(dashboard(service, network, "train"))
    visitor.tolerated.add(422)
    visitor.page.get_by_text("More settings").click()
    declared = ok(service.get("/openapi.json"))["components"]["schemas"]["Settings"]["properties"]
    labels = [name.replace("_", " ").capitalize() for name in declared]
    expect(visitor.page.locator(".field:visible label")).to_have_text(labels)
    visitor.field("Recipe").select_option("classic")
    expect(visitor.field("Learning rate")).to_have_attribute("placeholder", "0.25 (default)")

    visitor.field("Epochs").fill("many")
    visitor.button("Start training").click()
    expect(visitor.role("alert")).to_contain_text("'epochs' must be a whole number")

    typed = {"Epochs": "3", "Hidden layers": "8, 4", "Class weights": "balanced"}
    for label, text in typed.items():
        visitor.field(label).fill(text)
    visitor.field("Shuffle").select_option("no")
    visitor.field("Bias input").select_option("0")
    visitor.train(1)
    expect(visitor.role("alert")).to_have_count(0)
    saved = {"recipe": "classic", "epochs": 3, "hidden_layers": [8, 4], "shuffle": False}
    saved |= {"class_weights": "balanced", "bias_input": 0}
    assert ok(service.get(network))["settings"] == saved

    visitor.page.reload()
    visitor.page.get_by_text("More settings (5 changed)").click()
    visitor.field("Hidden layers").fill("")
    visitor.train(2)
    del saved["hidden_layers"]
    assert ok(service.get(network))["settings"] == saved


def test_a_failed_training_says_why(service, visit):
    reckless = {"recipe": "plain", "optimizer": "sgd", "learning_rate": 1e12}
    network = service.penguins(settings=reckless)
    visitor = visit(dashboard(service, network, "train"))
    visitor.button("Start training").click()
    visitor.sees("Training failed")
    (job,) = ok(service.get(f"{network}/jobs"))["items"]
    expect(visitor.role("alert")).to_have_text(job["error"]["detail"].replace("`", ""))


def test_a_search_shows_its_leaderboard(service, visit):
    network = service.penguins(settings={"recipe": "plain", "epochs": 10})
    visitor = visit(dashboard(service, network, "train"), viewport=PHONE)
    visitor.page.get_by_label("Search for the best settings").check()
    visitor.field("Trials").fill("3")
    visitor.train(1)
    (job,) = ok(service.get(f"{network}/jobs"))["items"]
    board = visitor.role("table", "Leaderboard")
    expect(board.get_by_role("rowheader")).to_have_text(
        [f"Trial {trial['trial']}" for trial in job["leaderboard"]]
    )
    best = job["leaderboard"][0]["validation_log_loss"]
    expect(board.locator("tbody tr").first).to_contain_text(f"Best{best:.4f}")
    visitor.check_fit()


def test_versions_are_compared_rolled_back_promoted_and_exported(service, visit):
    network = service.penguins(settings={"recipe": "plain"})
    service.train(network, settings={"epochs": 1})
    service.train(network, settings={"epochs": 50})
    visitor = visit(dashboard(service, network, "versions"), viewport=PHONE)
    rows = visitor.role("table", "Comparison").get_by_role("row")
    expect(rows.filter(has_text="Epochs").get_by_role("cell")).to_have_text(["1", "50"])
    expect(rows.filter(has_text="Log loss").get_by_role("cell").last).to_contain_text("Better")
    expect(rows.filter(has_text="Recipe")).to_have_count(0)
    visitor.check_fit()

    for button, number in [("Roll back", 1), ("Make live", 2)]:
        visitor.press(visitor.button(f"{button}: version {number}"))
        expect(visitor.link(f"Version {number}")).to_be_focused()
        assert service.predict(network, **PENGUIN)["version"] == number

    visitor.button("Export: version 2").click()
    exported = visitor.download(visitor.button("JSON").click)
    assert json.loads(exported) == ok(service.get(f"{network}/versions/2/export"))

    visitor.button("Delete: version 1").click()
    visitor.button("Delete").click()
    expect(visitor.link("Version 1")).to_have_count(0)
    assert service.get(f"{network}/versions/1").status_code == 404


def test_a_warning_is_in_plain_words_and_leads_to_its_remedy(service, visit):
    network = service.penguins(settings={"recipe": "plain", "encoding": "floor"})
    service.train(network)
    visitor = visit(dashboard(service, network, "results"))
    expect(visitor.role("list", "Warnings")).to_contain_text("may be in the wrong order")
    visitor.link("Review the classes").click()
    visitor.page.get_by_label("Keep this order").check()
    visitor.open_tab("Train")
    visitor.train(2)
    expect(visitor.role("list", "Warnings")).to_have_count(0)
