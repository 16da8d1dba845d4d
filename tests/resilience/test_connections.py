"""No client, however slow, silent or numerous, stops the others from being answered."""

import http.client
import io
import json
import resource
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import Barrier
from urllib.parse import urlsplit

import numpy as np
import pyarrow as pa
import pytest

from tests.harness import PENGUIN, Service, eventually, ok, problem

OPEN_FILES = 200


@pytest.fixture(scope="module")
def cramped(tmp_path_factory):
    """One web worker, which may open few files."""
    started = Service(tmp_path_factory.mktemp("cramped"), "--web-workers", 1, "--train-workers", 1)
    started.command[:0] = ["sh", "-c", f'ulimit -n {OPEN_FILES} && exec "$@"', "sh"]
    started.start()
    yield started
    started.stop()
    assert "_died" not in started.log and "_crashed" not in started.log


def connect(service, sent=b""):
    client = socket.create_connection(("127.0.0.1", urlsplit(service.url).port), 60)
    client.sendall(sent)
    return client


def answer_on(client):
    response = http.client.HTTPResponse(client)
    response.begin()
    return response, json.loads(response.read())


def test_clients_that_go_silent_in_mid_header_make_way(cramped):
    with ExitStack() as held:
        silent = [
            held.enter_context(connect(cramped, b"GET /healthz HTTP/1.1\r\nHo"))
            for _ in range(2 * OPEN_FILES)
        ]
        cramped.session.close()
        ok(cramped.get("/healthz"))
        assert silent[0].recv(1) == silent[-1].recv(1) == b""  # for room, and for its silence


def test_more_uploads_at_once_than_there_are_files_are_all_answered(cramped):
    body = b"a,b\n" + b"1,%b\n" % (b"x" * 1000) * 1100
    head = b"POST /v1/previews HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % len(
        body
    )
    count = OPEN_FILES * 55 // 100
    all_begun = Barrier(count + 1)

    def upload(_):
        with connect(cramped, head + body[:9]) as client:
            all_begun.wait(60)
            client.sendall(body[9:])
            return answer_on(client)[1].get("rows")

    # Stopped meanwhile, or it would take the first clients for stalled ones.
    [worker] = eventually(cramped.role("web")[0].children)
    cramped.suspend(worker)
    with ThreadPoolExecutor(count) as threads:
        answers = threads.map(upload, range(count))
        try:
            all_begun.wait(60)
        finally:
            worker.resume()
        assert list(answers) == [1100] * count


def test_a_worker_that_runs_out_of_files_lives_on(cramped):
    ok(cramped.get("/healthz"))
    [worker] = cramped.role("web")[0].children()
    worker.rlimit(resource.RLIMIT_NOFILE, (1, OPEN_FILES))
    with ExitStack() as held:
        waiting = [held.enter_context(connect(cramped)) for _ in range(20)]
        problem(cramped.post("/v1/previews", data="a,b\n" * 9000), 503)
        worker.rlimit(resource.RLIMIT_NOFILE, (OPEN_FILES, OPEN_FILES))
        waiting[-1].sendall(b"GET /healthz HTTP/1.1\r\n\r\n")
        assert answer_on(waiting[-1])[0].status == 200
    assert cramped.role("web")[0].children() == [worker]


@pytest.mark.parametrize("size", [100_000, 400_000, 3_000_000])
def test_a_refusal_says_truly_whether_the_connection_stays_open(service, size):
    head = b"POST /v1/networks/absent/predictions HTTP/1.1\r\nHost: localhost\r\n"
    for key in (b"", b"Origin: null\r\n"):  # The second is refused before its body is read.
        with connect(service, head + key + b"Content-Length: %d\r\n\r\n" % size) as client:
            client.sendall(b" " * size)
            response, refusal = answer_on(client)
            assert refusal["status"] == (403 if key else 404)
            if response.will_close:
                assert size > 2**19 and client.recv(1) == b""
            else:
                client.sendall(b"GET /healthz HTTP/1.1\r\n\r\n")
                assert answer_on(client)[0].status == 200


def test_requests_as_other_clients_write_them(service, penguins):
    row = json.dumps(PENGUIN).encode()
    post = f"POST {penguins}/predictions HTTP/1.1\r\nHost: localhost\r\n".encode()
    upgrade = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMA\r\n"
    chunks = b"".join(b"%x\r\n%b\r\n" % (len(part), part) for part in (row[:9], row[9:], b""))
    with connect(service) as client:
        for rest in (
            upgrade + b"Content-Length: %d\r\n\r\n%b" % (len(row), row),
            upgrade + b"Transfer-Encoding: chunked\r\n\r\n" + chunks,
        ):
            client.sendall(post + rest)
            assert answer_on(client)[1]["labels"] == ["Chinstrap"]
        typed = f"GET {penguins}/predictions?island=Zürich+1 HTTP/1.1\r\nHost: localhost\r\n\r\n"
        client.sendall(typed.encode())
        assert "'Zürich 1'" in str(answer_on(client)[1]["warnings"])


@pytest.mark.parametrize(
    ("rest", "code"),
    [
        (b"Content-Length: 1\r\nContent-Length: 2\r\n\r\n{}", "malformed_request"),
        (b"Content-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\n{}", "malformed_request"),
        (b"Transfer-Encoding: gzip\r\n\r\n", "malformed_request"),
        (b"Transfer-Encoding: chunked\r\n\r\n2\r\n{}\r\nzz\r\n", "incomplete_body"),
        (b"Cookie: " + b"x" * 400_000, "headers_too_large"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_request_whose_end_is_in_doubt_is_refused_and_closed(service, rest, code):
    with connect(service, b"POST /v1/networks HTTP/1.1\r\nHost: localhost\r\n" + rest) as client:
        response, refusal = answer_on(client)
        assert (refusal["code"], response.will_close, client.recv(1)) == (code, True, b"")


def through_a_bulk_worker(service, heavy, light):
    """While the bulk worker is stopped, `light` is answered, and `heavy` waits for it."""
    [bulk] = eventually(service.role("bulk")[0].children)
    service.suspend(bulk)
    with ThreadPoolExecutor(1) as threads:
        try:
            ok(light())
            waiting = threads.submit(heavy)
            [web] = service.role("web")[0].children()
            port = service.role("bulk")[0].net_connections()[0].laddr.port
            eventually(lambda: any(c.raddr and c.raddr.port == port for c in web.net_connections()))
        finally:
            bulk.resume()
        return ok(waiting.result())


def compressed_arrow(rows):
    table, file = pa.table({"year": np.zeros(rows)}), io.BytesIO()
    with pa.ipc.new_stream(
        file, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")
    ) as out:
        out.write_table(table)
    return file.getvalue()


@pytest.mark.parametrize(
    "body", [lambda: compressed_arrow(200_000), lambda: b"year\n" + b"1\n" * 60_000]
)
def test_a_small_body_that_is_much_work_goes_to_a_bulk_worker(cramped, body):
    network = cramped.network([{"year": n % 9, "label": n % 9} for n in range(90)])
    cramped.train(network, settings={"recipe": "plain", "epochs": 1})
    url = f"{network}/predictions?_probabilities=true"
    answer = through_a_bulk_worker(
        cramped,
        heavy=lambda: cramped.post(url, data=body()),
        light=lambda: cramped.post(url, json=[{"year": 1}] * 100),
    )
    assert len(answer["labels"]) >= 60_000


def test_a_new_key_is_indexed_by_a_bulk_worker(cramped):
    network = cramped.network([{"id": n, "year": n % 9, "label": n % 2} for n in range(9)])
    changed = through_a_bulk_worker(
        cramped,
        heavy=lambda: cramped.patch(network, json={"key": "id"}),
        light=lambda: cramped.patch(network, json={"keep_versions": 3}),
    )
    assert changed["key"] == "id"
