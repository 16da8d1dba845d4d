"""`classifyd backup` and `classifyd move`."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner

from classifyd.cli.store_commands import backup, move
from classifyd.errors import StorageFull
from classifyd.store import copying, records
from classifyd.store.files.folder import Folder
from classifyd.store.records.encoders import EncoderRecord
from tests.harness import ENDLESS, PENGUIN, PENGUINS, eventually, ok
from tests.store.records import add_network, add_version, remove_version, users_data

HEADER, _, BODY = PENGUINS.read_bytes().partition(b"\n")
TOO_LARGE_TO_INLINE = b"\n".join([HEADER, BODY * 4])


def run(command, *arguments, env=None):
    unset = {"CLASSIFYD_STORE": None, "CLASSIFYD_DATABASE_URL": None}
    return CliRunner().invoke(command, list(map(str, arguments)), env=unset | (env or {}))


@pytest.fixture
def embedded(connect, tmp_path):
    source = connect(tmp_path / "source")
    source.create_or_migrate()
    add_version(source, add_network(source))
    return source


def test_a_backup_of_a_busy_service_restores(start_service, connect, tmp_path):
    service = start_service("--web-workers", 1, "--train-workers", 2, "--checkpoint-seconds", 0.1)
    kept = service.network(TOO_LARGE_TO_INLINE, label="species")
    service.train(kept, settings={"recipe": "plain", "epochs": 3})
    expected = service.predict(kept, **PENGUIN)
    job = service.submit(kept, settings=ENDLESS)
    eventually(lambda: any(service.store.glob("files/*.checkpoint")))
    done, rounds = threading.Event(), []

    def churn():
        while not done.is_set() and len(rounds) < 500:
            network = service.network(TOO_LARGE_TO_INLINE, label="species")
            service.upload(network, TOO_LARGE_TO_INLINE)
            ok(service.delete(network), 204)
            rounds.append(network)

    with ThreadPoolExecutor(2) as pool:
        churning = [pool.submit(churn) for _ in range(2)]
        try:
            eventually(lambda: rounds)
            for number in range(2):
                result = run(backup, tmp_path / f"{number}" / "store", "--store", service.store)
                assert result.exit_code == 0, result.output
        finally:
            done.set()
        [each.result() for each in churning]
    service.kill()

    for number in range(2):
        copy = connect(tmp_path / f"{number}" / "store")
        rows, files = users_data(copy)
        assert None not in files.values() and files.keys() == copy.blobs.files.written_at().keys()
        assert sum(each.summary["rows"] for each in rows["networks"]) == sum(
            each.rows for each in rows["batches"]
        )
    restored = start_service("--web-workers", 1, "--train-workers", 0, folder=tmp_path / "1")
    assert restored.predict(kept, **PENGUIN) == expected
    assert ok(restored.get(job))["progress"] > 0


def test_a_backup_outlasts_deletions_that_keep_winning(
    store, another_view, connect, tmp_path, monkeypatch
):
    network, other = add_network(store), another_view()
    versions = [add_version(store, network)]
    read = store.blobs.files.read

    def read_just_too_late(name):
        # A real writer would be waiting for the lock by now.
        if len(versions) <= 1 + copying._POLITE_ROUNDS:
            versions.append(add_version(other, network))
            remove_version(other, versions[-2])
        else:
            assert store.database.current_write().in_transaction()
        return read(name)

    monkeypatch.setattr(store.blobs.files, "read", read_just_too_late)
    assert copying.back_up(store, tmp_path / "copy").damaged == []
    copy = connect(tmp_path / "copy")
    assert users_data(copy) == users_data(other)
    assert copy.blobs.files.written_at().keys() == {versions[-1].file}


def test_a_backup_names_damaged_files_and_keeps_the_rest(embedded, connect, tmp_path):
    harmed = add_version(embedded, add_network(embedded, "harmed"))
    (embedded.folder / "files" / harmed.file).write_bytes(b"changed")
    result = run(backup, tmp_path / "copy", "--store", embedded.folder)
    assert result.exit_code == 1 and harmed.file in result.output
    assert set(users_data(connect(tmp_path / "copy"))[1].values()) == {b"weights", None}


def test_a_backup_that_fails_leaves_nothing(embedded, tmp_path, monkeypatch):
    def fill_the_disk(*_):
        raise StorageFull("storage_full", "The disk is full.")

    monkeypatch.setattr(Folder, "write", fill_the_disk)
    result = run(backup, tmp_path / "backups" / "copy", "--store", embedded.folder)
    assert result.exit_code == 1 and "full" in result.output
    assert list((tmp_path / "backups").iterdir()) == []


def test_a_backup_overwrites_nothing_and_invents_no_store(embedded, tmp_path):
    assert "in use" in run(backup, embedded.folder, "--store", embedded.folder).output
    assert "no store" in run(backup, tmp_path / "copy", "--store", tmp_path / "typo").output
    assert [path.name for path in tmp_path.iterdir()] == ["source"]


def test_a_move_to_postgres_and_s3_loses_nothing_nor_does_a_backup_from_there(
    start_service, postgres, s3, connect, tmp_path, monkeypatch
):
    old = start_service("--web-workers", 1, "--train-workers", 1)
    network = old.network(TOO_LARGE_TO_INLINE, label="species")
    once = {"data": PENGUINS.read_bytes(), "headers": {"Idempotency-Key": "once"}}
    batch = ok(old.post(f"{network}/batches", **once), 201)
    old.train(network, settings={"recipe": "plain", "epochs": 3})
    paths = [network, f"{network}/batches", f"{network}/versions/1/export"]
    before = [ok(old.get(path)) for path in paths], old.predict(network, **PENGUIN)
    endless = old.submit(network, settings=ENDLESS)
    old.under_way(endless)
    waiting = old.submit(network, settings={"recipe": "plain", "epochs": 3}, promote=False)

    url, bucket = postgres.new_database(), s3.new_address()
    env = s3.env | {"CLASSIFYD_DATABASE_URL": url, "CLASSIFYD_STORE": bucket}
    assert "A service is running" in run(move, old.store, env=env).output
    old.stop()
    source = users_data(connect(old.store))
    result = run(move, old.store, env=env)
    assert result.exit_code == 0, result.output
    for name, value in s3.env.items():
        monkeypatch.setenv(name, value)
    assert users_data(connect(bucket, url)) == source == users_data(connect(old.store))
    assert run(backup, tmp_path / "back", env=env).exit_code == 0
    assert users_data(connect(tmp_path / "back")) == source
    assert "has networks already" in run(move, old.store, env=env).output

    new = start_service("--store", bucket, "--web-workers", 1, "--train-workers", 2, env=env)
    assert ([ok(new.get(path)) for path in paths], new.predict(network, **PENGUIN)) == before
    assert ok(new.post(f"{network}/batches", **once), 201) == batch
    assert new.ended(waiting)["state"] == "succeeded"
    eventually(lambda: ok(new.get(endless))["attempts"] > 1)


def test_a_move_that_was_cut_short_can_be_run_again(
    embedded, new_database, connect, tmp_path, monkeypatch
):
    url = new_database()
    options = (embedded.folder, "--store", tmp_path / "new")
    with monkeypatch.context() as patch:
        patch.setattr(copying, "announce", lambda _: 1 / 0)
        assert run(move, *options, env={"CLASSIFYD_DATABASE_URL": url}).exit_code == 1
    assert users_data(connect(tmp_path / "new", url))[0]["networks"] == []
    assert run(move, *options, env={"CLASSIFYD_DATABASE_URL": url}).exit_code == 0
    assert users_data(connect(tmp_path / "new", url)) == users_data(embedded)


def test_a_move_takes_a_text_encoder_to_a_store_that_has_it_already(
    embedded, postgres, connect, tmp_path
):
    destination = connect(tmp_path / "new", postgres.new_database())
    destination.create_or_migrate()
    for store in (embedded, destination):
        with store.blobs.staged(b"tiny", "encoder") as blob, store.writing() as transaction:
            records.encoders.put(transaction, EncoderRecord(blob.sha256, blob.file, "tiny", 8))
    copying.move(embedded, destination)
    assert users_data(destination) == users_data(embedded)


def test_a_move_does_not_share_the_sources_folder(embedded, postgres):
    options = ("--store", embedded.folder, "--database-url", postgres.new_database())
    assert "new, empty place" in run(move, embedded.folder, *options).output


def test_a_backup_removes_the_drafts_of_killed_ones_and_nothing_else(embedded, tmp_path):
    backups = tmp_path / "backups"
    kill_it = "Folder.write = lambda *_: os.kill(os.getpid(), 9); main()"
    imports = "import os; from classifyd.cli.main import main; from classifyd.store.files.folder"
    command = [sys.executable, "-c", f"{imports} import Folder; {kill_it}", "backup"]
    subprocess.run([*command, backups / "monday", "--store", embedded.folder], check=False)
    assert len(list(backups.glob("monday.*.partial"))) == 1
    (backups / "a.download.partial").mkdir()

    with copying._draft_beside(backups / "running") as running:
        running.mkdir()
        copying.back_up(embedded, backups / "tuesday")
        kept = {path.name for path in backups.iterdir()}
    assert kept == {"a.download.partial", running.parent.name, "tuesday"}
