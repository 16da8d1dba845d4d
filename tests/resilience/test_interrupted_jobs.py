"""A job outlives its workers."""

from hashlib import sha256

import pytest

from tests.harness import ENDLESS, eventually, ok

BRISK = ("--checkpoint-seconds", 0.2, "--sweep-seconds", 1)
# Long enough to outlast its first checkpoints by seconds, so that it is stopped in mid-run.
LONG = {"recipe": "plain", "epochs": 36_000, "validation_fraction": 0, "dropout": 0.1, "members": 2}


def checkpoints(service):
    return set(service.store.glob("files/*.checkpoint"))


def weights(service, network, job):
    return ok(service.get(f"{network}/versions/{job['version']}/export"))["members"]


@pytest.fixture(scope="module")
def uninterrupted(service):
    network = service.penguins()
    return weights(service, network, service.train(network, settings=LONG))


@pytest.mark.parametrize("victim", ["worker", "everything"])
def test_a_killed_job_resumes_and_ends_with_the_same_weights(start_service, uninterrupted, victim):
    service = start_service("--train-workers", 1, *BRISK)
    network = service.penguins()
    job = service.submit(network, settings=LONG)
    first = eventually(lambda: checkpoints(service))
    eventually(lambda: not first & checkpoints(service))  # A second has replaced it.
    if victim == "worker":
        service.kill_worker()
    else:
        service.kill()
        service.end_leases()
        service = start_service("--train-workers", 1, *BRISK)
    ended = service.ended(job)
    assert (ended["state"], ended["attempts"]) == ("succeeded", 2)
    assert "resumed=true" in service.log
    assert weights(service, network, ended) == uninterrupted
    eventually(lambda: not checkpoints(service))


def test_a_worker_that_was_frozen_and_replaced_cannot_write(start_service, uninterrupted):
    service = start_service("--train-workers", 1, "--lease-seconds", 2, *BRISK)
    network = service.penguins()
    job = service.submit(network, settings=LONG)
    service.under_way(job)
    [frozen] = service.role("training")
    service.suspend(frozen)
    start_service("--train-workers", 1, *BRISK, command="worker")
    ended = service.ended(job)
    frozen.resume()
    eventually(lambda: "job_dropped" in service.log)
    assert ok(service.get(job)) == ended
    assert len(ok(service.get(f"{network}/versions"))["items"]) == 1
    assert weights(service, network, ended) == uninterrupted


def test_a_checkpoint_that_does_not_fit_restarts_its_job(start_service):
    service = start_service("--web-workers", 1, "--train-workers", 0)
    job, stale = service.submit(service.penguins(), settings={"epochs": 2}), b"another release's"
    (service.store / "files" / "stale").write_bytes(stale)
    with service.database() as database:
        database.execute("UPDATE jobs SET file = 'stale', sha256 = ?", [sha256(stale).hexdigest()])
    worker = start_service("--train-workers", 1, command="worker")
    assert service.ended(job)["state"] == "succeeded"
    assert "job_restarted" in worker.log


def test_a_job_that_keeps_killing_its_worker_fails_with_a_reason(start_service):
    service = start_service("--train-workers", 1, "--checkpoint-seconds", 3600)
    job = service.submit(service.penguins(), settings=ENDLESS)
    for attempt in (1, 2, 3):
        eventually(lambda attempt=attempt: ok(service.get(job))["attempts"] == attempt)
        service.kill_worker()
    ended = service.ended(job)
    assert (ended["state"], ended["error"]["code"]) == ("failed", "worker_lost")
    assert "memory" in ended["error"]["detail"]


def test_a_job_waits_for_files_that_are_away(start_service):
    service = start_service("--train-workers", 1, *BRISK)
    network, files = service.penguins(settings={"epochs": 1}), service.store / "files"
    away = files.rename(service.store / "away")
    job = service.submit(network)
    eventually(lambda: ok(service.get(job))["attempts"] > 3)
    away.rename(files)
    assert service.ended(job)["state"] == "succeeded"


def test_a_long_job_makes_way_for_a_waiting_one(start_service):
    service = start_service("--train-workers", 1, *BRISK)
    long = service.submit(service.penguins(), settings=ENDLESS)
    service.under_way(long)
    service.train(service.penguins())
    assert ok(service.get(long))["state"] in ("queued", "running")


def test_a_job_whose_message_was_lost_still_runs(start_service):
    service = start_service("--train-workers", 0)
    job = service.submit(service.penguins())
    with service.database() as queue:
        assert queue.execute("DELETE FROM task").rowcount == 1
    start_service(command="worker")
    assert service.ended(job)["state"] == "succeeded"
