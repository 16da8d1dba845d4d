"""Rows with keys: replacing, reading, correcting and erasing them, and training on the latest."""

import json
from urllib.parse import quote

import pytest

from tests.api.test_monitor import QUICK, orders
from tests.api.test_upkeep import jobs_of, wait_for_a_janitors_round
from tests.harness import ENDLESS, eventually, ok, problem


def version_after_training(service, network, **body):
    return ok(service.get(f"{network}/versions/{service.train(network, **body)['version']}"))


def test_a_later_row_replaces_the_one_with_its_key(service):
    rows = orders(100)
    rows[0] |= {"shop": "typo", "label": "lrage"}
    network = service.network(rows, key="order", settings=QUICK)
    later = service.upload(
        network, [rows[0] | {"shop": "web", "label": "large"}, *orders(1, 1, 100)]
    )

    described = ok(service.get(network))
    assert (described["rows"], described["classes"]) == (101, ["large", "small"])
    assert sum(described["class_counts"].values()) == 101
    assert ok(service.get(f"{network}/rows/o0"))["shop"] == "web"
    version = version_after_training(service, network)
    assert (version["rows"], version["classes"]) == (101, ["large", "small"])
    assert version["columns"]["order"] == "ignore" and "typo" not in version["categories"]["shop"]

    ok(service.delete(f"{network}/batches/{later['id']}"), 204)
    assert ok(service.get(f"{network}/rows/o0")) == rows[0]
    assert ok(service.get(network))["class_counts"]["lrage"] == 1


@pytest.mark.parametrize(
    ("second", "code", "said"),
    [
        (" ", "missing_key", "Row 2"),
        ("7.0", "duplicate_key", "Rows 1 and 2"),
        ("k" * 201, "key_too_long", "Row 2"),
    ],
    ids=["blank", "twice", "long"],
)
def test_every_row_needs_a_key_of_its_own(service, second, code, said):
    rows = f"id,x,label\n7,1,a\n{second},2,b\n".encode()
    keyed = service.network(key="id")
    assert said in problem(service.post(f"{keyed}/batches", data=rows), 422, code)

    unkeyed = service.network()
    batch = service.upload(unkeyed, rows)
    assert batch["id"] in problem(service.patch(unkeyed, json={"key": "id"}), 422, code)
    assert ok(service.get(unkeyed))["key"] is None


def test_a_key_can_be_set_on_rows_that_are_there(service):
    network = service.network(b"id;x;label\n007;1,5;a\n7;2,5;b\na/b c;3,5;a\n")
    service.upload(network, [{"id": 7, "x": 9, "label": "a"}])
    problem(service.get(f"{network}/rows/7"), 409, "no_key_column")
    assert "'id'" in problem(service.patch(network, json={"key": "idd"}), 422, "missing_key")

    assert ok(service.patch(network, json={"key": "id"}))["class_counts"] == {"a": 3}
    assert ok(service.get(f"{network}/rows/7")) == {"id": 7, "x": 9, "label": "a"}
    assert ok(service.get(f"{network}/rows/007"))["x"] == "1,5"
    assert ok(service.get(f"{network}/rows/{quote('a/b c', safe='')}"))["x"] == "3,5"
    problem(service.get(f"{network}/rows/8"), 404, "row_not_found")
    assert "/rows/a" not in service.log
    assert ok(service.patch(network, json={"key": None}))["rows"] == 4


@pytest.mark.parametrize("key", ["/docs/a.pdf", "two\nlines"])
def test_any_key_that_can_be_stored_can_be_erased(service, key):
    rows = [{"id": key, "x": 1, "label": "a"}, {"id": "docs/a.pdf", "x": 2, "label": "b"}]
    network = service.network(rows, key="id")
    row = f"{network}/rows/{quote(key, safe='')}"
    assert ok(service.get(row)) == rows[0]
    ok(service.delete(row))
    assert ok(service.get(network))["class_counts"] == {"b": 1}


def test_the_key_is_no_input_however_it_is_spelled(service):
    network = service.network(orders(9), key="Order", columns={"order": "category"})
    assert ok(service.get(network))["columns"]["order"] == "ignore"


def test_a_correction_changes_only_the_cells_that_it_names(service):
    rows = orders(50)
    network = service.network(rows, key="order", classes=["small", "large"])
    row = f"{network}/rows/o3"
    other = {"small": "large", "large": "small"}[rows[3]["label"]]
    corrected = rows[3] | {"label": other, "weight": None}
    assert ok(service.patch(row, json={"label": other, "weight": None})) == corrected

    assert "'weight'" in problem(service.patch(row, json={"wieght": 1}), 422, "unknown_column")
    problem(service.patch(row, json={"order": "o4"}), 422, "key_changed")
    problem(service.patch(row, json={"label": "huge"}), 422, "unknown_class")
    problem(service.patch(row, json={"label": None}), 422)
    for column in ("order", "weight"):
        problem(service.patch(row, json={column: [1, 2]}), 422, "invalid_request")
    assert ok(service.get(row)) == corrected
    assert ok(service.get(network))["rows"] == 50

    warnings = service.patch(row, json={"weight": "heavy"}).headers["Classifyd-Warnings"]
    assert [each["code"] for each in json.loads(warnings)] == ["not_a_number"]
    assert "Classifyd-Warnings" not in service.patch(row, json={"label": other}).headers


@pytest.mark.parametrize("key", ["1.234", "13/02/2024"])
def test_a_correction_keeps_the_key_and_the_numbers_of_a_file_with_decimal_commas(service, key):
    network = service.network(key="id")
    file = f"id;x;label\n{key};1,234;a\n1234;2,5;b\n".encode()
    ok(service.post(f"{network}/batches", data=file, params={"_decimal": "comma"}), 201)
    ok(service.patch(f"{network}/rows/{key}", json={"label": "b"}))
    assert ok(service.get(f"{network}/rows/{key}")) == {"id": key, "x": 1.234, "label": "b"}
    assert ok(service.get(network))["class_counts"] == {"b": 2}


def test_erasing_names_the_versions_that_learned_and_no_later_one_knows(service):
    rows = orders(100)
    network = service.network(rows[:99], key="order", settings=QUICK)
    service.train(network)
    ok(service.put(f"{network}/batches/b", json=[rows[99] | {"shop": "Quimby"}]), 201)
    service.train(network)
    ok(service.put(f"{network}/batches/b", json=[rows[99] | {"shop": "Quimby"}, rows[0]]))
    service.train(network)
    running = service.submit(network, settings=ENDLESS)
    service.under_way(running)

    assert ok(service.delete(f"{network}/rows/o99")) == {"versions": [2, 3]}
    problem(service.get(f"{network}/rows/o99"), 404, "row_not_found")
    problem(service.delete(f"{network}/rows/o99"), 404, "row_not_found")
    assert ok(service.get(network))["rows"] == 99
    eventually(lambda: ok(service.get(running))["attempts"] > 1)
    ok(service.post(f"{running}/cancel"))
    assert service.train(network)["version"] == 4
    assert "quimby" not in service.get(f"{network}/versions/4/export").text.lower()
    problem(service.post(f"{network}/jobs", json={"from_version": 3}), 409, "knows_erased_rows")
    service.train(network, from_version=1)


def test_erasing_blanks_a_class_in_warnings_only_with_its_last_row(service):
    rows = orders(100)
    rows[0]["label"], rows[1]["label"] = "Quimby", "rare"
    network = service.network(rows, key="order", settings=QUICK)
    service.upload(network, rows[:1])
    job = service.train(network)
    assert "'Quimby'" in str(job["warnings"])
    ok(service.delete(f"{network}/rows/o0"))
    for path in (f"/v1/jobs/{job['id']}", f"{network}/versions/1"):
        said = str(ok(service.get(path))["warnings"])
        assert "'rare'" in said and "Quimby" not in said


def test_erasing_names_a_descendant_whose_parent_and_batch_are_gone(service):
    network = service.network(orders(50), key="order", settings=QUICK)
    gone = service.upload(network, orders(9, first=50))
    service.train(network)
    ok(service.delete(f"{network}/batches/{gone['id']}"), 204)
    service.train(network, from_version=1)
    service.train(network, promote=True)
    ok(service.delete(f"{network}/versions/1"), 204)
    assert ok(service.delete(f"{network}/rows/o50")) == {"versions": [2]}
    ok(service.delete(f"{network}/versions/2"), 204)
    problem(service.delete(f"{network}/rows/o51"), 404, "row_not_found")


def test_erasing_names_a_version_from_before_the_key(service):
    network = service.network(settings=QUICK)
    ok(service.put(f"{network}/batches/export", json=orders(50)), 201)
    service.train(network)
    ok(service.put(f"{network}/batches/export", json=orders(60)))
    ok(service.patch(network, json={"key": "order"}))
    assert ok(service.delete(f"{network}/rows/o7")) == {"versions": [1]}


def test_no_job_starts_from_a_version_that_has_the_key_as_an_input(service):
    network = service.network(orders(50), columns={"order": "category"}, settings=QUICK)
    service.train(network)
    ok(service.patch(network, json={"key": "Order", "columns": None}))
    problem(service.post(f"{network}/jobs", json={"from_version": 1}), 409, "key_is_an_input")


def test_a_search_starts_over_when_one_of_its_rows_is_erased(service):
    rows = orders(300)
    network = service.network(rows, key="order", settings=QUICK)
    search = service.submit(network, search={"trials": 6})
    service.under_way(search)
    learned = ok(service.delete(f"{network}/rows/o0"))["versions"]
    assert service.ended(search)["state"] == "succeeded"
    assert ok(service.get(f"{network}/versions/1"))["rows"] == 299 + len(learned)


def test_rows_sent_again_unchanged_start_no_job(service):
    rows = orders(60)
    network = service.network(rows, key="order", settings=QUICK)
    service.train(network)
    ok(service.patch(network, json={"retrain_after_rows": 2}))
    service.upload(network, [*rows[1:], rows[0] | {"weight": 0}])
    wait_for_a_janitors_round(service)
    assert len(jobs_of(service, network)) == 1
    ok(service.patch(f"{network}/rows/o1", json={"weight": 0}))
    eventually(lambda: len(jobs_of(service, network)) == 2)


@pytest.mark.parametrize(
    ("train_on", "validation", "months", "expected"),
    [
        ({"rows": 70}, {"by": "rows"}, (9, 1, 5), 70),
        ({"days": 100}, {"by": "rows"}, (5, 9, 1), 150),
        ({"days": 100}, {"by": "auto"}, (1, 5, 9), 50),
        ({"days": 180}, {"by": "time", "column": "placed"}, (9, 1, 5), 100),
    ],
    ids=["rows", "days-by-arrival", "days-by-a-rising-date", "days-by-the-time-column"],
)
def test_training_on_the_latest_rows(service, train_on, validation, months, expected):
    network = service.network(train_on=train_on, validation=validation, settings=QUICK)
    for month in months:
        rows = orders(50, month, first=100 * month, month=month)
        service.upload(network, [row | {"shop": f"{row['shop']} {month}"} for row in rows])
    version = version_after_training(service, network)
    assert (version["rows"], ok(service.get(network))["rows"]) == (expected, 150)
    if expected < 150:
        left_out = "9" if "rows" in train_on else "1"
        assert not any(shop.endswith(left_out) for shop in version["categories"]["shop"])


@pytest.mark.parametrize("key", [None, "n"])
def test_a_suspect_leaves_the_list_once_its_label_is_corrected(service, key):
    rows = [{"n": f"r{n}", "x": n % 2, "label": n % 2} for n in range(300)]
    for wrong in (10, 21):
        rows[wrong]["label"] ^= 1
    network = service.network(rows, key=key, columns={"n": "ignore"}, class_map={"1": "odd"})
    service.train(network)

    def suspects():
        return ok(service.get(f"{network}/versions/1/suspects"))["items"]

    first, second = sorted(suspects(), key=lambda suspect: suspect["row"])
    assert (first["row"], first["key"], first["label"]) == (11, key and "r10", "odd")
    by_number = f"{network}/batches/{first['batch']}/labels"
    if key:
        problem(service.put(f"{by_number}/11", json={"label": 0}), 409, "has_key_column")
        ok(service.patch(f"{network}/rows/r10", json={"label": 0}))
    else:
        problem(service.put(f"{by_number}/11", json={"label": 2}), 422, "unknown_class")
        problem(service.put(f"{by_number}/301", json={"label": 0}), 404, "row_not_found")
        assert ok(service.put(f"{by_number}/11", json={"label": "0"})) == {"label": 0}
    assert suspects() == [second]
    assert ok(service.get(network))["class_counts"] == {"0": 151, "1": 149}
    # With a key, the correction is a batch of its own.
    assert ok(service.get(f"{network}/versions/1"))["contents"][0]["current"] == bool(key)
    later = version_after_training(service, network)
    assert all(batch["current"] for batch in later["contents"])
    matrix = later["metrics"]["confusion_matrix"]
    assert (matrix[0][1], matrix[1][0]) == (1, 0)


def test_no_label_changes_under_a_job(service):
    network = service.network(orders(100))
    [batch] = ok(service.get(f"{network}/batches"))["items"]
    job = service.submit(network, settings=ENDLESS)
    refused = service.put(f"{network}/batches/{batch['id']}/labels/1", json={"label": "large"})
    ok(service.post(f"{job}/cancel"))
    problem(refused, 409, "job_unfinished")
