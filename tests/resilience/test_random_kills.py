"""kill -9 at random moments. Set CLASSIFYD_TEST_KILL_ROUNDS=100 for the long run."""

import os
import random
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import psutil
import requests

from tests.harness import eventually, ok

ROUNDS = int(os.environ.get("CLASSIFYD_TEST_KILL_ROUNDS", "7"))
VICTIMS = ("web worker", "bulk worker", "training", "web", "bulk", "janitor", "everything")
OPTIONS = ("--web-workers", 2, "--train-workers", 1, "--lease-seconds", 1)
OPTIONS += ("--checkpoint-seconds", 0.2, "--sweep-seconds", 2)
QUICK = {"recipe": "plain", "max_seconds": 0.3, "hidden_layers": [8]}


def rows_of(batch_id):
    """Small batches go into the database and large ones into files; the id says which."""
    size = 5 if batch_id.endswith("s") else 6000
    draw = random.Random(batch_id)
    return ["x,label", *(f"{draw.randrange(10**6)},{'ab'[n % 2]}" for n in range(size))]


class Traffic:
    """Uploads, trains, promotes and deletes, remembering what the service acknowledged."""

    def __init__(self, network):
        self.network = network
        self.stored, self.deleted = set(), set()

    def run(self, url, seed, stop):
        draw = random.Random(seed)
        while not stop.is_set():
            with suppress(requests.RequestException):
                self.step(url + self.network, draw)
            time.sleep(0.01)

    def step(self, url, draw):
        def send(method, path, **options):
            response = requests.request(method, url + path, timeout=60, **options)
            assert response.status_code != 500 and "damaged" not in response.text, response.text
            return response

        batch = f"{draw.getrandbits(60):x}{draw.choice('sl')}"
        if send("PUT", f"/batches/{batch}", data="\n".join(rows_of(batch))).status_code == 201:
            if draw.random() < 0.7:
                if send("DELETE", f"/batches/{batch}").status_code == 204:
                    self.deleted.add(batch)
            else:
                self.stored.add(batch)
        if draw.random() < 0.15:
            send("POST", "/jobs", json={"promote": True})
        if numbers := [
            each["version"] for each in send("GET", "/versions").json().get("items", [])
        ]:
            send("PATCH", "", json={"live_version": draw.choice(numbers)})
            send("DELETE", f"/versions/{draw.choice(numbers)}")
        send("GET", "/predictions?x=1")


def test_nothing_acknowledged_is_lost_and_nothing_is_left_behind(start_service):
    draw = random.Random(0)
    service = start_service(*OPTIONS)
    steady_processes = eventually(lambda: len(service.processes()) == 9 and 9)
    network = service.network("\n".join(rows_of("first-s")).encode(), settings=QUICK)
    service.train(network)
    traffic = Traffic(network)

    for number in range(ROUNDS):
        victim = VICTIMS[number % len(VICTIMS)]
        stop = threading.Event()
        with ThreadPoolExecutor() as pool:
            clients = [pool.submit(traffic.run, service.url, draw.random(), stop) for _ in range(3)]
            try:
                eventually(lambda: traffic.stored and traffic.deleted)
                time.sleep(draw.uniform(0.1, 0.6))
            finally:
                stop.set()
            if victim == "everything":
                service.kill()
            else:
                [process] = eventually(lambda s=service, v=victim: s.role(v.split()[0]))
                if victim.endswith("worker"):
                    process = draw.choice(eventually(process.children))
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        for client in clients:
            client.result()
        if victim == "everything":
            service = start_service(*OPTIONS)
        ok(requests.get(f"{service.url}{network}/predictions?x=1", timeout=60))

    service.session.close()
    present = {batch["id"] for batch in everything_in(service, f"{network}/batches")}
    assert traffic.stored and traffic.stored <= present
    assert traffic.deleted and not traffic.deleted & present
    chosen = [batch for batch in present if batch[-1] in "sl"]
    for batch in chosen:
        back = service.get(f"{network}/batches/{batch}", headers={"Accept": "text/csv"})
        assert back.text.splitlines() == rows_of(batch)
    assert ok(service.get(network))["rows"] == 5 + sum(len(rows_of(each)) - 1 for each in chosen)

    for job in everything_in(service, f"{network}/jobs"):
        ended = service.ended(f"/v1/jobs/{job['id']}")
        assert ended["state"] == "succeeded" or ended["error"]["code"] == "worker_lost"
    for version in everything_in(service, f"{network}/versions"):
        service.predict(network, x=1, _version=version["version"])
    eventually(lambda: len(service.processes()) == steady_processes)
    eventually(
        lambda: {file.name for file in service.store.glob("files/*")} == named_files(service)
    )


def everything_in(service, path):
    url = service.url + path
    while url:
        page = ok(service.session.get(url))
        yield from page["items"]
        url = page["next"]


def named_files(service):
    query = "SELECT file FROM versions UNION SELECT file FROM batches WHERE removed IS NULL"
    with closing(sqlite3.connect(service.store / "classifyd.db")) as database:
        return {name for (name,) in database.execute(query) if name}
