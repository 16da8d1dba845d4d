import pytest

from tests.harness import PENGUIN, PENGUINS, ok, problem

QUICK = {"recipe": "plain", "epochs": 3}


def test_a_version_describes_itself(service, penguins):
    version = ok(service.get(f"{penguins}/versions/1"))
    [batch] = ok(service.get(f"{penguins}/batches"))["items"]
    assert (version["live"], version["rows"], version["batches"]) == (True, 344, [batch["id"]])
    assert version["settings"]["recipe"] == "auto"
    assert version["settings"]["hidden_layers"]
    assert sorted(version["categories"]["island"]) == ["Biscoe", "Dream", "Torgersen"]
    assert version["metrics"]["accuracy"] > 0.95 > version["metrics"]["baseline_accuracy"]
    assert version["importance"]["bill_length_mm"] > version["importance"]["year"]


def test_every_web_worker_follows_promotions_and_rollbacks_at_once(service):
    network = service.penguins(settings=QUICK)

    def versions_answering():
        fresh = {"Connection": "close"}
        url = f"{network}/predictions"
        return {ok(service.get(url, params=PENGUIN, headers=fresh))["version"] for _ in range(20)}

    for number in (1, 2, 3):
        service.train(network, promote=True)
        assert versions_answering() == {number}
    ok(service.patch(network, json={"live_version": 1}))
    assert versions_answering() == {1}
    assert service.predict(network, **PENGUIN, _version=2)["version"] == 2
    problem(service.patch(network, json={"live_version": 9}), 404, "version_not_found")


def test_numbers_are_never_reused_and_the_live_version_cannot_be_deleted(service):
    network = service.penguins(settings=QUICK)
    service.train(network)
    service.train(network, promote=False)
    problem(service.delete(f"{network}/versions/1"), 409, "version_is_live")
    ok(service.delete(f"{network}/versions/2"), 204)
    problem(service.get(f"{network}/versions/2"), 404, "version_not_found")
    assert service.train(network)["version"] == 3
    assert [each["version"] for each in ok(service.get(f"{network}/versions"))["items"]] == [1, 3]


@pytest.mark.parametrize("form", ["json", "safetensors"])
def test_an_export_imports_with_the_same_predictions(service, penguins, form):
    exported = service.get(f"{penguins}/versions/1/export", params={"format": form}).content
    copy = service.network(label="species")
    version = ok(service.post(f"{copy}/versions", data=exported), 201)
    own = {name: version[name] for name in ("network", "created_at")} | {
        "job": None,
        "batches": [],
        "contents": [],
    }
    assert version == ok(service.get(f"{penguins}/versions/1")) | own
    original, imported = (
        ok(service.post(f"{each}/predictions?_probabilities=true", data=PENGUINS.read_bytes()))
        for each in (penguins, copy)
    )
    assert imported == original
    assert ok(service.post(f"{copy}/versions", data=exported), 201)["live"] is False
    assert ok(service.post(f"{copy}/versions?promote=true", data=exported), 201)["live"] is True


def test_a_broken_export_is_refused_and_not_stored(service, penguins):
    export = ok(service.get(f"{penguins}/versions/1/export"))
    whole = service.get(f"{penguins}/versions/1/export?format=safetensors").content
    copy = service.network(label="species")
    export["report"]["metrics"]["accuracy"] = "high"
    assert "metrics.accuracy" in problem(service.post(f"{copy}/versions", json=export), 422)
    export["members"][0]["layers"][0]["weights"].pop()
    assert "shape" in problem(service.post(f"{copy}/versions", json=export), 422, "invalid_export")
    problem(service.post(f"{copy}/versions", data=whole[:-9]), 422, "invalid_export")
    problem(service.post(f"{copy}/versions", data=b"weights"), 400, "malformed_json")
    other = service.network(label="sex")
    assert "'species'" in problem(service.post(f"{other}/versions", data=whole), 422, "other_label")
    assert ok(service.get(f"{copy}/versions"))["items"] == []
