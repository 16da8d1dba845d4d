"""Each race has one right outcome, however the two sides interleave."""

from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import requests

from tests.harness import ENDLESS, PENGUIN, PENGUINS, eventually, ok, problem

QUICK = {"recipe": "plain", "epochs": 3}
SLOW = ENDLESS | {"max_seconds": 3}


def at_once(count, action):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(action, range(count)))


def test_the_later_submission_wins_even_if_it_ends_first(service):
    network = service.penguins()
    earlier = service.submit(network, settings=SLOW, promote=True)
    later = service.train(network, settings=QUICK, promote=True)
    service.ended(earlier)
    assert ok(service.get(network))["live_version"] == later["version"]


def test_a_job_does_not_undo_a_rollback_made_after_its_submission(service):
    network = service.penguins()
    for _ in range(2):
        service.train(network, settings=QUICK, promote=True)
    job = service.submit(network, settings=SLOW, promote=True)
    ok(service.patch(network, json={"live_version": 1}))
    assert service.ended(job)["state"] == "succeeded"
    assert ok(service.get(network))["live_version"] == 1


def test_a_job_trains_on_the_batches_that_existed_when_it_was_submitted(service):
    network = service.penguins()
    service.train(network, settings=QUICK)
    [batch] = ok(service.get(f"{network}/batches"))["items"]
    blockers = [service.submit(service.penguins(), settings=ENDLESS) for _ in range(2)]
    job = service.submit(network, settings=QUICK, from_version=1)
    ok(service.delete(f"{network}/batches/{batch['id']}"), 204)
    service.upload(network, PENGUIN | {"species": "Emperor"})
    for blocker in blockers:
        ok(service.post(f"{blocker}/cancel"))
    version = ok(service.get(f"{network}/versions/{service.ended(job)['version']}"))
    assert (version["batches"], version["rows"]) == ([batch["id"]], 344)
    assert "Emperor" not in version["classes"]


def test_the_version_that_a_job_starts_from_cannot_be_deleted(service):
    network = service.penguins()
    service.train(network, settings=QUICK, promote=False)
    job = service.submit(network, settings=ENDLESS, from_version=1)
    problem(service.delete(f"{network}/versions/1"), 409, "version_in_use")
    ok(service.post(f"{job}/cancel"))
    ok(service.delete(f"{network}/versions/1"), 204)


def test_a_recreated_name_gets_nothing_of_the_deleted_network(service):
    name = uuid4().hex
    network = service.penguins(name=name)
    service.train(network, settings=QUICK)
    at_once(8, lambda _: requests.get(f"{service.url}{network}/predictions", PENGUIN))
    job = service.submit(network, settings=ENDLESS)
    service.under_way(job)
    ok(service.delete(network), 204)
    problem(service.get(job), 404, "job_not_found")
    service.network(b"year,label\n2008,new\n2009,newer\n", name=name)
    eventually(lambda: f'job_dropped job="{job.rsplit("/")[-1]}"' in service.log)
    assert ok(service.get(f"{network}/versions"))["items"] == []
    assert service.train(network)["version"] == 1
    answers = at_once(
        8, lambda _: ok(requests.get(f"{service.url}{network}/predictions?year=2008"))
    )
    assert all(answer["classes"] == ["new", "newer"] for answer in answers)


def test_32_clients_upload_at_once(service):
    network = service.network(label="species")

    def upload(client):
        rows = PENGUINS.read_bytes() + b"Gentoo,Biscoe,50,15,220,5000,male,2009\n" * (
            client % 2 * 999
        )
        url = f"{service.url}{network}/batches"
        return sum(ok(requests.post(url, data=rows), 201)["rows"] for _ in range(3))

    assert sum(at_once(32, upload)) == ok(service.get(network))["rows"] == 96 * 344 + 48 * 999
    assert len(ok(service.get(f"{network}/batches"))["items"]) == 96


def test_concurrent_retries_have_one_effect(service, penguins):
    name = uuid4().hex
    network = f"/v1/networks/{name}"
    export = service.get(f"{penguins}/versions/1/export?format=safetensors").content

    def retried(path, status, **body):
        key = {"Idempotency-Key": uuid4().hex}
        first, *others = at_once(
            8, lambda _: ok(requests.post(service.url + path, headers=key, **body), status)
        )
        assert all(other == first for other in others)
        other_body = service.post(path, headers=key, json={} if "jobs" in path else {"name": "x"})
        problem(other_body, 422, "idempotency_key_reused")

    retried("/v1/networks", 201, json={"name": name, "label": "species"})
    retried(f"{network}/batches", 201, files={"file": PENGUINS.read_bytes()})
    retried(f"{network}/versions", 201, data=export)
    assert len(ok(service.get(f"{network}/versions"))["items"]) == 1
    retried(f"{network}/jobs", 202, json={"settings": QUICK})
    assert len(ok(service.get(f"{network}/jobs"))["items"]) == 1
    assert ok(service.get(network))["rows"] == 344
