import io
import pickle
import subprocess
import sys

import pytest

from classifyd import JobFailed, ServiceError, ServiceWarning
from classifyd.client import parts
from classifyd.client.options import NetworkFields
from classifyd.policy import Policy
from tests.harness import ENDLESS, PENGUIN, PENGUINS

QUICK = {"recipe": "plain", "epochs": 20}


@pytest.fixture
def network(client, name):
    network = client.create(name, label="species")
    network.upload(PENGUINS, batch="first")
    return network


def test_the_main_job(network, capsys):
    assert network.train()["metrics"]["accuracy"] > 0.9
    assert network.predict(PENGUIN)["label"] == "Chinstrap"
    output = io.BytesIO()
    network.predict_csv([PENGUIN], output)
    assert b",Chinstrap," in output.getvalue()
    assert capsys.readouterr() == ("", "")


def test_every_field_of_a_network_can_be_given():
    assert vars(Policy()).keys() <= NetworkFields.__annotations__.keys()


def test_lists_can_be_cut_short_and_newest_first(network):
    added = [network.upload(PENGUIN | {"species": "Adelie"}) for _ in range(2)]
    assert network.batches(order="newest", limit=2) == added[::-1]


def test_top_and_reasons_come_for_one_row_and_for_rows_in_parts(trained, monkeypatch):
    alone = trained.predict(PENGUIN, top=2, explain=2)
    assert alone["top"][0]["label"] == alone["label"] and len(alone["reasons"]) == 2
    monkeypatch.setattr(parts, "PART_CELLS", 1)
    both = trained.predict([PENGUIN] * 2, top=2, explain=2)
    assert (both["top"], both["reasons"]) == ([alone["top"]] * 2, [alone["reasons"]] * 2)


def test_batches_accumulate_unless_they_have_one_id(network):
    network.upload(PENGUINS, batch="first")
    added = network.upload(PENGUIN | {"species": "Chinstrap"})
    assert network.read()["rows"] == 345
    network.delete_batch("first")
    assert network.batches() == [added]


def test_exist_ok_takes_over_only_a_network_of_the_same_label(client, network):
    with pytest.raises(ServiceError, match="network_exists"):
        client.create(network.name, "species")
    with pytest.raises(ServiceError, match="predicts 'species', not 'sex'"):
        client.create(network.name, "sex", exist_ok=True)
    again = client.create(network.name, "species", exist_ok=True, columns={"year": "ignore"})
    assert (again.read()["rows"], again.read()["columns"]["year"]) == (344, "ignore")


def test_versions_are_promoted_exported_imported_and_deleted(network):
    with pytest.raises(ServiceError, match="not_trained"):
        network.export()
    network.train(settings=QUICK)
    assert network.train(from_version=1, promote=False)["promoted"] is False
    assert network.import_version(network.export("safetensors", version=2))["version"] == 3
    assert network.promote(3)["live_version"] == network.version()["version"] == 3
    assert network.predict(PENGUIN) == network.predict(PENGUIN, version=2) | {"version": 3}
    network.delete_version(1)
    assert [version["version"] for version in network.versions()] == [2, 3]


def test_a_version_that_does_not_go_live_is_a_warning(network):
    network.train(settings=QUICK)
    useless = {"recipe": "plain", "epochs": 1, "learning_rate": 1e-9, "scaling": "none"}
    with pytest.warns(ServiceWarning) as caught:
        network.train(settings=useless)
    assert str(caught[-1].message).startswith("Version 2 is not live. It is worse than version 1")


def test_a_job_without_a_version_raises(client, network):
    job = network.start_job(settings=ENDLESS)
    with pytest.raises(TimeoutError):
        client.wait(job["id"], seconds=0)
    client.cancel(job["id"])
    with pytest.raises(JobFailed) as caught:
        client.wait(job["id"])
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.code, copy.job) == ("cancelled", client.job(job["id"]))


def test_a_search_gives_its_leaderboard(network):
    job = network.train(settings=QUICK, search=3)
    assert job["search"]["trials"] == len(job["leaderboard"]) == 3
    assert job["metrics"] == network.version()["metrics"]


def test_warnings_point_at_the_caller_and_carry_their_code(trained):
    row = PENGUIN | {"colour": "blue"}
    with pytest.warns(ServiceWarning) as caught:
        trained.predict(row)
        trained.predict_csv(row, io.BytesIO())
        trained.evaluate(row | {"species": "Adelie"})
    found = [(each.filename, each.message.code, each.message.column) for each in caught]
    assert found == [(__file__, "unknown_column", "colour")] * 3
    with pytest.raises(ServiceError, match="unknown_column"):
        trained.predict(row, strict=True)


@pytest.mark.parametrize(
    ("statement", "unwanted"),
    [
        ("from classifyd import Client", "numpy pyarrow pandas rich flask classifyd.errors"),
        ("import classifyd.limits", "requests classifyd.client"),
        ("import classifyd.cli.main", "requests rich numpy pyarrow numba flask sqlalchemy"),
    ],
)
def test_imports_stay_light(statement, unwanted):
    script = f"{statement}; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not set(unwanted.split()).intersection(loaded)
