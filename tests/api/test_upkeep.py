"""A network that retrains itself, and deletes its old versions."""

from tests.api.test_monitor import QUICK, orders
from tests.harness import ENDLESS, eventually, ok


def jobs_of(service, network):
    return sorted(ok(service.get(f"{network}/jobs"))["items"], key=lambda job: job["created_at"])


def versions_of(service, network):
    return sorted(each["version"] for each in ok(service.get(f"{network}/versions"))["items"])


def wait_for_a_janitors_round(service):
    other = service.network(orders(40), retrain_after_rows=1, settings=QUICK)
    eventually(lambda: jobs_of(service, other))


def test_retraining_waits_for_enough_rows_and_never_piles_up(service):
    network = service.network(orders(99), retrain_after_rows=100, settings=ENDLESS)
    wait_for_a_janitors_round(service)
    assert jobs_of(service, network) == []

    service.upload(network, orders(1, 1, first=99))
    [first] = eventually(lambda: jobs_of(service, network))
    ok(service.patch(network, json={"settings": dict.fromkeys(ENDLESS) | QUICK}))
    for seed in (2, 3, 4):
        service.upload(network, orders(100, seed, first=100 * seed))
    wait_for_a_janitors_round(service)
    assert len(jobs_of(service, network)) == 1

    ok(service.post(f"/v1/jobs/{first['id']}/cancel"))
    eventually(lambda: ok(service.get(network))["live_version"])
    wait_for_a_janitors_round(service)
    assert [job["state"] for job in jobs_of(service, network)] == ["cancelled", "succeeded"]
    assert ok(service.get(f"{network}/versions/1"))["rows"] == 400


def test_a_retraining_that_is_refused_raises_an_alert(service):
    network = service.network([{"x": 1, "label": "a"}], retrain_after_rows=1, settings=QUICK)
    [job] = eventually(lambda: jobs_of(service, network))
    assert (job["state"], job["error"]["code"]) == ("failed", "one_class")
    [alert] = ok(service.get(f"{network}/monitor"))["alerts"]
    assert alert["code"] == "retraining_failed"

    service.upload(network, [{"x": n, "label": "ab"[n > 20]} for n in range(40)])
    eventually(lambda: ok(service.get(network))["live_version"])
    assert ok(service.get(f"{network}/monitor"))["alerts"] == []


def test_old_versions_go_but_not_the_live_one_the_one_before_or_one_in_use(service):
    network = service.network(orders(60), settings=QUICK)
    for promote in (True, True, True, False, False, False):
        service.train(network, promote=promote)
    job = service.submit(network, from_version=4, settings=ENDLESS)
    ok(service.patch(network, json={"keep_versions": 1}))
    assert versions_of(service, network) == [2, 3, 4, 6]

    ok(service.post(f"{job}/cancel"))
    service.train(network, promote=True)
    assert versions_of(service, network) == [3, 7]
