"""Searches, through real services."""

import numpy as np
import pytest

from classifyd.settings import SETTINGS
from classifyd.training.janitor import MAX_CRASHES
from tests.harness import PENGUIN, eventually, ok, problem

QUICK = {"hidden_layers": [8], "epochs": 40}
LONG_TRIALS = {"space": {"epochs": {"low": 10**7, "high": 10**8}}}
"""All but the first run until something stops them."""
ONE_WORKER = ("--web-workers", 1, "--train-workers", 1)
RATES = {"learning_rate": {"low": 1e-5, "high": 0.1, "log": True}}


def grades(count, seed=0):
    """Rows whose label is a noisy function of two numbers."""
    random = np.random.default_rng(seed)
    points = random.normal(size=(count, 2)).round(4)
    labels = np.digitize(points.prod(axis=1) + random.normal(0, 0.1, count), [-0.2, 0.2])
    return {"rows": points.tolist(), "labels": labels.tolist()}


def version_of(service, job):
    return ok(service.get(f"/v1/networks/{job['network']}/versions/{job['version']}"))


def by_number(job):
    return sorted(job["leaderboard"], key=lambda entry: entry["trial"])


def states(service, job):
    return [entry["state"] for entry in ok(service.get(job))["leaderboard"]]


def result(service, job):
    """All of a search but its timings."""
    export = service.get(f"/v1/networks/{job['network']}/versions/{job['version']}/export")
    return [entry | {"seconds": None} for entry in job["leaderboard"]], ok(export)["members"]


@pytest.fixture(scope="module")
def searched(service):
    network = service.network(grades(400), settings={"learning_rate": 1e-4})
    return network, service.train(network, settings=QUICK, search={"trials": 12, "space": RATES})


def test_the_version_has_the_settings_of_the_best_trial(service, searched):
    network, job = searched
    best, first = job["leaderboard"][0], by_number(job)[0]
    assert first["settings"] == {}
    assert best["validation_log_loss"] < first["validation_log_loss"]
    assert list(best["settings"]) == ["learning_rate"]
    assert version_of(service, job)["settings"].items() >= (best["settings"] | QUICK).items()
    assert (job["progress"], job["promoted"]) == (1, True)
    assert len(ok(service.get(f"{network}/versions"))["items"]) == 1


def test_the_leaderboard_is_best_first_and_hopeless_trials_are_pruned(searched):
    _, job = searched
    assert job["search"] == {"trials": 12, "space": RATES}
    assert [entry["trial"] for entry in by_number(job)] == list(range(1, 13))
    losses = [each["validation_log_loss"] for each in job["leaderboard"]]
    finished = losses.index(None)
    assert losses[:finished] == sorted(losses[:finished])
    assert {each["state"] for each in job["leaderboard"][:finished]} == {"succeeded"}
    assert {each["state"] for each in job["leaderboard"][finished:]} == {"pruned"}


def test_the_version_is_trained_on_all_rows_and_measured_on_the_reserved_fifth(service, searched):
    version = version_of(service, searched[1])
    assert (version["rows"], version["metrics"]["rows"]) == (400, pytest.approx(80, abs=10))


def test_trials_are_not_among_the_jobs_and_the_reply_is_documented(service, searched):
    network, job = searched
    assert [each["id"] for each in ok(service.get(f"{network}/jobs"))["items"]] == [job["id"]]
    schemas = ok(service.get("/openapi.json"))["components"]["schemas"]
    assert job.keys() == schemas["Job"]["properties"].keys()
    assert job["leaderboard"][0].keys() == schemas["Trial"]["properties"].keys()
    assert schemas["Search"]["properties"]["space"]["properties"].keys() == SETTINGS.keys()


def test_an_ordinary_job_has_no_leaderboard(service, penguins):
    job = service.ended(f"/v1/jobs/{ok(service.get(f'{penguins}/versions/1'))['job']}")
    assert (job["search"], job["leaderboard"]) == (None, None)


def test_the_default_space_leaves_the_jobs_own_settings_alone(service):
    network = service.penguins()
    job = service.train(network, settings=QUICK, search={"trials": 4})
    changed = {name for entry in job["leaderboard"] for name in entry["settings"]}
    assert "learning_rate" in changed and not changed & QUICK.keys()
    assert service.predict(network, **PENGUIN)["label"] == "Chinstrap"


def test_a_small_space_is_tried_once_over_and_may_hold_both_encodings(service):
    space = {"encoding": ["argmax", "floor"], "optimizer": ["adam"]}
    job = service.train(service.network(grades(300)), settings=QUICK, search={"space": space})
    assert [entry["settings"] for entry in by_number(job)] == [{}, {"encoding": "floor"}]
    assert not any(entry["error"] for entry in job["leaderboard"])


def test_the_settings_that_split_the_rows_can_be_searched_too(service):
    space = {"members": [1, 2], "validation_fraction": [0.2]}
    job = service.train(service.penguins(), settings=QUICK, search={"space": space})
    assert {entry["state"] for entry in job["leaderboard"]} == {"succeeded"}
    settings = version_of(service, job)["settings"]
    assert settings.items() >= job["leaderboard"][0]["settings"].items()


def test_a_diverged_trial_fails_alone_even_if_it_is_the_first(service):
    settings = QUICK | {"optimizer": "sgd", "learning_rate": 1e9}
    search = {"space": {"learning_rate": [0.05]}}
    job = service.train(service.penguins(), settings=settings, search=search)
    best, first = job["leaderboard"]
    assert (first["trial"], first["state"], first["error"]["code"]) == (1, "failed", "diverged")
    assert best["settings"] == {"learning_rate": 0.05}


def test_a_search_can_continue_from_a_version(service):
    network = service.network(grades(600))
    service.train(network, settings=QUICK)
    job = service.train(network, settings=QUICK, from_version=1, search={"trials": 3})
    assert [entry["state"] for entry in job["leaderboard"]] == ["succeeded"] * 3
    assert version_of(service, job)["metrics"]["accuracy"] > 0.5
    body = {"from_version": 1, "search": {"space": {"activation": ["sigmoid"]}}}
    problem(service.post(f"{network}/jobs", json=body), 422, "changed_architecture")


def test_max_seconds_stops_the_trials_and_still_gives_a_version(service):
    search = LONG_TRIALS | {"trials": 1000, "max_seconds": 1}
    job = service.train(service.penguins(), settings=QUICK, search=search)
    # On a slow machine the time may be up before any endless trial has begun.
    assert [each["state"] for each in by_number(job)[1:]] in [["cancelled"] * n for n in range(3)]
    assert version_of(service, job)["settings"]["epochs"] == QUICK["epochs"]


def test_rare_classes_are_kept(service):
    rows = grades(100)
    rows["labels"][:3] = [7, 8, 8]
    job = service.train(service.network(rows), settings=QUICK, search={"trials": 2})
    assert version_of(service, job)["classes"] == [0, 1, 2, 7, 8]
    assert job["leaderboard"][0]["state"] == "succeeded"


def test_too_few_rows_are_refused_at_once_and_too_few_distinct_ones_at_the_start(service):
    network = service.network(grades(20))
    detail = problem(service.post(f"{network}/jobs", json={"search": {}}), 422, "too_few_rows")
    assert "not 20" in detail
    for _ in range(4):
        service.upload(network, grades(20))
    job = service.ended(service.submit(network, search={}))
    assert (job["state"], job["error"]["code"]) == ("failed", "too_few_rows")


@pytest.mark.parametrize(
    ("search", "cause"),
    [
        ({"trials": 0}, "trials"),
        ({"trials": 2.5}, "trials"),
        ({"trails": 3}, "Did you mean 'trials'"),
        ({"max_seconds": "5"}, "max_seconds"),
        ({"space": []}, "space"),
        ({"space": {"dropuot": [0.1]}}, "Did you mean 'dropout'"),
        ({"space": {"dropout": []}}, "list of 1 to 100 choices, or a range"),
        ({"space": {"dropout": 0.1}}, "list of 1 to 100 choices, or a range"),
        ({"space": {"dropout": [0.1, 7]}}, "not 7"),
        ({"space": {"hidden_layers": [64, 32]}}, "must be a list"),
        ({"space": {"activation": {"low": 1, "high": 2}}}, "list of 1 to 100 choices."),
        ({"space": {"dropout": {"low": 0.1}}}, '"low" and "high"'),
        ({"space": {"dropout": {"low": 0.3, "high": 0.1}}}, "below"),
        ({"space": {"dropout": {"low": 0, "high": 0.1, "log": True}}}, "above 0"),
        ({"space": {"epochs": {"low": 1.5, "high": 9}}}, "whole number"),
        ({"space": {"momentum": [0.5]}}, "only when 'optimizer' is 'sgd'"),
        ({"space": {"class_weights": [{"Emperor": 2}]}}, "not a class"),
    ],
)
def test_a_bad_search_is_refused_with_its_cause(service, penguins, search, cause):
    assert cause in problem(service.post(f"{penguins}/jobs", json={"search": search}), 422)


def test_all_workers_share_the_trials_and_cancel_ends_them(service):
    network = service.penguins()
    job = service.submit(network, settings=QUICK, search=LONG_TRIALS)
    eventually(lambda: states(service, job) == ["succeeded", "running", "running"])
    cancelled = ok(service.post(f"{job}/cancel"))
    assert cancelled["state"] == "cancelled"
    assert states(service, job) == ["succeeded", "cancelled", "cancelled"]
    assert service.train(network, settings=QUICK)["version"] == 1
    assert ok(service.get(job)) == cancelled


def test_other_jobs_get_their_turn_and_trials_do_not_count_as_queued(start_service):
    service = start_service(*ONE_WORKER, "--max-queued-jobs", 1, "--checkpoint-seconds", 0.1)
    network = service.penguins()
    for search in ({"trials": 1000}, LONG_TRIALS):
        job = service.submit(network, settings=QUICK, search=search)
        eventually(lambda job=job: len(states(service, job)) > 1)
        service.train(network, settings=QUICK)
        assert ok(service.get(job))["state"] == "running"
        ok(service.post(f"{job}/cancel"))


def test_a_killed_search_ends_as_an_undisturbed_one_with_more_workers(service, start_service):
    settings = QUICK | {"epochs": 300}
    body = {"settings": settings, "search": {"trials": 12, "space": RATES}}
    web = start_service("--web-workers", 1, "--train-workers", 0)
    network = web.network(grades(400))
    job = web.submit(network, **body)
    # Neither a deleted batch nor a later job's promotion is undone by the search.
    batch = ok(web.get(f"{network}/batches"))["items"][0]["id"]
    web.upload(network, grades(100, seed=1))
    ok(web.delete(f"{network}/batches/{batch}"), 204)
    later = web.submit(network, settings=QUICK)
    worker = start_service("--train-workers", 1, "--checkpoint-seconds", 0.1, command="worker")
    later = web.ended(later)
    eventually(lambda: len(states(web, job)) > 2)
    worker.kill_worker()

    undisturbed = service.train(service.network(grades(400)), **body)
    recovered = web.ended(job)
    assert result(web, recovered) == result(service, undisturbed)
    assert recovered["promoted"] is False
    assert ok(web.get(network))["live_version"] == later["version"]


def test_a_trial_that_keeps_killing_its_worker_fails_alone(start_service):
    service = start_service(*ONE_WORKER, "--checkpoint-seconds", 3600)
    search = {"space": {"epochs": [10**8]}}
    job = service.submit(service.penguins(), settings=QUICK, search=search)
    for attempt in range(1, MAX_CRASHES + 1):
        eventually(lambda attempt=attempt: f"trial=2 attempt={attempt}" in service.log)
        service.kill_worker()
    ended = service.ended(job)
    assert (ended["state"], states(service, job)) == ("succeeded", ["succeeded", "failed"])
    assert ended["leaderboard"][1]["error"]["code"] == "worker_lost"
