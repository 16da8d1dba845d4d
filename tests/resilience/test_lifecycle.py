"""Starting, stopping and restarting."""

import os
import signal
import socket
from urllib.parse import urlsplit

import pytest

from classifyd.cli.service_commands import serve
from tests.harness import ENDLESS, PENGUIN, PENGUINS, eventually, ok


def test_everything_is_there_after_a_restart(start_service):
    def everything(service):
        parts = ("", "/batches", "/jobs", "/versions", "/versions/1/export")
        return [service.predict(network, **PENGUIN), *(ok(service.get(network + p)) for p in parts)]

    first = start_service()
    network = first.penguins()
    first.train(network)
    before = everything(first)
    first.stop()
    assert everything(start_service()) == before
    assert first.store.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    "stop",
    [
        lambda pid: os.killpg(pid, signal.SIGINT),
        lambda pid: os.kill(pid, signal.SIGTERM),
        lambda pid: os.kill(pid, signal.SIGKILL),
    ],
    ids=["ctrl-c", "sigterm", "kill -9 of the supervisor"],
)
def test_stopping_finishes_requests_checkpoints_jobs_and_leaves_no_process(start_service, stop):
    service = start_service("--web-workers", 1, "--train-workers", 1)
    network = service.penguins()
    job = service.submit(network, settings=ENDLESS)
    service.under_way(job)
    service.session.close()
    address, rows = ("127.0.0.1", urlsplit(service.url).port), PENGUINS.read_bytes() * 2
    with socket.create_connection(address) as waiter, socket.create_connection(address) as uploader:
        waiter.sendall(f"GET {job}?wait=50 HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        uploader.sendall(
            f"POST {network}/batches HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
            f"Content-Length: {len(rows)}\r\n\r\n".encode()
        )
        assert b"100 Continue" in uploader.recv(100)
        stop(service.process.pid)
        assert b"200 OK" in waiter.recv(100)
        uploader.sendall(rows)
        assert b"201 CREATED" in uploader.recv(100)
    eventually(lambda: not service.processes())
    assert len(list(service.store.glob("files/*.checkpoint"))) == 1

    restarted = start_service("--train-workers", 0)
    assert ok(restarted.get(job))["state"] == "queued"
    assert len(ok(restarted.get(f"{network}/batches"))["items"]) == 2
    assert ok(restarted.get("/readyz"))["training_workers"] == 0


def test_a_port_in_use_is_named(service, start_service):
    port = urlsplit(service.url).port
    with pytest.raises(AssertionError, match=f"Cannot listen on 127.0.0.1:{port}: Address already"):
        start_service("--port", port)


def test_two_services_share_one_store(start_service):
    one, other = start_service("--train-workers", 0), start_service()
    network = one.penguins()
    for number in (1, 2):
        one.train(network)
        assert [each.predict(network, **PENGUIN)["version"] for each in (one, other)] == [
            number
        ] * 2


def test_idle_and_slow_connections_do_not_hold_up_predictions(start_service):
    service = start_service("--web-workers", 1)
    network = service.penguins()
    service.train(network)
    job = service.submit(network, settings=ENDLESS)
    address = ("127.0.0.1", urlsplit(service.url).port)
    beginnings = [
        "",
        f"GET {job}?wait=50 HTTP/1.1\r\nHost: localhost\r\n\r\n",
        "GET /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n",
        f"POST {network}/batches HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\nx,",
    ]
    clients = []
    for beginning in beginnings:
        for _ in range(140):  # More than the worker has threads.
            clients.append(socket.create_connection(address))
            clients[-1].sendall(beginning.encode())
    # The others hold on for longer than this timeout, so only not waiting for them can pass.
    assert ok(service.get(f"{network}/predictions", params=PENGUIN, timeout=30))["version"] == 1
    for client in clients:
        client.close()


def test_the_address_that_kubernetes_puts_in_the_port_variable_is_ignored(monkeypatch):
    monkeypatch.setenv("CLASSIFYD_PORT", "tcp://10.96.0.7:80")
    assert serve.make_context("serve", []).params["port"] == 8000
    monkeypatch.setenv("CLASSIFYD_PORT", "81")
    assert serve.make_context("serve", []).params["port"] == 81
