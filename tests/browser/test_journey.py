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
    visitor.drop_files("Drop CSV", {PENGUINS.name: PENGUINS.read_text()})
    visitor.sees("344 rows · 8 columns")
    expect(visitor.field("Name of the network")).to_have_value(re.compile("penguins"))
    visitor.role("columnheader", "island").click()
    expect(visitor.field("Column to predict")).to_have_value("island")
    network = visitor.create_network("species")

    expect(visitor.field("Kind of year")).to_have_value("number")
    expect(visitor.card("Columns")).to_contain_text("Torgersen · Biscoe · Dream")
    visitor.field("Kind of year").select_option("Category")
    visitor.link("Continue to training").click()
    visitor.train(1)
    visitor.sees("Version 1 is live")
    version = ok(service.get(f"{network}/versions/1"))
    assert version["columns"]["year"] == "category"
    accuracy = f"{version['metrics']['accuracy']:.1%}".replace("100.0", "100")
    expect(visitor.card("Training")).to_contain_text(f"{accuracy} accuracy")

    visitor.link("See the results").click()
    expect(visitor.card("Accuracy")).to_contain_text(f"{accuracy} accuracy")
    visitor.sees("Measured on all 344 rows in turn")
    check_results(visitor, version)

    visitor.link("Try a row").click()
    expect(visitor.card("Prediction").get_by_role("status")).to_have_text("Adelie")
    for species in ("Gentoo", "Chinstrap", "Adelie"):
        visitor.button("Next example").click()
        visitor.sees(f"In your table, this example is {species}.")
    for column, value in PENGUIN.items():
        visitor.field(column).fill(str(value))
    visitor.button("Predict").click()
    expect(visitor.card("Prediction").get_by_role("status")).to_have_text("Chinstrap")
    expect(visitor.card("Prediction")).not_to_contain_text("In your table")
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

    ok(service.patch("/v1/networks/by-keyboard", json={"decision": {"miss_costs": {"warm": 1e12}}}))
    page.keyboard.press("Enter")
    expect(visitor.card("Prediction").get_by_role("status")).to_have_text("warm")
    visitor.sees("the interval of mild")


def test_one_job_starts_and_shows_wherever_one_looks_until_it_is_stopped(service, visit):
    network = service.penguins(settings=ENDLESS)
    visitor = visit(dashboard(service, network, "train"))
    try:
        visitor.button("Start training").dblclick(delay=100)
        visitor.sees("Training…")
        visitor.button("Start training").click()
        curve = visitor.page.locator("path.dashed").first
        expect(curve).not_to_have_attribute("d", curve.get_attribute("d"))
        visitor.link("Networks").click()
        tile = visitor.page.get_by_role("link").filter(has_text=network.split("/")[-1])
        tile.scroll_into_view_if_needed()
        expect(tile).to_contain_text("Training, ")
        visitor.page.go_back()
        visitor.button("Stop").click()
        visitor.sees("Training was stopped")
        assert [job["state"] for job in ok(service.get(f"{network}/jobs"))["items"]] == [
            "cancelled"
        ]
    finally:
        visitor.page.close()
        service.delete(network)


def test_the_settings_form_follows_the_api_description(service, visit):
    network = service.penguins()
    visitor = visit(dashboard(service, network, "train"))
    visitor.tolerated.add(422)
    visitor.page.get_by_text("More settings").click()
    declared = ok(service.get("/openapi.json"))["components"]["schemas"]["Settings"]["properties"]
    labels = [name.replace("_", " ").capitalize() for name in declared]
    shown = visitor.card("Train a new version").locator(".field:visible label")
    expect(shown).to_have_text(["The new version goes live", *labels])
    visitor.field("Recipe").select_option("classic")
    expect(visitor.field("Learning rate")).to_have_attribute("placeholder", "0.25 (default)")

    visitor.field("Epochs").fill("many")
    visitor.button("Start training").click()
    expect(visitor.role("alert")).to_contain_text("'epochs' must be a whole number")
    visitor.field("Epochs").fill("3")
    visitor.field("Class weights").fill('{"Emperor": 2}')
    visitor.button("Start training").click()
    expect(visitor.role("alert")).to_contain_text("Emperor")
    assert ok(service.get(network))["settings"] == {}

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


def test_a_search_shows_its_leaderboard_also_after_later_training(service, visit):
    network = service.penguins(settings={"recipe": "plain", "epochs": 10})
    visitor = visit(dashboard(service, network, "train"), viewport=PHONE)
    visitor.page.get_by_label("Search for the best settings").check()
    visitor.field("Trials").fill("3")
    visitor.train(1)
    job = ok(service.get(f"/v1/jobs/{ok(service.get(f'{network}/versions/1'))['job']}"))
    board = visitor.role("table", "Leaderboard")
    expect(board.get_by_role("rowheader")).to_have_text(
        [f"Trial {trial['trial']}" for trial in job["leaderboard"]]
    )
    best = job["leaderboard"][0]["validation_log_loss"]
    expect(board.locator("tbody tr").first).to_contain_text(f"Best{best:.4f}")
    frame = visitor.role("group", "Leaderboard")
    assert frame.evaluate("frame => frame.scrollWidth <= frame.clientWidth")

    service.train(network, promote=True)
    visitor.open_tab("Versions")
    visitor.link("Version 1").click()
    expect(board.get_by_role("rowheader")).to_have_count(3)
    visitor.check_fit()


def test_versions_are_compared_rolled_back_promoted_exported_and_imported(service, visit):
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
    expect(visitor.button("ONNX")).to_be_visible()
    name, exported = visitor.download(visitor.button("JSON").click)
    assert json.loads(exported) == ok(service.get(f"{network}/versions/2/export"))
    visitor.choose_file("Import a version", upload(name, exported))
    expect(visitor.link("Version 3")).to_be_visible()

    visitor.button("Delete: version 1").click()
    visitor.button("Delete").click()
    expect(visitor.link("Version 1")).to_have_count(0)
    assert service.get(f"{network}/versions/1").status_code == 404


def test_pages_follow_what_is_changed_elsewhere(service, visit):
    network = service.penguins(settings={"recipe": "plain", "epochs": 5})
    for _ in range(2):
        service.train(network, promote=True)
    service.post(service.submit(network, settings=ENDLESS) + "/cancel")
    visitor = visit(dashboard(service, network, "try"))
    visitor.tolerated.add(404)
    visitor.field("island").fill("Dream")
    ok(service.patch(network, json={"live_version": 1}))
    visitor.button("Predict").click()
    visitor.sees("Ask version 1 about a row")
    expect(visitor.field("island")).to_have_value("Dream")
    assert run_curl(visitor.copy_curl())["version"] == 1

    visitor.field("Version").select_option("2")
    visitor.sees("Ask version 2 about a row")
    assert run_curl(visitor.copy_curl())["version"] == 2
    visitor.open_tab("Data")
    visitor.open_tab("Results")
    visitor.sees("How good is version 2?")
    visitor.open_tab("Train")
    expect(visitor.card("Training").get_by_role("heading", level=2)).to_have_text(
        ["Training was stopped", "Version 2 is ready"]
    )

    ok(service.delete(f"{network}/versions/2"), 204)
    visitor.come_back()
    visitor.sees("It has since been deleted")
    expect(visitor.link("See the results")).to_have_count(0)
    visitor.open_tab("Results")
    visitor.sees("There is no version 2")
    visitor.sees("How good is version 1?")

    visitor.link("Networks").click()
    tile = visitor.role("heading", network.split("/")[-1]).and_(visitor.page.locator("h2"))
    expect(tile).to_be_visible()
    ok(service.delete(network), 204)
    visitor.come_back()
    expect(tile).to_have_count(0)


def test_texts_many_columns_and_many_classes_stay_manageable(service, visit):
    def row(number):
        topic = number % 45
        words = "anything at all" if topic >= 43 else f"topic{topic} matter{topic}"
        noise = {f"x{column}": number * column % 7 for column in range(1, 41)}
        return {"message": f"please see to {words}", **noise, "label": f"class {topic:02}"}

    settings = {"recipe": "plain", "epochs": 15}
    rows = [row(number) for number in range(900)]
    network = service.network(
        rows, columns={"message": "text"}, validation={"by": "rows"}, settings=settings
    )
    service.train(network)
    visitor = visit(dashboard(service, network, "results"))
    visitor.tolerated.add(422)
    scores = numbers(visitor.role("table", "Classes").locator("td:last-child"))
    per_class = ok(service.get(f"{network}/versions/1"))["metrics"]["per_class"]
    weakest = sorted(it["f1"] or 0 for it in per_class if it["support"])[: len(scores)]
    assert scores == pytest.approx(weakest, abs=0.001)
    expect(visitor.card("Where it goes wrong")).not_to_contain_text("matrix")

    visitor.open_tab("Try it")
    expect(visitor.card("Row").locator(".field")).to_have_count(12)
    visitor.field("Find a column").fill("x40")
    visitor.field("x40").fill("123")
    visitor.field("Find a column").fill("mess")
    visitor.card("Row").locator("textarea").fill("two\nlines")
    visitor.button("Predict").click()
    expect(visitor.role("group", "curl command")).to_contain_text(
        re.compile(r'"two\\nlines".*"x40": 123')
    )

    visitor.open_tab("Versions")
    visitor.button("Export: version 1").click()
    visitor.sees("It cannot be written as ONNX")
    expect(visitor.button("ONNX")).to_have_count(0)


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
