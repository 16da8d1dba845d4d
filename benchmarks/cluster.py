"""Measures what the estimate in docs/deployment.md rests on: python -m benchmarks.cluster"""

import os
import random
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import requests

from classifyd.store import Store, records
from classifyd.store.records.jobs import Plan
from tests.cluster.servers import Postgres
from tests.harness import ENDLESS, PENGUIN, Service, eventually, ok
from tests.store.records import add_network

SECONDS = 3
QUICK = {"recipe": "plain", "epochs": 3}
HISTORY = [
    {"epoch": epoch, "loss": 1 / 3, "validation_loss": 1 / 3, "validation_accuracy": 2 / 3}
    for epoch in range(100)
]


def report_progress(folder, url, whole_store, delay):
    """A running job's write, again and again, on a network of its own. Gives how many."""
    store, writes = Store(folder, url), 0
    network = add_network(store, f"n{os.urandom(8).hex()}")
    with store.writing(network.name) as transaction:
        job = records.jobs.add(transaction, network.id, 1, "train", Plan("label"))
        job = records.jobs.claim(transaction, job.id, 60)
    time.sleep(1)  # Until the other writers have started.
    deadline = time.monotonic() + SECONDS
    while time.monotonic() < deadline:
        with store.writing(None if whole_store else network.name) as transaction:
            records.jobs.renew(transaction, job, 60, progress=0.5, history=HISTORY)
            time.sleep(delay)
        writes += 1
    return writes


def measure_writes(postgres, folder):
    """The delay stands for the round trips to a server on another machine."""
    url = postgres.new_database()
    Store(str(folder), url).prepare()

    def rate(writers, *how):
        with ProcessPoolExecutor(writers) as pool:
            runs = [pool.submit(report_progress, str(folder), url, *how) for _ in range(writers)]
        return sum(run.result() for run in runs) / SECONDS

    print("| Writers | Added delay | Writes/s, one lock | Writes/s, a lock for each network |")
    print("|---|---|---|---|")
    for writers, delay in [(1, 0), (16, 0), (16, 0.001), (16, 0.005)]:
        shared, own = (rate(writers, whole_store, delay) for whole_store in (True, False))
        print(f"| {writers} | {delay * 1000:.0f} ms | {shared:,.0f} | {own:,.0f} |")


def show_load(postgres, what):
    """Statements come from the server's log, and writes from its transaction counter."""

    def counters():
        [(next_id,)] = postgres.sql("SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint")
        return postgres.log.count("LOG:  statement:") + postgres.log.count("LOG:  execute"), next_id

    time.sleep(1)
    before = counters()
    time.sleep(2 * SECONDS)
    statements, writes = ((b - a) / (2 * SECONDS) for a, b in zip(before, counters(), strict=True))
    ours = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'classifyd'"
    [(connections,)] = postgres.sql(ours)
    print(
        f"{what}: {connections} connections, {statements:.0f} statements/s, {writes:.1f} writes/s"
    )


def crowd(web, method, path, **options):
    """32 requests at once, on connections of their own. Gives the slowest one's seconds."""

    def send(_):
        return requests.request(method, web.url + path, timeout=60, **options).elapsed

    with ThreadPoolExecutor(32) as pool:
        return max(pool.map(send, range(32))).total_seconds()


def measure_nodes(postgres, folder, running):
    url = postgres.new_database()
    postgres.sql(f"ALTER DATABASE {url.rpartition('/')[2]} SET log_statement = 'all'")

    def start(command, *options):
        node = Service(folder, "--database-url", url, *options, command=command).start()
        running.callback(node.kill)
        return node

    worker = start("worker", "--train-workers", 4)
    show_load(postgres, "a training node of 4 workers, idle")
    web = start("serve", "--web-workers", 4, "--train-workers", 0)
    network = web.penguins()
    for _ in range(2):
        web.train(network, settings=QUICK, promote=True)
    for _ in range(5):
        crowd(web, "GET", f"{network}/predictions", params=PENGUIN)
    show_load(postgres, "with a web node of 4 workers that have predicted")
    job = web.submit(network, settings=ENDLESS)
    web.under_way(job)
    show_load(postgres, "and one running job")
    ok(web.post(f"{job}/cancel"))
    worker.stop()
    return web, start("serve", "--web-workers", 1, "--train-workers", 0), network


def measure_promotions(first, second, network):
    pauses, delays = random.Random(0), []
    for version in [1, 2] * 25:
        time.sleep(pauses.uniform(0, 0.2))
        started = time.perf_counter()
        ok(first.patch(network, json={"live_version": version}))
        while second.predict(network, **PENGUIN)["version"] != version:
            time.sleep(0.002)
        delays.append((time.perf_counter() - started) * 1000)
    print(f"promotion: median {statistics.median(delays):.0f} ms, longest {max(delays):.0f} ms")


def measure_outage(postgres, web):
    postgres.stop()
    try:
        slowest = crowd(web, "POST", "/v1/networks", json={"name": "refused"})
    finally:
        postgres.start()
    back = time.perf_counter()
    eventually(lambda: web.get("/readyz").ok)
    ready = time.perf_counter() - back
    print(f"database stopped: slowest of 32 refusals {slowest:.2f} s, ready after {ready:.2f} s")


def main():
    with ExitStack() as running:
        folder = Path(running.enter_context(tempfile.TemporaryDirectory()))
        postgres = Postgres(durable=True).start()
        running.callback(postgres.remove)
        print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}")
        measure_writes(postgres, folder / "writes")
        first, second, network = measure_nodes(postgres, folder / "nodes", running)
        measure_promotions(first, second, network)
        measure_outage(postgres, second)


if __name__ == "__main__":
    main()
