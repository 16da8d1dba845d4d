"""Two web nodes and two workers that share PostgreSQL and a bucket, and no folder."""

import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import requests

from classifyd.store import Store
from tests.api.test_monitor import ask, monitor_at, orders
from tests.api.test_outcomes import tell
from tests.cluster.servers import PASSWORD, Postgres
from tests.harness import PENGUIN, Service, eventually, ok, problem
from tests.resilience.test_recording import recording_network

QUICK = {"recipe": "plain", "epochs": 3}
# Long enough to outlast its first checkpoints by seconds, so that it is stopped in mid-run.
LONG = {"recipe": "plain", "epochs": 60_000, "validation_fraction": 0, "dropout": 0.1}


@pytest.fixture(scope="module")
def cluster(s3, tmp_path_factory):
    database = Postgres().start()  # Of its own, because it gets stopped.
    shared = ("--store", s3.new_address(), "--lease-seconds", 3, "--checkpoint-seconds", 0.2)
    env = s3.env | {"CLASSIFYD_DATABASE_URL": database.url()}

    def node(command, *options):
        return Service(
            tmp_path_factory.mktemp(command), *shared, *options, command=command, env=env
        )

    webs = [node("serve", "--web-workers", 2, "--train-workers", 0) for _ in range(2)]
    workers = [node("worker", "--train-workers", 1) for _ in range(2)]
    nodes = [*webs, *workers]
    try:
        with ThreadPoolExecutor(len(nodes)) as pool:
            list(pool.map(Service.start, nodes))
        yield SimpleNamespace(database=database, webs=webs, workers=workers, nodes=nodes)
    finally:
        for each in nodes:
            if hasattr(each, "process"):
                each.kill()
        database.remove()
    for each in nodes:
        assert PASSWORD not in each.log and "_crashed" not in each.log


@pytest.fixture(scope="module")
def network(cluster):
    """Has two versions."""
    first, second = cluster.webs
    path = first.penguins()
    second.train(path, settings=QUICK, promote=True)
    first.train(path, settings=QUICK, promote=True)
    return path


def wait_for_recovery(cluster):
    for web in cluster.webs:
        eventually(lambda web=web: web.get("/readyz").json().get("training_workers") == 2)


def test_nodes_that_start_together_migrate_once(cluster):
    assert sum(node.log.count("store_migrated") for node in cluster.nodes) == 1
    wait_for_recovery(cluster)
    assert not any(node.store.exists() for node in cluster.nodes)


def test_a_promotion_reaches_the_other_node(cluster, network):
    first, second = cluster.webs
    for version in (1, 2):
        ok(first.patch(network, json={"live_version": version}))
        eventually(lambda v=version: second.predict(network, **PENGUIN)["version"] == v)


def test_a_search_is_shared_by_the_workers_of_both_nodes(cluster):
    web = cluster.webs[0]
    network = web.penguins()
    wait_for_recovery(cluster)
    endless = {"space": {"epochs": {"low": 10**7, "high": 10**8}}}
    job = web.submit(network, settings=QUICK, search=endless)
    started = f'trial_started job="{job.rpartition("/")[2]}"'
    eventually(lambda: all(started in node.log for node in cluster.workers))
    ok(web.post(f"{job}/cancel"))
    version = web.train(network, settings=QUICK, search={"trials": 4})["version"]
    assert cluster.webs[1].predict(network, **PENGUIN)["version"] == version


def test_a_prediction_asks_nothing_of_the_database(cluster, network):
    web = cluster.webs[0]
    expected = web.predict(network, **PENGUIN)
    store = Store("unused", cluster.database.url())
    with store.writing() as transaction:
        # Whatever looked the network up would wait for this lock, and the request would time out.
        transaction.exec_driver_sql("LOCK versions")
        for _ in range(20):
            assert ok(web.get(f"{network}/predictions", params=PENGUIN, timeout=8)) == expected
    store.database.engine.dispose()


def test_a_frozen_database_is_a_503_and_predictions_go_on(cluster, network):
    expected = [web.predict(network, **PENGUIN) for web in cluster.webs]
    first, second = (web.url for web in cluster.webs)
    with ThreadPoolExecutor(2) as pool:
        cluster.database.signal_all(signal.SIGSTOP)
        try:
            write = pool.submit(requests.patch, first + network, json={}, timeout=60)
            probe = pool.submit(requests.get, f"{second}/readyz", timeout=60)
            for refused in (write, probe):
                assert [web.predict(network, **PENGUIN) for web in cluster.webs] == expected
                problem(refused.result(), 503, "store_unavailable")
        finally:
            cluster.database.signal_all(signal.SIGCONT)
    wait_for_recovery(cluster)


def test_without_the_database_predictions_go_on_and_writes_get_a_503(cluster, network):
    database, recording = cluster.database, recording_network(cluster.webs[0])
    rows = orders(3, first=1000)
    ask(cluster.webs[0], recording, rows[:1])
    monitor_at(cluster.webs[0], recording, 1)
    # A session keeps its connection, and so stays with the web worker that has the network loaded.
    expected = [web.predict(network, **PENGUIN) for web in cluster.webs]
    database.stop()
    try:
        ask(cluster.webs[0], recording, [*rows[1:], rows[0] | {"order": "too long " * 30}])
        assert [web.predict(network, **PENGUIN) for web in cluster.webs] == expected

        def write(number):
            # The limit is far below what they would take if each waited out the one before it.
            body = {"name": f"refused-{number}"}
            return requests.post(f"{cluster.webs[0].url}/v1/networks", json=body, timeout=25)

        with ThreadPoolExecutor(32) as pool:
            for response in pool.map(write, range(32)):
                assert PASSWORD not in problem(response, 503, "store_unavailable")
        assert [web.predict(network, **PENGUIN) for web in cluster.webs] == expected
        problem(cluster.webs[0].get("/readyz"), 503, "store_unavailable")
    finally:
        database.start()

    wait_for_recovery(cluster)
    first, second = cluster.webs
    assert monitor_at(first, recording, 4)["dropped"] == 1
    assert tell(second, recording, rows) == (3, 0)
    version = first.train(network, settings=QUICK, promote=True)["version"]
    eventually(lambda: second.predict(network, **PENGUIN)["version"] == version)
    assert not any("process_died" in node.log for node in cluster.nodes)


def test_a_node_with_another_bucket_prefix_does_not_start(cluster, s3, tmp_path):
    env = cluster.workers[0].env
    stray = Service(tmp_path, "--store", s3.new_address(), command="worker", env=env)
    result = subprocess.run(stray.command, env=env, capture_output=True, text=True, timeout=120)
    assert result.returncode == 1
    assert "every node needs the same --store" in result.stderr and "Traceback" not in result.stderr


def test_the_job_of_a_worker_that_is_killed_for_good_is_finished_by_the_other(cluster):
    """Last, because the cluster is a worker short afterwards."""
    web = cluster.webs[0]
    network = web.penguins()
    job = web.submit(network, settings=LONG)
    job_id = job.rpartition("/")[2]
    checkpoint = f"SELECT file FROM jobs WHERE id = '{job_id}' AND file IS NOT NULL"
    eventually(lambda: cluster.database.sql(checkpoint))
    next(worker for worker in cluster.workers if job_id in worker.log).kill()
    ended = cluster.webs[1].ended(job)
    assert ended["state"] == "succeeded" and ended["attempts"] > 1

    again = web.train(network, settings=LONG)
    resumed, uninterrupted = (
        ok(web.get(f"{network}/versions/{each['version']}/export"))["members"]
        for each in (ended, again)
    )
    assert resumed == uninterrupted
