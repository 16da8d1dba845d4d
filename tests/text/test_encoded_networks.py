"""A service with a text encoder: jobs, stored vectors, and versions that never change."""

import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.harness import Service, eventually, ok, problem
from tests.text.tiny_encoder import orders, write_encoder

SMALL = ("--web-workers", 1, "--train-workers", 1)
UNSEEN = [{"note": "please send one kiwi"}, {"note": "please send one vice"}]


@pytest.fixture(scope="module")
def encoded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoded")
    started = Service(folder, *SMALL, "--text-encoder", write_encoder(folder / "tiny")).start()
    yield started
    started.stop()
    assert "_crashed" not in started.log


@pytest.fixture(scope="module")
def shop(encoded):
    network = encoded.network(orders(range(80)))
    encoded.train(network)
    return network


def answers(service, network, rows=UNSEEN, **options):
    options["_probabilities"] = "true"
    reply = ok(service.post(f"{network}/predictions", json=rows, params=options))
    return reply["labels"], reply["probabilities"]


def stored_vectors(service):
    with closing(sqlite3.connect(service.store / "classifyd.db")) as database:
        return [vector for (vector,) in database.execute("SELECT vector FROM vectors")]


def newly_encoded(service, job):
    return sum(
        map(int, re.findall(rf"encoding_texts\W+job\W+{job['id']}\W+new\W+(\d+)", service.log))
    )


def codes(job):
    return [warning["code"] for warning in job["warnings"]]


def test_words_that_training_never_saw_are_known_by_their_meaning(encoded, shop):
    labels, probabilities = answers(encoded, shop)
    assert labels == ["grocer", "smith"] and min(map(max, probabilities)) > 0.8
    version = ok(encoded.get(f"{shop}/versions/1"))
    assert version["settings"]["text_encoder"] and version["text_encoder"]["name"] == "tiny"


@pytest.mark.parametrize("note", ["kiwi " * 500_000, "kiwi\0 \u202e👍", "", "..."], ids=len)
def test_any_text_is_answered(encoded, shop, note):
    [label], [probabilities] = answers(encoded, shop, [{"note": note}])
    assert sum(probabilities) == pytest.approx(1)
    assert label == "grocer" or not note.startswith("kiwi ")


def test_a_job_without_an_encoder_says_once_what_one_would_add(service):
    network = service.network([row | {"again": row["note"]} for row in orders(range(40))])
    assert codes(service.train(network)).count("no_text_encoder") == 1
    assert "no_text_encoder" not in codes(service.train(network, settings={"text_encoder": False}))
    job = service.ended(service.submit(network, settings={"text_encoder": True}))
    assert job["error"]["code"] == "no_text_encoder" and "--text-encoder" in job["error"]["detail"]


@pytest.mark.parametrize("settings", [{"text_encoder": False}, {"recipe": "plain"}])
def test_a_job_can_do_without_it(encoded, settings):
    network = encoded.network(orders(range(40)))
    assert newly_encoded(encoded, encoded.train(network, settings=settings)) == 0
    assert ok(encoded.get(f"{network}/versions/1"))["text_encoder"] is None


def test_text_sits_beside_other_columns_and_gains_more_in_a_later_version(encoded):
    rows = [
        row | {"size": n % 3, "label": row["label"] if n % 3 else "none"}
        for n, row in enumerate(orders(range(120)))
    ]
    network = encoded.network([*rows, {"note": None, "size": 0, "label": "none"}])
    encoded.train(network)
    asked = [row | {"size": size} for size in (0, 1) for row in UNSEEN]
    labels, _ = answers(encoded, network, asked)
    assert labels == ["none", "none", "grocer", "smith"]
    encoded.upload(network, [row | {"age": n, "reply": row["note"]} for n, row in enumerate(rows)])
    still = {"learning_rate": 1e-9, "epochs": 1}
    encoded.train(network, from_version=1, settings=still, promote=True)
    assert answers(encoded, network, asked)[0] == labels


def test_a_search_uses_it(encoded):
    network = encoded.network(orders(range(200)))
    job = encoded.train(network, search={"trials": 2}, settings={"epochs": 10, "members": 2})
    assert newly_encoded(encoded, job) == 200
    assert answers(encoded, network)[0] == ["grocer", "smith"]


def test_only_new_texts_are_encoded_and_deleted_ones_lose_their_vectors(encoded, shop):
    others = len(stored_vectors(encoded))
    network = encoded.network()
    ok(encoded.put(f"{network}/batches/a", json=orders(range(40))), 201)
    assert newly_encoded(encoded, encoded.train(network)) == 40
    ok(encoded.put(f"{network}/batches/b", json=orders(range(40, 50))), 201)
    assert newly_encoded(encoded, encoded.train(network)) == 10
    ok(encoded.put(f"{network}/batches/a", json=orders([*range(30), 99])))
    assert len(stored_vectors(encoded)) == others + 40
    assert newly_encoded(encoded, encoded.train(network)) == 1
    ok(encoded.delete(f"{network}/batches/b"), 204)
    assert len(stored_vectors(encoded)) == others + 31
    ok(encoded.delete(network), 204)
    assert len(stored_vectors(encoded)) == others


def test_a_deleted_batch_is_gone_at_once_however_many_vectors_it_had(encoded):
    others = len(stored_vectors(encoded))
    network = encoded.network()
    batch = encoded.upload(network, orders(range(600)))
    assert newly_encoded(encoded, encoded.train(network, settings={"epochs": 1})) == 600
    ok(encoded.delete(f"{network}/batches/{batch['id']}"), 204)
    assert len(stored_vectors(encoded)) == others
    with closing(sqlite3.connect(encoded.store / "classifyd.db")) as database:
        left = database.execute("SELECT file, inline FROM batches WHERE id = ?", [batch["id"]])
        assert left.fetchall() == [(None, None)]  # Its name stays, since a version learned from it.


def test_erasing_a_row_erases_its_vector_and_no_other(encoded):
    network = encoded.network(
        [row | {"ref": n} for n, row in enumerate(orders(range(40)))], key="ref"
    )
    encoded.train(network)
    before = set(stored_vectors(encoded))
    ok(encoded.patch(f"{network}/rows/7", json={"note": "plum plum saw"}))
    encoded.train(network)
    [erased] = set(stored_vectors(encoded)) - before
    ok(encoded.delete(f"{network}/rows/7"))
    assert not any(erased in file.read_bytes() for file in encoded.store.glob("classifyd.db*"))
    assert newly_encoded(encoded, encoded.train(network)) == 0


def test_a_version_answers_the_same_from_a_backup_and_under_another_encoder(
    encoded, shop, start_service, tmp_path
):
    backup = ["backup", tmp_path / "store", "--store", encoded.store]
    subprocess.run([sys.executable, "-m", "classifyd", *backup], check=True, capture_output=True)
    other = write_encoder(tmp_path / "other", seed=1)
    restored = start_service(*SMALL, "--text-encoder", other)
    assert answers(restored, shop) == answers(encoded, shop)
    restored.train(shop, from_version=1)
    restored.train(shop)
    versions = ok(restored.get(f"{shop}/versions"))["items"]
    assert [version["text_encoder"]["name"] for version in versions] == ["tiny", "tiny", "other"]
    files = list(restored.store.glob("files/*.encoder"))
    assert len(files) == 2

    restored.stop()
    for file in files:
        file.write_bytes(b"damaged")
    mended = start_service(*SMALL, "--text-encoder", encoded.folder / "tiny")
    assert answers(mended, shop, _version=1) == answers(encoded, shop)
    refused = mended.post(f"{shop}/predictions?_version=3", json=UNSEEN)
    assert refused.json()["code"] == "damaged_file" and "'other'" in refused.text


@pytest.mark.parametrize("form", ["json", "safetensors"])
def test_an_export_imports_only_where_its_encoder_is(encoded, shop, service, form):
    export = encoded.get(f"{shop}/versions/1/export", params={"format": form}).content
    twin = encoded.network()
    ok(encoded.post(f"{twin}/versions", data=export), 201)
    assert answers(encoded, twin) == answers(encoded, shop)
    refused = service.post(f"{service.network()}/versions", data=export)
    assert "'tiny'" in problem(refused, 409, "text_encoder_missing")


def test_encoding_shows_progress_can_be_cancelled_and_outlives_a_restart(start_service, tmp_path):
    slow = write_encoder(tmp_path / "slow", busy_work=1_000)
    first = start_service(*SMALL, "--text-encoder", slow)
    network = first.network(orders(range(20_000)))
    cancelled = first.submit(network)
    first.under_way(cancelled)
    ok(first.post(f"{cancelled}/cancel"))
    eventually(lambda: "job_dropped" in first.log)
    job = first.submit(network)
    first.under_way(job)
    first.stop()
    done = len(stored_vectors(first))
    assert 0 < done < 20_000

    second = start_service(*SMALL)
    assert eventually(lambda: newly_encoded(second, ok(second.get(job)))) == 20_000 - done


def test_on_postgres_a_node_answers_with_the_encoder_that_a_worker_brought(
    start_service, postgres, tmp_path
):
    database = ("--database-url", postgres.new_database())
    web = start_service(*database, "--web-workers", 1, "--train-workers", 0)
    tiny = write_encoder(tmp_path / "tiny")
    worker = start_service(
        *database, "--train-workers", 1, "--text-encoder", tiny, command="worker"
    )
    network = web.network()
    for rows, new in ((80, 80), (90, 10)):
        web.put(f"{network}/batches/a", json=orders(range(rows))).raise_for_status()
        assert newly_encoded(worker, web.train(network)) == new
    assert answers(web, network)[0] == ["grocer", "smith"]
    ok(web.delete(network), 204)


def test_a_wrong_encoder_stops_the_start_with_the_cause(tmp_path):
    failed = Service(tmp_path, "--text-encoder", tmp_path)
    done = subprocess.run(failed.command, env=failed.env, capture_output=True, text=True)
    assert done.returncode == 1 and "no ONNX weights" in done.stderr
    assert "Traceback" not in done.stderr
