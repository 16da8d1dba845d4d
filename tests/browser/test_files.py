"""Files that are awkward, repeated or wrong."""

import codecs
import io
from uuid import uuid4

from openpyxl import Workbook
from playwright.sync_api import expect

from tests.browser.visitor import PHONE, dashboard, run_curl, upload
from tests.harness import PENGUINS, ok


def test_a_person_settles_the_sheet_and_the_date_order(service, visit):
    workbook, file, last = Workbook(), io.BytesIO(), 'Ann\'s "new" data'
    for title in (*"ABCDEFGH", last):
        sheet = workbook.create_sheet(title)
        for row in [("day", "paid"), ("01/02/2024", title), ("03/04/2024", "no")]:
            sheet.append(row)
    workbook.save(file)
    visitor = visit(f"{service.url}/")
    visitor.tolerated.add(422)
    visitor.choose_file("Drop CSV", upload("orders.xlsx", file.getvalue()))
    visitor.button(last).click()
    network = visitor.create_network("paid")
    visitor.button("Day first, as in 31/12").click()
    expect(visitor.field("Kind of day")).to_have_value("date")
    assert ok(service.get(network))["classes"] == [last, "no"]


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


def test_a_first_upload_that_was_cut_off_can_be_tried_again(service, visit):
    visitor = visit(f"{service.url}/")
    visitor.tolerated |= {409, "ERR_FAILED"}
    name = f"n{uuid4().hex[:12]}"
    files = {f"{name}.csv": "y,label\n1,a\n2,b\n", "more.csv": "y,label\n3,c\n"}
    visitor.drop_files("Drop CSV", files)
    expect(visitor.field("Column to predict")).to_have_value("label")
    visitor.page.route(f"**/v1/networks/{name}**/**", lambda route: route.abort())
    visitor.page.route(f"**/v1/networks/{name}", lambda route: route.abort())
    visitor.button("Create the network").click()
    visitor.sees("The service cannot be reached")
    assert ok(service.get(f"/v1/networks/{name}"))["rows"] == 0

    visitor.page.unroute_all()
    visitor.page.reload()
    visitor.drop_files("Drop CSV", files)
    expect(visitor.field("Name of the network")).to_have_value(name)
    visitor.button("Create the network").click()
    visitor.sees("Predicts label · 3 rows")

    visitor.button("Predict another column…").click()
    visitor.button("Create it").click()
    visitor.sees("Predicts y · 3 rows")
    assert ok(service.get(f"/v1/networks/{name}-2"))["classes"] == [1, 2, 3]


def test_no_file_is_lost_or_replaced_unasked(service, visit):
    network = service.network()
    visitor = visit(dashboard(service, network, "data"))
    visitor.tolerated |= {400, 412, 422, 404}  # The page may look at the network as it is deleted.
    files = {
        "企鹅一.csv": "x,label\n1,a\n",
        "bad.csv": "x,label\n1,\n",
        "企鹅二.csv": "x,label\n2,b\n",
    }
    visitor.drop_files("Add rows", files)
    visitor.button("Cancel").click()
    expect(visitor.card("Files").locator(".files > li > div strong")).to_have_text(
        ["企鹅二.csv", "企鹅一.csv"]
    )
    expect(visitor.role("alert")).to_contain_text("bad.csv: ")

    # Another tab stores a file that this one has not heard of.
    ok(service.put(f"{network}/batches/may.csv", data="x,label\n3,a\n4,a\n5,a\n"), 201)
    for answer, rows in [("Keep both", 6), ("Replace it", 4)]:
        visitor.choose_file("Add rows", upload("may.csv", "x,label\n6,b\n"))
        visitor.button(answer).click()
        visitor.sees(f"Predicts label · {rows} rows")

    visitor.button("Delete 企鹅一.csv").click()
    visitor.button("Delete").click()
    visitor.sees("Predicts label · 3 rows")
    visitor.button("Delete this network…").click()
    visitor.button("Delete").click()
    visitor.is_told("Deleted")
    assert service.get(network).status_code == 404


def test_what_was_set_for_a_deleted_file_can_be_undone(service, visit):
    network = service.network(
        b"old,label\n1,a\n2,b\n", classes=["b", "a"], columns={"old": "category"}
    )
    visitor = visit(dashboard(service, network, "data"))
    visitor.card("Files").get_by_role("button", name="Delete").click()
    visitor.button("Delete").click()
    visitor.sees("0 rows")
    visitor.page.get_by_label("Keep this order").uncheck()
    visitor.is_told("The order is forgotten")
    visitor.choose_file("Add rows", upload("new.csv", "new,label\n1,c\n"))
    visitor.is_told("Stored 1 row")
    visitor.button("Forget old").click()
    expect(visitor.button("Forget old")).to_have_count(0)
    assert ok(service.get(network))["column_overrides"] == {}


def test_files_to_add_measure_and_predict_have_the_reading_controls(service, penguins, visit):
    text = PENGUINS.read_text().replace("Torgersen", "Île Torgersen")
    titled = upload("field.2024.05.csv", "a,b,c,d,e,f,g,h\n" + text)

    def send(zone):
        visitor.choose_file(zone, titled)
        expect(visitor.role("dialog").locator("table.sample")).to_be_visible()
        expect(visitor.role("dialog").get_by_role("alert")).not_to_contain_text("_header_row")
        visitor.field("Row with the column names").fill("2")
        visitor.button("Try again").click()

    visitor = visit(dashboard(service, service.penguins(), "data"))
    visitor.tolerated.add(422)
    send("Add rows")
    visitor.is_told("Stored 344 rows")
    visitor.button("Misread? field.2024.05.csv").click()
    visitor.field("Rows to skip").fill("4")
    visitor.button("Try again").click()
    visitor.sees("Predicts species · 684 rows")
    visitor.page.goto(dashboard(service, penguins, "results"))
    send("Measure on a file")
    visitor.sees("Measured on the 344 rows in field.2024.05.csv")
    visitor.open_tab("Try it")
    name, answers = visitor.download(lambda: send("Predict a whole file"))
    assert name == "field.2024.05-predictions.csv" and answers.startswith(codecs.BOM_UTF8)
    header, *rows = answers.decode().splitlines()
    assert "predicted_label" in header and len(rows) == 344 and "Île" in rows[0]
    visitor.button("Misread? field.2024.05.csv").click()
    expect(visitor.field("Row with the column names")).to_have_value("2")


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
