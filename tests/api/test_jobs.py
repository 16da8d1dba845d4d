import pytest

from tests.harness import ENDLESS, PENGUIN, ROOT, eventually, ok, problem

WEATHER = (ROOT / "examples" / "weather.csv").read_bytes()
XOR = (ROOT / "examples" / "xor.csv").read_bytes()
FEELS = ["cold", "cool", "mild", "warm", "hot"]


def test_waiting_gives_the_ended_job_with_its_history_and_version(service):
    network = service.penguins()
    response = service.post(f"{network}/jobs?wait=9999")
    job = ok(response)
    assert (job["state"], job["progress"]) == ("succeeded", 1)
    assert (job["version"], job["promoted"], job["error"]) == (1, True, None)
    assert job["history"][0]["epoch"] == 1
    assert job["history"][-1]["loss"] < job["history"][0]["loss"]
    assert job["history"][-1]["validation_accuracy"] > 0.9
    assert ok(service.get(response.headers["Location"])) == job
    [listed] = ok(service.get(f"{network}/jobs"))["items"]
    assert listed | {"history": job["history"], "leaderboard": None} == job


@pytest.mark.parametrize("recipe", ["auto", "plain", "classic"])
@pytest.mark.parametrize("encoding", ["argmax", "floor"])
def test_five_ordered_classes_are_learned_under_every_recipe_and_encoding(
    service, recipe, encoding
):
    header, *rows = WEATHER.splitlines(keepends=True)
    settings = {"recipe": recipe, "encoding": encoding}
    known, unseen = header + b"".join(rows[:400]), header + b"".join(rows[400:])
    network = service.network(known, label="feels", classes=FEELS, settings=settings)
    service.train(network)
    assert ok(service.post(f"{network}/evaluations", data=unseen))["accuracy"] > 0.7
    row = {"temperature_c": 37, "humidity_percent": 90, "wind_m_s": 0}
    answer = service.predict(network, **row, _activations=True)
    assert (answer["label"], answer["classes"]) == ("hot", FEELS)
    if encoding == "floor":
        [activation] = answer["activations"]
        assert 0.8 <= activation <= 1
    else:
        assert max(answer["activations"]) == answer["activations"][4]


@pytest.mark.parametrize("encoding", ["argmax", "floor"])
def test_classic_learns_the_four_rows_of_xor(service, encoding):
    network = service.network(XOR, settings={"recipe": "classic", "encoding": encoding})
    service.train(network)
    assert ok(service.post(f"{network}/predictions", data=XOR))["labels"] == [0, 1, 1, 0]
    assert ok(service.get(f"{network}/versions/1"))["metrics"] is None


def test_a_job_that_cannot_train_is_refused_at_once(service):
    network = service.network()
    problem(service.post(f"{network}/jobs"), 409, "no_batches")
    service.upload(network, b"x,label\n1,a\n2,a\n")
    assert "'a'" in problem(service.post(f"{network}/jobs"), 422, "one_class")
    service.upload(network, b"x,label\n3,b\n")
    for body, status, cause in [
        ({"settings": {"learning_rat": 1}}, 422, "'learning_rate'"),
        ({"settings": {"loss": "cross_entropy", "targets": [0, 1]}}, 422, "targets"),
        ({"setings": {}}, 422, "'settings'"),
        ({"promote": "yes"}, 422, "auto"),
        ({"from_version": 1}, 404, "version 1"),
    ]:
        assert cause in problem(service.post(f"{network}/jobs", json=body), status)
    assert ok(service.get(f"{network}/jobs"))["items"] == []


def test_a_job_that_diverges_fails_and_leaves_the_live_version_alone(service):
    network = service.penguins()
    service.train(network)
    before = service.predict(network, **PENGUIN)
    settings = {"recipe": "plain", "optimizer": "sgd", "learning_rate": 1e9}
    job = service.ended(service.submit(network, settings=settings))
    assert (job["state"], job["error"]["code"], job["version"]) == ("failed", "diverged", None)
    assert "learning_rate" in job["error"]["detail"]
    assert service.predict(network, **PENGUIN) == before


def test_predictions_go_on_during_a_job_and_cancel_ends_it(service):
    network = service.penguins()
    done = service.train(network)
    job = service.submit(network, settings=ENDLESS)
    eventually(lambda: ok(service.get(job))["history"])
    assert ok(service.get(job, params={"wait": 0.05}))["state"] == "running"
    assert service.predict(network, **PENGUIN)["version"] == 1
    assert ok(service.post(f"{job}/cancel"))["state"] == "cancelled"
    assert ok(service.post(f"{job}/cancel"))["version"] is None
    eventually(lambda: f'job_dropped job="{job.rsplit("/")[-1]}"' in service.log)
    problem(service.post(f"/v1/jobs/{done['id']}/cancel"), 409, "job_ended")


def test_the_same_batches_and_seed_give_the_same_weights(service):
    network = service.penguins()
    for seed in (0, 0, 1):
        service.train(network, settings={"seed": seed})
    first, again, other = (ok(service.get(f"{network}/versions/{n}/export")) for n in (1, 2, 3))
    assert first == again
    assert first["members"] != other["members"]


def test_training_from_a_version_learns_a_new_class_and_keeps_the_old(service):
    header, *rows = WEATHER.splitlines(keepends=True)
    hot = [row for row in rows if row.endswith(b"hot\n")]
    network = service.network(header + b"".join(r for r in rows if r not in hot), label="feels")
    service.train(network)
    service.upload(network, header + b"".join(hot))
    changed = {"from_version": 1, "settings": {"hidden_layers": [3]}}
    assert "hidden_layers" in problem(service.post(f"{network}/jobs", json=changed), 422)
    service.train(network, from_version=1)
    evaluation = ok(service.post(f"{network}/evaluations", data=WEATHER))
    assert evaluation["classes"] == sorted(FEELS)
    assert min(each["recall"] for each in evaluation["per_class"]) > 0.8
