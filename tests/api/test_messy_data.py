"""Real tables, through HTTP. The reader's own tests go through the cases one by one."""

import csv
import gzip
import io
from contextlib import suppress

import numpy as np
import psutil
import pytest

from tests.harness import ok, problem
from tests.tables.pipeline import as_csv, labelled
from tests.tables.test_formats import FORMS, as_workbook, orders

ORDERS = orders(300)
RANDOM = np.random.default_rng(0)


def body_of(saved):
    return saved if isinstance(saved, bytes) else saved.encode()


def codes(reply):
    return {(warning["code"], warning.get("column")) for warning in reply["warnings"]}


def trained(service, rows, **fields):
    network = service.network(rows, **fields)
    return network, service.train(network, promote=True)


def predict_file(service, network, **request):
    return ok(service.post(f"{network}/predictions", **request))


@pytest.fixture(scope="module")
def shop(service):
    return trained(service, as_csv(ORDERS).encode())[0]


def test_the_same_rows_get_the_same_predictions_in_every_form(service, shop):
    plain = as_csv(ORDERS).encode()
    expected = predict_file(service, shop, data=plain)
    assert expected["warnings"] == []
    for name, save in FORMS.items():
        wrong_type = {"Content-Type": "application/x-www-form-urlencoded"}
        reply = predict_file(service, shop, data=body_of(save(ORDERS)), headers=wrong_type)
        codes = [warning["code"] for warning in reply["warnings"]]
        assert reply | {"warnings": []} == expected, name
        assert codes == ["guessed_charset"] * (name == "Windows-1252")
    declared = {"Content-Type": "text/csv; charset=windows-1252"}
    western = FORMS["Windows-1252"](ORDERS)
    assert predict_file(service, shop, data=western, headers=declared) == expected
    zipped = {"data": gzip.compress(plain), "headers": {"Content-Encoding": "gzip"}}
    assert predict_file(service, shop, **zipped) == expected
    assert predict_file(service, shop, files={"file": ("rows.json", plain)}) == expected

    alone = service.predict(shop, **ORDERS[0])
    assert alone["label"] == expected["labels"][0]
    assert alone["confidence"] == pytest.approx(expected["confidences"][0], abs=1e-5)


@pytest.mark.parametrize("form", ["decimal commas", "JSON Lines", "Parquet", "xlsx"])
def test_the_same_rows_train_the_same_version_in_another_form(service, shop, form):
    other, _ = trained(service, body_of(FORMS[form](ORDERS)))
    rows = as_csv(ORDERS[:20]).encode()
    assert predict_file(service, other, data=rows) == predict_file(service, shop, data=rows)


@pytest.mark.parametrize(
    ("body", "option"),
    [
        (b"x;label\n1,234;a\n", {"_decimal": "comma"}),
        (b"x,label\n03/04/2024,a\n", {"_date_order": "dmy"}),
        (as_workbook(A=[["x", "label"], [1, "a"]], B=[["x", "label"], [2, "b"]]), {"_sheet": "B"}),
        (b"x:label\n1:a\n", {"_separator": ":"}),
        (b"Sales,2024\nx,label\n1,a\n", {"_header_row": "2"}),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_an_ambiguous_file_is_refused_with_the_option_that_settles_it(service, body, option):
    network = service.network()
    assert next(iter(option)) in problem(service.post(f"{network}/batches", data=body), 422)
    assert ok(service.get(network))["rows"] == 0
    assert ok(service.post(f"{network}/batches", data=body, params=option), 201)["rows"] == 1


def test_slips_are_refused_and_oddities_draw_warnings(service, shop):
    row = {name: str(cell) for name, cell in ORDERS[0].items()}
    odd = row | {"town": "Atlantis", "items": "many", "colour": "red", "zip": ""}
    reply = service.predict(shop, **odd)
    assert codes(reply) == {
        ("unseen_category", "town"),
        ("not_a_number", "items"),
        ("unknown_column", "colour"),
        ("missing_value", "zip"),
    }
    problem(service.get(f"{shop}/predictions", params=odd | {"_strict": "true"}), 422)
    row["net_prize"] = row.pop("net_price")
    assert "'net_price'" in problem(service.get(f"{shop}/predictions", params=row), 422)


def test_free_text_is_learned_from(service):
    things = ["laptop", "account", "order", "phone", "parcel", "app", "card", "router"]
    troubles = {
        "billing": "was charged twice for",
        "bug": "see a crash in",
        "late": "still wait for",
    }
    rows = [
        {"subject": f"{who} {trouble} {whose} {thing}", "label": label}
        for who in ("I", "We", "They")
        for whose in ("my", "our", "the")
        for thing in things
        for label, trouble in troubles.items()
    ]
    network, _ = trained(service, rows)
    assert service.predict(network, subject="Tablet CRASH at start!")["label"] == "bug"
    assert service.predict(network, subject="charged twice, why?")["label"] == "billing"


def test_dates_are_learned_from(service):
    days = (np.datetime64("2023-01-01") + np.arange(700)).tolist()
    rows = labelled(
        day=[f"{day:%d/%m/%Y}" for day in days], label=[day.weekday() > 4 for day in days]
    )
    network, _ = trained(service, as_csv(rows).encode())
    assert service.predict(network, day="2024-06-15")["label"] is True
    assert service.predict(network, day="12/06/2024")["label"] is False


def test_constant_and_enormous_values_give_finite_probabilities(service):
    huge = [1e300, -1e300, *RANDOM.normal(size=98).tolist()]
    network, _ = trained(service, labelled(huge=huge, same=[7] * 100))
    for row in ({"huge": 1e308, "same": 7}, {"huge": 0, "same": -1e300}):
        assert sum(service.predict(network, **row)["probabilities"]) == pytest.approx(1, abs=1e-4)


def test_a_kind_can_be_changed_later_and_nothing_was_lost(service):
    network = service.network()
    batch = service.upload(network, b"id,zip,label\n1,07,=a\n2,7,b\n3,7.5,b\n")
    assert ok(service.get(network))["columns"] == {"id": "ignore", "zip": "number"}
    ok(service.patch(network, json={"columns": {"zip": "category"}}))
    assert ("id_column", "id") in codes(service.train(network, promote=True))
    assert [service.predict(network, zip=code)["label"] for code in ("07", "7")] == ["=a", "b"]

    stored = service.get(f"{network}/batches/{batch['id']}", headers={"Accept": "text/csv"})
    assert list(csv.reader(io.StringIO(stored.text)))[1] == ["1", "07", "'=a"]


def test_a_later_batch_may_bring_one_new_class_and_a_new_column(service):
    def cluster(centre, label, **more):
        return labelled(x=RANDOM.normal(centre, 0.3, 60).tolist(), label=[label] * 60, **more)

    network, _ = trained(service, cluster(0, 0) + cluster(5, 1))
    service.upload(network, as_csv(cluster(10, 2, shade=["red", None] * 30)).encode())
    service.train(network, from_version=1, promote=True)
    reply = predict_file(service, network, json=[{"x": 0}, {"x": 5}, {"x": 10}])
    assert (reply["labels"], reply["warnings"]) == ([0, 1, 2], [])


def test_a_job_says_what_is_wrong_with_its_data(service):
    labels = ["stay", "leave"] * 100 + ["pause"] * 2
    rows = labelled(
        x=RANDOM.normal(size=202).tolist(), outcome=[f"{each}s" for each in labels], label=labels
    )
    network = service.network(rows)
    service.upload(network, rows)
    expected = {("label_leak", "outcome"), ("rare_class", "label"), ("duplicate_rows", None)}
    assert expected <= codes(service.train(network))


def test_reading_a_table_loads_no_pandas_where_it_is_installed(service):
    network = service.network(b"x,label\n1,a\n2,b\n")
    assert ok(service.get(f"{network}/batches"))["items"][0]["rows"] == 2
    libraries = []
    for process in service.processes():
        with suppress(psutil.NoSuchProcess):
            libraries += [each.path for each in process.memory_maps()]
    assert any("/pyarrow/" in path for path in libraries)
    assert not any("/pandas/" in path for path in libraries)
