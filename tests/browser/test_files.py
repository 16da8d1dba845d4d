"""Files that are awkward, repeated or wrong."""

import io

from openpyxl import Workbook
from playwright.sync_api import expect

from tests.browser.visitor import PHONE, dashboard, run_curl, upload
from tests.harness import PENGUINS, ok


def test_a_person_settles_the_sheet_and_the_date_order(service, visit):
    workbook, file = Workbook(), io.BytesIO()
    for title in ("Old", "Bob's orders"):
        sheet = workbook.create_sheet(title)
        for row in [("day", "paid"), ("01/02/2024", title), ("03/04/2024", "no")]:
            sheet.append(row)
    workbook.save(file)
    visitor = visit(f"{service.url}/")
    visitor.tolerated.add(422)
    visitor.choose_file("Drop CSV", upload("orders.xlsx", file.getvalue()))
    visitor.button("Bob's orders").click()
    network = visitor.create_network("paid")
    visitor.button("Day first, as in 31/12").click()
    expect(visitor.field("Kind of day")).to_have_value("date")
    assert ok(service.get(network))["classes"] == ["Bob's orders", "no"]


def test_a_misread_header_is_corrected_in_the_preview(service, visit):
    visitor = visit(f"{service.url}/")
    visitor.choose_file("Drop CSV", upload("bare.csv", "red;yes\nblue;no\ngreen;no\n"))
    visitor.page.get_by_text("Does the table look wrong?").click()
    visitor.field("Row with the column names").fill("0")
    visitor.page.keyboard.press("Enter")
    visitor.sees("3 rows · 2 columns")
    network = visitor.create_network("x2")
    visitor.sees("Check how your table was understood")
    assert ok(service.get(network))["class_counts"] == {"no": 2, "yes": 1}


def test_a_refused_file_says_why_and_leaves_no_network(service, visit):
    visitor = visit(f"{service.url}/")
    visitor.tolerated.add(422)
    visitor.choose_file("Drop CSV", upload("unlabelled.csv", "size,kind\n1,\n2,\n"))
    network = visitor.create_network("kind")
    expect(visitor.role("alert")).to_contain_text("kind")
    assert service.get(network).status_code == 404


def test_a_file_sent_twice_doubles_its_rows_only_when_asked_to(service, visit):
    network = service.network(label="species")
    visitor = visit(dashboard(service, network, "data"))
    visitor.choose_file("Add rows", PENGUINS)
    visitor.sees("Stored 344 rows")
    shorter = upload(PENGUINS.name, "".join(PENGUINS.read_text().splitlines(True)[:11]))
    for answer, rows in [("Replace it", 10), ("Keep both", 20)]:
        visitor.choose_file("Add rows", shorter)
        visitor.button(answer).click()
        visitor.sees(f"Predicts species · {rows} rows")

    visitor.button("Delete penguins.csv-2").click()
    visitor.button("Delete").click()
    visitor.sees("Predicts species · 10 rows")
    visitor.button("Delete this network…").click()
    visitor.button("Delete").click()
    visitor.sees("Deleted")
    assert service.get(network).status_code == 404


def test_whole_files_are_measured_and_predicted(service, penguins, visit):
    visitor = visit(dashboard(service, penguins, "results"))
    visitor.choose_file("Measure on a file", PENGUINS)
    visitor.sees("of 344 rows in penguins.csv")
    visitor.open_tab("Try it")
    answers = visitor.download(lambda: visitor.choose_file("Predict a whole file", PENGUINS))
    header, *rows = answers.decode().splitlines()
    assert "predicted_label" in header and len(rows) == 344


def test_users_text_stays_text_in_the_page_and_in_the_shell(service, visit):
    label, column = "<i>kind</i>", "<img src=x> " + "long" * 20
    classes, values = ["<i>yes</i>", "<i>no</i>"], ["it's $HOME", '"`echo` &amp;\\']
    rows = [{column: values[n % 2], "__proto__": n / 7, label: classes[n % 2]} for n in range(300)]
    network = service.network(rows, label=label, settings={"recipe": "plain"})
    service.train(network)
    visitor = visit(dashboard(service, network, "data"), viewport=PHONE)
    for tab, text in [("Data", column), ("Results", classes[0]), ("Try it", classes[0])]:
        visitor.open_tab(tab)
        visitor.sees(text)
        expect(visitor.page.locator("main i, main img")).to_have_count(0)
        visitor.check_fit()
    for value, expected in zip(values, classes, strict=True):
        visitor.field(column).fill(value)
        visitor.button("Predict").click()
        reply = run_curl(visitor.copy_curl())
        assert (reply["labels"], reply["warnings"]) == ([expected], [])
