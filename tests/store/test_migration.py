"""A format 1 store with unfinished jobs is migrated whole, wherever it is, however it is killed.

The archive has two versions, a checkpointed job, a search in mid-run, a queued search, and a
replaced batch that those three still train on.
"""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from classifyd.catalog import batches, erasure, jobs, networks
from classifyd.errors import Conflict, Damaged
from classifyd.limits import Limits
from classifyd.store import records
from classifyd.store.database import migrations
from classifyd.store.files.blobs import named_files
from classifyd.store.records.paging import Window
from classifyd.tables import ReadOptions, table_from_rows
from tests.harness import PENGUIN, ok

NETWORK = "/v1/networks/busy"
DIE_AT = """
import os, sys
from classifyd.store import Store

store, step = Store(sys.argv[1], sys.argv[2]), sys.argv[3]
act = getattr(store.blobs.files, step)
def act_and_die(name, *data):
    act(name, *data)
    if step == "write" or store.stored_format() > 1:
        os.kill(os.getpid(), 9)
setattr(store.blobs.files, step, act_and_die)
store.create_or_migrate()
"""


@pytest.fixture
def folder(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("unfinished_format_1.zip"), tmp_path / "store")
    return tmp_path / "store"


def copy_as_format_1(folder, store):
    source = sa.create_engine(f"sqlite:///{folder}/classifyd.db", poolclass=sa.NullPool)
    with store.database.migrating() as transaction, source.connect() as old:
        config = Config(attributes={"connection": transaction})
        config.set_main_option("script_location", migrations.__path__[0])
        command.upgrade(config, "1")
        tables = sa.MetaData()
        tables.reflect(old)
        for table in tables.sorted_tables:
            transaction.execute(table.delete())
            for row in old.execute(table.select()).mappings():
                known = {name: value for name, value in row.items() if value is not None}
                transaction.execute(table.insert().values(known))
    store.blobs.files.create()
    for file in folder.glob("files/*"):
        store.blobs.files.write(file.name, file.read_bytes())
    [marker] = folder.glob("store-*")
    store._pairing._root.write(marker.name, marker.read_bytes())


@pytest.mark.parametrize("place", ["embedded", "postgres and folder", "postgres and bucket"])
def test_a_killed_migration_loses_nothing(place, folder, connect, request, monkeypatch):
    location, url = folder, ""
    if "postgres" in place:
        location, url = (
            folder.with_name("shared"),
            request.getfixturevalue("postgres").new_database(),
        )
        if "bucket" in place:
            s3 = request.getfixturevalue("s3")
            location = s3.new_address()
            for name, value in s3.env.items():
                monkeypatch.setenv(name, value)
        copy_as_format_1(folder, connect(location, url))
    store = connect(location, url)
    old_files = {name: store.blobs.files.read(name) for name in store.blobs.files.written_at()}

    def killed_at(step):
        arguments = [sys.executable, "-c", DIE_AT, os.fspath(location), url, step]
        assert subprocess.run(arguments, check=False).returncode == -signal.SIGKILL

    killed_at("write")
    assert store.stored_format() == 1
    assert {name: store.blobs.files.read(name) for name in old_files} == old_files
    killed_at("remove")
    assert store.stored_format() == 2

    store.create_or_migrate()
    store.blobs.sweep(grace_seconds=-60)
    assert len(batches.read_rows(store, "busy", "kept")) == 688
    with store.reading() as transaction:
        assert store.blobs.files.written_at().keys() == named_files(transaction)
        network = records.networks.named(transaction, "busy")
        kinds = [job.kind for job in records.jobs.unfinished(transaction, network.id)]
    assert (network.live_version, network.previous_version) == (2, 1)
    assert kinds == ["open_search", "train", "open_search"]


def test_unfinished_jobs_and_searches_end_on_the_rows_they_began_with(folder, start_service):
    service = start_service("--web-workers", 1, "--train-workers", 2)
    jobs = [
        service.ended(f"/v1/jobs/{job['id']}")
        for job in ok(service.get(f"{NETWORK}/jobs"))["items"]
    ]
    assert [job["state"] for job in jobs] == ["succeeded"] * 5
    assert [len(job["leaderboard"] or []) for job in jobs] == [0, 2, 4, 0, 2]
    versions = [ok(service.get(f"{NETWORK}/versions/{job['version']}")) for job in jobs]
    assert [each["batches"] for each in versions] == [["kept", "gone"], *[["kept"]] * 4]
    for version in versions[1:]:
        assert [(each["rows"], each["current"]) for each in version["contents"]] == [(344, False)]
    assert ok(service.get(NETWORK))["rows"] == 688
    assert service.predict(NETWORK, **PENGUIN)["label"] in versions[0]["classes"]


def test_erasing_names_a_version_whose_batch_the_old_release_forgot(folder, connect):
    store, limits = connect(folder), Limits()
    store.create_or_migrate()
    for job in jobs.read_page(store, "busy", Window(9)).items[2:]:
        jobs.cancel(store, job["id"])
    batches.delete(store, "busy", "kept")
    networks.change(store, "busy", {"key": "id"}, limits)
    rows = [{"id": "r1", "island": "Dream", "species": "Adelie"}]
    batches.put(store, "busy", "gone", lambda: table_from_rows(rows, ReadOptions(), limits), limits)
    assert erasure.erase(store, "busy", "r1") == {"versions": [1]}


def test_a_damaged_batch_holds_no_migration_up(folder, connect):
    next(folder.glob("files/*.batch")).write_bytes(b"damaged")
    store = connect(folder)
    store.create_or_migrate()
    with pytest.raises(Damaged):
        batches.read_rows(store, "busy", "kept")
    batches.delete(store, "busy", "kept")


def test_a_store_whose_files_are_away_is_not_migrated(folder, connect):
    next(folder.glob("store-*")).unlink()
    with pytest.raises(Conflict, match="somewhere else"):
        connect(folder).create_or_migrate()
    assert connect(folder).stored_format() == 1
