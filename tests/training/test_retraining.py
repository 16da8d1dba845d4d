"""Starting jobs and forgetting counts unattended, on a store with no service."""

import time
from contextlib import contextmanager
from dataclasses import replace
from threading import Event

import pytest

from classifyd.catalog import batches, encoders, networks, retention
from classifyd.limits import Limits
from classifyd.store import Store, records
from classifyd.store.records.encoders import EncoderRecord
from classifyd.store.records.jobs import Plan
from classifyd.store.records.paging import Window
from classifyd.store.records.tallies import Tally
from classifyd.tables import ReadOptions, table_from_rows
from classifyd.training.janitor import run_janitor
from classifyd.training.pacing import Pacing
from classifyd.training.retraining import start_due_jobs
from tests.store.records import add_version


@pytest.fixture
def store(tmp_path):
    store = Store(str(tmp_path))
    store.create_or_migrate()
    return store


def create(store, **policy):
    networks.create(store, {"name": "n", "label": "y", **policy}, Limits(), None)


def upload(store, count):
    rows = [{"x": n % 7, "y": n % 2} for n in range(count)]
    batches.put(store, "n", None, lambda: table_from_rows(rows, ReadOptions(), Limits()), Limits())


def queued(store):
    with store.reading() as transaction:
        return records.jobs.count(transaction, "queued")


def test_rows_that_keep_arriving_do_not_put_retraining_off(store):
    create(store, retrain_after_rows=10)
    upload(store, 10)
    writing = store.writing

    @contextmanager
    def behind_an_upload(name):
        store.writing = writing
        upload(store, 1)
        with writing(name) as transaction:
            yield transaction

    store.writing = behind_an_upload
    start_due_jobs(store, Limits())
    assert queued(store) == 1


@pytest.mark.parametrize(("train_on", "jobs"), [(None, 0), ({"rows": 100}, 1), ({"days": 7}, 1)])
def test_rows_outside_train_on_do_not_count_against_the_memory_limit(store, train_on, jobs):
    create(store, retrain_after_rows=10, train_on=train_on, settings={"recipe": "plain"})
    upload(store, 60_000)
    start_due_jobs(store, replace(Limits(), max_job_memory_mb=4))
    assert queued(store) == jobs


@pytest.mark.parametrize(("record_days", "kept"), [(0, 1), (200, 2)])
def test_hourly_counts_go_once_nothing_reads_them_and_totals_stay(store, record_days, kept):
    create(store, record_days=record_days)
    with store.writing("n") as transaction:
        network = records.networks.named(transaction, "n")
        for days in (89, 199, 400):
            moment = time.time() - days * retention.DAY
            records.tallies.add(transaction, network.id, moment, Tally(1, {"predictions": 1}))
    retention.apply(store, network)
    with store.reading() as transaction:
        assert len(list(records.tallies.since(transaction, network.id, 1))) == kept
        assert records.tallies.totals(transaction, network.id)["predictions"] == 3


def test_a_chore_that_fails_keeps_nothing_from_expiring(store):
    create(store)
    with store.writing("n") as transaction:
        network = records.networks.named(transaction, "n")
        records.tallies.add(transaction, network.id, time.time() - 99 * retention.DAY, Tally(1))
    stopping = Event()
    store.blobs.sweep, store.database.scrub = lambda _: 1 / 0, stopping.set
    run_janitor(store, Pacing(), stopping, Limits())
    with store.reading() as transaction:
        assert list(records.tallies.since(transaction, network.id, 1)) == []


@pytest.mark.parametrize(("keep_versions", "left"), [(None, 130), (1, 102)])
def test_old_jobs_go_unless_they_are_unfinished_or_their_version_is_there(
    store, keep_versions, left
):
    create(store, keep_versions=keep_versions)
    with store.writing("n") as transaction:
        network = records.networks.named(transaction, "n")
        for clock in range(1, 131):
            job = records.jobs.add(transaction, network.id, clock, "train", Plan("y"))
            if clock > 1:
                records.jobs.end(transaction, job, "succeeded", version=clock - 1)
    add_version(store, network)
    retention.apply(store, network)
    with store.reading() as transaction:
        clocks = [job.clock for job in records.jobs.page(transaction, network.id, Window(999))]
    assert (len(clocks), clocks[:2], clocks[-1]) == (left, [1, 2], 130)


def test_a_text_encoder_goes_when_it_has_long_been_neither_offered_nor_needed(store):
    create(store)
    for name in ("offered", "of a version", "of a job", "unused", "offered lately"):
        with store.blobs.staged(name.encode(), "encoder") as blob, store.writing() as transaction:
            transaction.exec_driver_sql("UPDATE encoders SET wanted_at = 0")
            records.encoders.put(transaction, EncoderRecord(name, blob.file, name, 8))
    with store.writing() as transaction:
        network = records.networks.named(transaction, "n")
        records.jobs.add(transaction, network.id, 1, "train", Plan("y", text_encoder="of a job"))
        records.versions.add(
            transaction, network, blob, {"text_encoder": {"sha256": "of a version"}}
        )
    encoders.remove_unwanted(store, "offered")
    with store.reading() as transaction:
        kept = set(records.encoders.every(transaction))
    assert kept == {"offered", "of a version", "of a job", "offered lately"}
    assert len(store.blobs.files.written_at()) == 4
