import gzip
import socket
import zlib
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote, urlsplit

import pytest

from tests.harness import PENGUINS, ok, problem

ROWS = b"x,label\n1,a\n2,b\n"
LARGE = b"x,y,label\n" + b"".join(b"%d.5,%d,%c\n" % (n, n % 7, 97 + n % 3) for n in range(150_000))


def test_batches_of_every_form_accumulate(service):
    network = service.network()
    service.upload(network, ROWS)
    service.upload(network, {"rows": [{"x": 3, "label": "a"}]})
    service.upload(network, [{"x": 4, "label": "c"}])
    service.upload(network, {"x": 5, "label": "c"})
    service.upload(network, {"rows": [[6], [7]], "labels": ["b", "b"]})
    ok(service.post(f"{network}/batches", files={"file": ("rows.csv", ROWS)}), 201)
    assert ok(service.get(network))["class_counts"] == {"a": 3, "b": 4, "c": 2}
    listed = ok(service.get(f"{network}/batches"))["items"]
    assert [batch["rows"] for batch in listed] == [2, 1, 1, 1, 2, 2]


@pytest.mark.parametrize(
    "body",
    [
        lambda: {"data": LARGE},
        lambda: {"data": iter([LARGE[:1000], LARGE[1000:]])},
        lambda: {"files": {"file": LARGE}},
        lambda: {"data": gzip.compress(LARGE, 1), "headers": {"Content-Encoding": "gzip"}},
        lambda: {"data": zlib.compress(LARGE, 1), "headers": {"Content-Encoding": "deflate"}},
    ],
    ids=["raw", "chunked", "multipart", "gzip", "deflate"],
)
def test_a_large_batch_comes_back_as_it_was_sent(service, body):
    response = service.post(f"{service.network()}/batches", **body())
    assert ok(response, 201)["rows"] == 150_000
    back = service.get(response.headers["Location"], headers={"Accept": "text/csv"})
    assert back.content.splitlines() == LARGE.splitlines()


def test_put_creates_then_replaces_in_place(service):
    network = service.network()
    ok(service.put(f"{network}/batches/monday.csv", data=ROWS), 201)
    later = service.upload(network, ROWS)["id"]
    ok(service.put(f"{network}/batches/monday.csv", data=b"x,label\n9,z\n"), 200)
    assert ok(service.get(network))["class_counts"] == {"a": 1, "b": 1, "z": 1}
    listed = ok(service.get(f"{network}/batches"))["items"]
    assert [batch["id"] for batch in listed] == ["monday.csv", later]


def test_of_simultaneous_puts_that_may_only_create_one_succeeds(service):
    batch = f"{service.network()}/batches/monday.csv"

    def create(rows):
        body = b"x,label\n" + b"1,a\n" * rows
        return service.put(batch, data=body, headers={"If-None-Match": "*"})

    with ThreadPoolExecutor() as pool:
        stored, *refused = sorted(pool.map(create, range(1, 7)), key=lambda it: it.status_code)
    for response in refused:
        problem(response, 412, "batch_exists")
    assert ok(service.get(batch))["rows"] == ok(stored, 201)["rows"]


def test_a_batch_is_named_like_a_file_in_any_script(service):
    network = service.network()
    names = ["企鹅一.csv", "企鹅二.csv", "Ann's 50% #1?.xlsx"]
    for name in names:
        stored = service.put(f"{network}/batches/{quote(name)}", data=LARGE)
        assert ok(service.get(stored.headers["Location"]))["id"] == name
    assert [batch["id"] for batch in ok(service.get(f"{network}/batches"))["items"]] == names
    for name in (".hidden", "a%1Bb", "a%5Cb"):
        problem(service.put(f"{network}/batches/{name}", data=ROWS), 404)


def test_the_preview_of_a_batch_has_rows_from_all_over_it(service):
    network = service.network(label="species")
    batch = service.upload(network, PENGUINS.read_bytes())["id"]
    preview = ok(service.get(f"{network}/batches/{batch}/preview"))
    species = [row[preview["columns"].index("species")] for row in preview["sample"]]
    assert len(species) <= 100 and set(species) == {"Adelie", "Chinstrap", "Gentoo"}


def test_a_replacement_may_have_other_columns_than_what_it_replaces(service):
    network = service.network()
    ok(service.put(f"{network}/batches/only", data=b"width,leak,label\n1,a,a\n2,b,b\n"), 201)
    ok(service.put(f"{network}/batches/only", data=b"widht,label\n1,a\n2,b\n"), 200)
    assert list(ok(service.get(network))["columns"]) == ["widht"]


def test_the_counts_stay_right_as_many_batches_come_and_go(service):
    network = service.network()
    for number in range(210):
        row = {"x": number, "label": "abc"[number // 70]}
        ok(service.put(f"{network}/batches/{number}", json=row), 201)
    for number in (0, 99, 100, 209):
        ok(service.delete(f"{network}/batches/{number}"), 204)
    ok(service.put(f"{network}/batches/150", json=[{"x": 1, "label": "d"}] * 2))
    assert ok(service.get(network))["class_counts"] == {"a": 69, "b": 68, "c": 68, "d": 2}


def test_deleting_a_batch_takes_its_rows_and_columns_away(service):
    network = service.network(ROWS)
    batch = f"{network}/batches/{service.upload(network, {'y': 1, 'label': 'c'})['id']}"
    ok(service.delete(batch), 204)
    problem(service.get(batch), 404, "batch_not_found")
    left = ok(service.get(network))
    assert (left["rows"], left["classes"], list(left["columns"])) == (2, ["a", "b"], ["x"])


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b'{"rows": [{"x": 1,', 400, "JSON"),
        (b"x,y,label\n1,2,a\n3,4,b\n5,6,7,a\n", 422, "Row 3"),
        (b'{"rows": [[1, 2], [3]], "labels": ["a", "b"]}', 422, "Row 2"),
        (b"x,lable\n1,a\n", 422, "'lable'"),
        (b"x,label\n1,c\n", 422, "'c'"),
        (b"", 422, "no rows"),
    ],
)
def test_a_bad_batch_is_refused_with_its_cause_and_not_stored(service, body, status, cause):
    network = service.network(classes=["a", "b"])
    assert cause in problem(service.post(f"{network}/batches", data=body), status)
    assert ok(service.get(f"{network}/batches"))["items"] == []


@pytest.mark.parametrize(
    ("framing", "sent"),
    [
        (b"Content-Length: 100", ROWS),
        (b"Content-Length: %d" % (2 * len(LARGE)), LARGE),
        (b"Transfer-Encoding: chunked", b"%x\r\n%b\r\n" % (len(ROWS), ROWS)),
    ],
    ids=["small", "large", "chunked"],
)
def test_an_upload_that_is_cut_short_stores_nothing(service, framing, sent):
    network = service.network()
    with socket.create_connection(("127.0.0.1", urlsplit(service.url).port)) as client:
        head = b"POST %b/batches HTTP/1.1\r\nHost: localhost\r\n" % network.encode()
        client.sendall(head + framing + b"\r\n\r\n" + sent)
        client.shutdown(socket.SHUT_WR)
        assert b"incomplete_body" in client.makefile("rb").read()
    assert ok(service.get(network))["rows"] == 0


def test_a_preview_shows_the_columns_and_first_rows(service):
    preview = ok(service.post("/v1/previews", data=PENGUINS.read_bytes()))
    assert (preview["rows"], len(preview["sample"])) == (344, 10)
    assert preview["columns"][:2] == ["species", "island"]
    assert preview["sample"][0][:3] == ["Adelie", "Torgersen", "39.1"]
