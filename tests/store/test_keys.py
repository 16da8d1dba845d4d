"""The index of keys, and erasing by key, on a store with no service."""

import random
import signal
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing

import pytest
from sqlalchemy import func, select

from classifyd.catalog import batches, erasure, jobs, networks, rows
from classifyd.errors import NotFound
from classifyd.limits import Limits
from classifyd.serving.cache import VersionCache
from classifyd.store import records
from classifyd.store.database import schema
from classifyd.store.records.quotes import masked
from classifyd.tables import ReadOptions, table_from_rows
from classifyd.web.access import Keys
from classifyd.web.app import create_app
from classifyd.web.service import Service
from tests.resilience.test_disk import files_that_hold

ON_SQLITE = pytest.mark.parametrize("new_database", ["sqlite"], indirect=True)
# Enough for a file of its own.
MANY = [{"id": f"k{n}", "x": n / 7, "label": n % 2} for n in range(3000)]
ERASE_AND_DIE = """
import os, sys
from classifyd.catalog.erasure import erase
from classifyd.store import Store

store = Store(sys.argv[1])
setattr(store.blobs, sys.argv[2], lambda _: os.kill(os.getpid(), 9))
erase(store, "n", "Quimby")
"""


@pytest.fixture
def keyed(store):
    networks.create(store, {"name": "n", "label": "label", "key": "id"}, Limits(), None)
    return store


def put(store, batch_id, sent):
    table = table_from_rows(sent, ReadOptions(), Limits())
    batches.put(store, "n", batch_id, lambda: table, Limits())


def test_rows_and_counts_stay_right_through_any_run_of_changes(keyed, monkeypatch):
    monkeypatch.setattr("classifyd.catalog.summaries._BRANCHES", 3)
    monkeypatch.setattr("classifyd.catalog.summaries._UPLOADS_BETWEEN_SAVES", 2)
    monkeypatch.setattr(records.row_keys, "_BITS", 2)  # So that keys share buckets.
    draw, stored = random.Random(0), {}
    for step in range(90):
        name, key, action = f"b{draw.randrange(12)}", draw.randrange(20), draw.random()
        if action < 0.65:
            chosen = draw.sample(range(20), draw.randint(1, 5))
            stored.pop(name, None)
            stored[name] = {n: {"id": n, "x": step, "label": draw.choice("abc")} for n in chosen}
            put(keyed, name, list(stored[name].values()))
        elif action < 0.8 and stored.pop(name, None):
            batches.delete(keyed, "n", name)
        elif [batch.pop(key) for batch in stored.values() if key in batch]:
            erasure.erase(keyed, "n", str(key))

        latest = {n: row for batch in stored.values() for n, row in batch.items()}
        labels = Counter(row["label"] for row in latest.values())
        assert networks.read(keyed, "n")["class_counts"] == labels
        if key in latest:
            assert rows.read(keyed, "n", str(key)) == latest[key]
        else:
            with pytest.raises(NotFound):
                rows.read(keyed, "n", str(key))

    for name in (name for name, batch in stored.items() if batch):
        batches.delete(keyed, "n", name)
    with keyed.reading() as transaction:
        for table in (schema.batches, schema.row_keys):
            assert transaction.scalar(select(func.count()).select_from(table)) == 0


@ON_SQLITE
@pytest.mark.parametrize(("step", "is_erased"), [("confirm", False), ("discard", True)])
def test_an_erasure_that_is_killed_is_whole_or_undone(keyed, step, is_erased):
    for name in ("a", "b"):
        put(keyed, name, [*MANY, MANY[0] | {"id": "Quimby"}])
    ended = subprocess.run([sys.executable, "-c", ERASE_AND_DIE, keyed.folder, step], check=False)
    assert ended.returncode == -signal.SIGKILL

    keyed.blobs.sweep(grace_seconds=-1)
    assert len(keyed.blobs.files.written_at()) == 2
    assert networks.read(keyed, "n")["rows"] == 3001 - is_erased
    assert [len(batches.read_rows(keyed, "n", name)) for name in "ab"] == [3001 - is_erased] * 2
    assert len(files_that_hold(keyed.folder, "Quimby")) == (0 if is_erased else 2)


@ON_SQLITE
def test_erasing_leaves_no_number_in_a_summary(keyed):
    numbers = [0.5, 918273645, 1.5, 2e9]
    put(keyed, "a", [row | {"x": x} for row, x in zip(MANY, numbers, strict=False)])
    erasure.erase(keyed, "n", "k1")
    assert not files_that_hold(keyed.folder, "918273645")


@ON_SQLITE
def test_erasing_clears_a_copy_from_the_unused_part_of_a_page(keyed):
    put(keyed, "a", [MANY[0], MANY[1] | {"id": "Quimby"}])
    # As SQLite leaves one when it moves rows between pages.
    with closing(sqlite3.connect(keyed.database.path, isolation_level=None)) as database:
        database.execute("PRAGMA secure_delete=OFF")
        database.execute("CREATE TABLE moved AS SELECT 'Quimby' AS name UNION SELECT 'other'")
        database.execute("DELETE FROM moved WHERE name = 'Quimby'")
    erasure.erase(keyed, "n", "Quimby")
    assert not files_that_hold(keyed.folder, "Quimby")


@ON_SQLITE
def test_a_download_starts_again_if_an_erasure_replaces_its_file(keyed, monkeypatch):
    put(keyed, "a", MANY)
    read = keyed.blobs.read

    def read_after_an_erasure(blob, what):
        monkeypatch.undo()
        erasure.erase(keyed, "n", "k0")
        return read(blob, what)

    monkeypatch.setattr(keyed.blobs, "read", read_after_an_erasure)
    app = create_app(Service(keyed, Limits(), Keys("key", None), VersionCache(keyed, 0)))
    headers = {"Accept": "text/csv", "Authorization": "Bearer key"}
    response = app.test_client().get("/v1/networks/n/batches/a", headers=headers)
    assert (response.status_code, len(response.text.splitlines())) == (200, 3000)


@ON_SQLITE
@pytest.mark.parametrize(("seconds", "limits"), [(-600, [0, 0, 0, 0]), (600, [0, 0, 200, 200])])
def test_a_job_that_erasures_keep_setting_back_is_given_a_time_limit(keyed, seconds, limits):
    put(keyed, "a", MANY[:99])
    given = {"settings": None, "from_version": None, "promote": "auto", "search": None}
    job_id = jobs.submit(keyed, "n", given, Limits(), None)["id"]
    for row, limit in zip(MANY, limits, strict=False):
        with keyed.writing() as transaction:
            job = records.jobs.claim(transaction, job_id, 60)
            records.jobs.change(transaction, job, started_at=job.started_at - seconds)
        erasure.erase(keyed, "n", row["id"])
        job = jobs.read(keyed, job_id)
        assert job["state"] == "queued"
        assert job["settings"].get("max_seconds", 0) == pytest.approx(limit, rel=0.1)


@pytest.mark.parametrize(
    ("said", "left"),
    [
        (
            "Too rare: 7 (1 row), -2.5e-07 (2 rows) and 3 more.",
            "Too rare: ? (1 row), ? (2 rows) and 3 more.",
        ),
        ("In the batch 'Ann', the label 41 is not", "In the batch ?, the label ? is not"),
        ("The column 'age' has \"it's\", in row 1,200.", "The column 'age' has ?, in row 1,200."),
        (
            "It never finds 'Ann': it found 0 of the 1,580 such",
            "It never finds ?: it found 0 of the 1,580 such",
        ),
        ("from 400 rows, and the live version from 6,899.", None),
        ("than version 3 on 600 rows: a log loss of 0.310 against 0.290.", None),
    ],
)
def test_cells_are_blanked_in_messages_and_names_and_counts_are_not(said, left):
    left = (left or said).replace("?", "'...'")
    record = {"warnings": [{"message": said}], "promotion_reason": said}
    assert masked(record) == {"warnings": [{"message": left}], "promotion_reason": left}
