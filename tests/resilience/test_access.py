"""Nobody gets in uninvited, and nothing private gets out."""

import json
import socket
from urllib.parse import urlsplit

import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families

from tests.harness import PENGUIN, Service, ok, problem

KEYS = {"CLASSIFYD_API_KEY": "key-to-everything", "CLASSIFYD_PREDICT_KEY": "key-to-predictions"}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    options = ("--web-workers", 3, "--log-format", "json")
    started = Service(tmp_path_factory.mktemp("guarded"), *options, env=KEYS).start()
    started.trained = started.penguins()
    started.train(started.trained)
    yield started
    started.stop()


def send_raw(service, request):
    with socket.create_connection(("127.0.0.1", urlsplit(service.url).port)) as client:
        client.sendall(request)
        return client.makefile("rb").read()


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Host": "rebound.example:8000"}, "foreign_host"),
        ({"Host": "localhost.example"}, "foreign_host"),
        ({"Origin": "https://site.example"}, "foreign_origin"),
        ({"Origin": "http://127.0.0.1:1"}, "foreign_origin"),
        ({"Origin": "null"}, "foreign_origin"),
        ({"Sec-Fetch-Site": "cross-site"}, "foreign_origin"),
        ({"X-Forwarded-For": "127.0.0.1"}, "proxy_without_key"),
        ({"Forwarded": "for=127.0.0.1"}, "proxy_without_key"),
    ],
)
def test_without_a_key_other_sites_and_proxies_are_refused(service, headers, code):
    problem(service.post("/v1/networks", json={"name": "intruder"}, headers=headers), 403, code)
    problem(service.get("/v1/networks", headers=headers), 403, code)
    problem(service.get("/v1/networks/intruder"), 404)
    ok(service.get("/healthz", headers=headers))


def test_without_a_key_a_proxy_that_adds_no_headers_is_refused_too(service):
    answer = send_raw(service, b"GET /v1/networks HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n")
    assert b"proxy_without_key" in answer


def test_our_own_pages_get_in(service):
    headers = {"Origin": service.url, "Sec-Fetch-Site": "same-origin"}
    assert "items" in ok(service.get("/v1/networks", headers=headers))


@pytest.mark.parametrize(
    ("options", "env"),
    [(("--host", "0.0.0.0"), {}), ((), {"CLASSIFYD_PREDICT_KEY": "alone"})],
)
def test_it_does_not_start_open_to_others_without_the_key(start_service, options, env):
    with pytest.raises(AssertionError, match="CLASSIFYD_API_KEY"):
        start_service(*options, env=env)


def test_each_key_opens_exactly_its_operations(guarded):
    def status(method, path, key):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        return requests.request(method, guarded.url + path, headers=headers).status_code

    names = {"name": "absent", "number": 1, "job_id": "absent", "batch_id": "absent"}
    names |= {"row": 1, "key": "absent"}
    for template, item in ok(requests.get(f"{guarded.url}/openapi.json"))["paths"].items():
        for method in item.keys() - {"parameters"}:
            path = template.format(**names)
            statuses = [status(method, path, key) for key in (None, "wrong", *KEYS.values())]
            refusals = [each if each in (401, 403) else None for each in statuses]
            if "health" in path or path == "/readyz":
                assert statuses == [200] * 4, path
            elif path.startswith("/v2") or path.endswith("/predictions"):
                assert refusals == [401, 401, None, None], path
            else:
                assert refusals == [401, 401, None, 403], path


def test_keys_and_values_reach_neither_logs_nor_metrics(guarded):
    network = guarded.trained
    guarded.predict(network, **PENGUIN | {"island": "PRIVATE"})
    guarded.get(f"{network}/predictions?bill_length_mm=PRIVATE&_strict=true")
    guarded.get(f"{network}/predictions&island=PRIVATE")
    guarded.post(f"{network}/batches", data=b"island,species\nPRIVATE,a,b\n")
    guarded.get("/v1/networks", headers={"Authorization": "Bearer PRIVATE"})
    unreadable = send_raw(guarded, b"GET /v1?island=PRIVATE island HTTP/1.1\r\n\r\n")
    assert b"%20" in unreadable
    for text in (guarded.log, guarded.get("/metrics").text):
        assert not any(secret in text for secret in ("PRIVATE", "Torgersen", *KEYS.values()))


def test_each_request_is_one_json_line_with_its_id(guarded):
    made = guarded.get("/v1/networks/absent").headers["X-Request-ID"]
    guarded.post("/v1/previews", data="a,b\n" * 9000, headers={"X-Request-ID": "ours-1"})
    events = [json.loads(line) for line in guarded.log.splitlines() if line.startswith("{")]
    by_id = [[each for each in events if each.get("request_id") == i] for i in (made, "ours-1")]
    assert [[each["path"] for each in lines] for lines in by_id] == [
        ["/v1/networks/absent"],
        ["/v1/previews"],
    ]


def test_metrics_add_up_over_workers_and_their_deaths(guarded):
    def counted():
        wanted = {"method": "GET", "route": "/v1/networks/{name}/versions", "status": "200"}
        text = requests.get(f"{guarded.url}/metrics", headers=guarded.session.headers).text
        samples = [s for family in text_string_to_metric_families(text) for s in family.samples]
        return sum(sample.value for sample in samples if sample.labels == wanted)

    for total in (30, 60):
        for _ in range(30):
            ok(guarded.get(f"{guarded.trained}/versions", headers={"Connection": "close"}))
        for worker in guarded.role("web")[0].children():
            worker.kill()
        assert counted() == total
