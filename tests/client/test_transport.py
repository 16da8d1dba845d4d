import io
import pickle
import socket
import traceback
from types import SimpleNamespace

import pytest

from classifyd import Client, ServiceError, Unreachable
from classifyd.client import jobs, transport
from tests.client.gateway import (
    Gateway,
    answer,
    cut_short,
    lose_answer,
    pass_on,
    refuse,
    stay_silent,
)
from tests.harness import ENDLESS, PENGUIN, PENGUINS


@pytest.fixture
def pauses(monkeypatch):
    """The client's pauses, on a clock that only they move."""
    taken = []
    clock = SimpleNamespace(sleep=taken.append, monotonic=lambda: sum(taken))
    monkeypatch.setattr(transport, "time", clock)
    monkeypatch.setattr(jobs, "time", clock)
    return taken


def failure_of(call):
    with pytest.raises(ServiceError) as caught:
        call()
    return caught.value


def test_a_lost_answer_has_one_effect(gateway, name, pauses):
    gateway.faults = [lose_answer, pass_on] * 3
    network = Client(gateway.url).create(name, "species")
    network.upload(PENGUINS)
    network.start_job(settings={"epochs": 1})

    assert network.read()["rows"] == 344
    assert len(network.jobs()) == 1
    keys = [request.headers["Idempotency-Key"] for request in gateway.seen[:6]]
    assert keys[::2] == keys[1::2] and len(set(keys)) == 3
    gateway.faults = [lose_answer]
    network.delete()
    assert failure_of(network.delete).status == 404


def test_a_retry_sends_a_file_again_from_where_it_stood(gateway, name, pauses):
    network = Client(gateway.url).create(name)
    file = io.BytesIO(b"skipped\nx,label\n1,a\n2,b\n")
    file.readline()
    gateway.faults = [answer(502, b"<html>Bad Gateway</html>"), cut_short]
    assert network.upload(file)["rows"] == network.read()["rows"] == 2
    assert [request.body for request in gateway.seen[1:4]] == [b"x,label\n1,a\n2,b\n"] * 3


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_is_obeyed(gateway, pauses, status):
    gateway.faults = [refuse(status, "busy", {"Retry-After": "7"})]
    assert isinstance(Client(gateway.url).networks(), list)
    assert pauses == [7]


def test_retries_end_when_their_time_is_up(gateway, pauses):
    gateway.faults = [refuse(503, "store_unavailable")] * 100
    assert failure_of(Client(gateway.url, retry_seconds=5).networks).code == "store_unavailable"
    assert sum(pauses) == pytest.approx(5) and pauses[0] < pauses[3]


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        (refuse(503, "damaged_file"), "damaged_file"),
        (refuse(500, "internal_error"), "internal_error"),
        (refuse(429, "busy", {"Retry-After": "3600"}), "busy"),
        (answer(200, b"<html>Another program</html>"), "unexpected_answer"),
        (answer(200, b'{"another": "program"}'), "unexpected_answer"),
        (answer(404, b"[]"), "unexpected_answer"),
        (answer(301, headers={"Location": "/elsewhere"}), "unexpected_answer"),
        (stay_silent, "timeout"),
    ],
)
def test_what_will_not_pass_is_not_retried(gateway, pauses, fault, code):
    gateway.faults = [fault]
    client = Client(gateway.url, timeout=0.2 if fault is stay_silent else 60)
    assert failure_of(client.networks).code == code
    assert not pauses


def test_no_service_is_an_error_at_once(pauses):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        error = failure_of(Client(address).networks)
    assert isinstance(error, Unreachable) and error.code == "no_service" and not pauses
    assert error.detail == f"No service answers at http://{address} (Connection refused)."


def test_a_service_that_was_there_is_waited_for(service, monkeypatch, request):
    # Bound but not listening, it keeps others off the port while the gateway is away.
    holder = socket.socket()
    request.addfinalizer(holder.close)
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    port = holder.getsockname()[1]
    with Gateway(service.url, port) as first:
        client = Client(first.url)
        client.networks()

    def come_back(_):
        request.addfinalizer(Gateway(service.url, port).__exit__)

    monkeypatch.setattr(transport, "time", SimpleNamespace(sleep=come_back, monotonic=float))
    assert isinstance(client.networks(), list)


def test_half_a_csv_answer_is_an_error(gateway, trained):
    gateway.faults = [cut_short]
    network = Client(gateway.url).network(trained.name)
    error = failure_of(lambda: network.predict_csv(PENGUINS, io.BytesIO()))
    assert error.code == "incomplete_answer"


def test_waiting_does_not_spin_when_the_service_answers_at_once(gateway, pauses):
    gateway.faults = [answer(200, b'{"state": "queued", "progress": 0, "history": []}')] * 100
    with pytest.raises(TimeoutError, match="still queued"):
        Client(gateway.url).wait("job", seconds=2)
    assert len(gateway.seen) == 9


def test_an_interrupted_training_is_cancelled(client, name, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    network = client.create(name, "species")
    network.upload(PENGUINS)
    monkeypatch.setattr(jobs, "_follow", interrupt)
    with pytest.raises(KeyboardInterrupt):
        network.train(settings=ENDLESS)
    assert [job["state"] for job in network.jobs()] == ["cancelled"]


def test_pages_are_followed_under_the_prefix(gateway, client, name):
    network = client.create(name)
    ids = [network.upload({"x": x, "label": "a"})["id"] for x in range(3)]

    def shorten_page(request):
        request.path = request.path.replace("limit=1000", "limit=1")
        pass_on(request)

    gateway.faults = [shorten_page]
    assert [batch["id"] for batch in Client(gateway.url).network(name).batches()] == ids
    assert len(gateway.seen) == 3


def test_address_and_keys_come_from_the_environment(gateway, trained, monkeypatch):
    monkeypatch.setenv("CLASSIFYD_URL", f"{gateway.url}/v1/")
    monkeypatch.delenv("CLASSIFYD_API_KEY", raising=False)
    for variable, key in [("CLASSIFYD_PREDICT_KEY", "lesser"), ("CLASSIFYD_API_KEY", "full")]:
        monkeypatch.setenv(variable, f"{key}\n")
        Client().network(trained.name).predict(PENGUIN)
        assert gateway.seen[-1].headers["Authorization"] == f"Bearer {key}"


def test_a_key_is_never_shown():
    key = "s3cret"
    client = Client(key=key)
    assert key not in repr(client) + repr(client.network("n")) + repr(vars(client))
    for wrong in ({"key": f"{key}\nx"}, {"url": f"http://me:{key}@127.0.0.1"}):
        with pytest.raises(ValueError) as caught:
            Client(**wrong)
        assert key not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("url", ["ftp://127.0.0.1", "127.0.0.1:port", "http://", "http://[::1"])
def test_a_wrong_address_is_refused(url):
    with pytest.raises(ValueError, match="is not an address"):
        Client(url)


@pytest.mark.parametrize("batch", ["", "..", "../versions/1"])
def test_a_name_cannot_lead_to_another_route(trained, batch):
    with pytest.raises(ValueError, match="cannot be the name"):
        trained.delete_batch(batch)


def test_an_error_survives_the_way_between_processes(client, name):
    error = failure_of(lambda: client.create(name, classes=["a", "b"]).upload(b"x,label\n1,c\n"))
    copy = pickle.loads(pickle.dumps(error))
    assert (copy.code, copy.status, copy.row) == ("unknown_class", 422, 1)
    assert str(copy) == f"{error.detail} [unknown_class]"
