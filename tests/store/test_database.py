"""The rules that the rest of the service relies on hold on both databases."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect, select

from classifyd.errors import Invalid, Unavailable
from classifyd.store import records
from classifyd.store.database import schema
from classifyd.store.records.jobs import LeaseLost, Plan
from tests.harness import eventually
from tests.store.records import add_network

HUEYS_TABLES = {"task", "schedule", "kv", "counter"}


def test_the_migrations_make_the_declared_tables(store):
    """After a change to schema.py, raise FORMAT and add a migration."""
    with store.reading() as transaction:
        context = MigrationContext.configure(transaction)
        differences = compare_metadata(context, schema.metadata)
        found = inspect(transaction)
        for table in schema.metadata.tables.values():
            assert [each["name"] for each in found.get_columns(table.name)] == table.c.keys()
            key = found.get_pk_constraint(table.name)["constrained_columns"]
            assert key == table.primary_key.columns.keys()
    assert [each for each in differences if each[0] not in ("remove_table", "remove_index")] == []
    undeclared = {each[1].name for each in differences if each[0] == "remove_table"}
    assert {name.removeprefix("huey_") for name in undeclared} == HUEYS_TABLES
    assert store.stored_format() == schema.FORMAT


def test_a_failure_rolls_the_whole_transaction_back(store):
    network = add_network(store)
    with pytest.raises(ZeroDivisionError), store.writing() as transaction:
        records.networks.change(transaction, network, clock=1)
        raise ZeroDivisionError
    with store.reading() as transaction:
        assert records.networks.by_id(transaction, network.id).clock == 0


def test_writers_take_turns_and_see_what_the_last_one_wrote(store, another_view):
    network = add_network(store)

    def count_up(view):
        for _ in range(10):
            with view.writing(random.choice([network.name, None])) as transaction:
                clock = records.networks.by_id(transaction, network.id).clock
                records.networks.change(transaction, network, clock=clock + 1)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(count_up, [another_view() for _ in range(4)] * 2))
    with store.reading() as transaction:
        assert records.networks.by_id(transaction, network.id).clock == 80


def test_a_reader_keeps_its_view_while_others_write(store, another_view):
    with store.reading() as transaction:
        assert records.networks.count(transaction) == 0
        add_network(another_view())
        assert records.networks.count(transaction) == 0


def test_a_job_is_claimed_once_and_its_replaced_worker_cannot_write(store):
    network = add_network(store)
    with store.writing() as transaction:
        job = records.jobs.add(transaction, network.id, 1, "train", Plan("label"))
        first = records.jobs.claim(transaction, job.id, lease_seconds=-1)
        assert records.jobs.claim(transaction, job.id, 60) is None
        assert records.jobs.expired(transaction) == [first]
        records.jobs.requeue(transaction, first)
        second = records.jobs.claim(transaction, job.id, 60)
        assert records.jobs.expired(transaction) == []
        records.jobs.renew(transaction, second, 60)
        with pytest.raises(LeaseLost):
            records.jobs.renew(transaction, first, 60)


def test_leases_and_waiting_do_not_outlast_a_clock_set_back(store):
    network = add_network(store)
    with store.writing() as transaction:
        dead, queued = (
            records.jobs.add(transaction, network.id, n, "train", Plan("")) for n in (1, 2)
        )
        records.jobs.claim(transaction, dead.id, 15)
        records.workers.sign_in(transaction, "dead", 15)
        assert (records.jobs.expired(transaction), records.workers.count_alive(transaction)) == (
            [],
            1,
        )
        for table in (schema.jobs, schema.workers):
            transaction.execute(table.update().values(due_at=table.c.due_at + 3600))
        assert [job.id for job in records.jobs.expired(transaction)] == [dead.id]
        assert records.jobs.waiting(transaction, seconds=2) == [queued.id]
        assert records.workers.count_alive(transaction) == 0


def test_a_network_takes_its_jobs_with_it(store):
    network = add_network(store)
    with store.writing() as transaction:
        records.jobs.add(transaction, network.id, 1, "train", Plan("label"))
        assert not records.networks.erase(transaction, 1, network.id)[0]
        assert records.networks.erase(transaction, 1, network.id)[0]
        assert transaction.execute(select(schema.jobs)).all() == []


def test_the_queue_hands_out_each_message_once_and_in_order(store, another_view):
    store.queue.offer("first")
    store.queue.offer("second")
    taker = another_view().queue
    assert taker.offered() == {"first", "second"}
    taken, stopping = [], threading.Event()

    def handle(job_id):
        taken.append(job_id)
        if job_id == "second":
            stopping.set()

    taker.consume(handle, stopping)
    assert (taken, store.queue.offered()) == (["first", "second"], set())


def test_a_promotion_is_noticed_at_once_where_it_was_made_or_seen(store, another_view):
    network, other = add_network(store), another_view()
    with other.reading():
        before = store.changes.generation(), other.changes.generation()
    with store.writing() as transaction:
        records.networks.change(transaction, network, live_version=1)
    assert store.changes.generation() != before[0]
    with other.reading():
        assert other.changes.generation() != before[1]


@pytest.mark.parametrize("new_database", ["postgres"], indirect=True)
def test_a_frozen_writer_loses_the_lock_and_its_writes(store, another_view):
    network, limit = add_network(store), "idle_in_transaction_session_timeout"
    with pytest.raises(Unavailable), another_view().writing() as frozen:
        records.networks.change(frozen, network, clock=7)
        assert frozen.exec_driver_sql(f"SHOW {limit}").scalar() == "10s"
        frozen.exec_driver_sql(f"SET LOCAL {limit} = '100ms'")
        add_network(store, "made-meanwhile")
    with store.reading() as transaction:
        assert records.networks.count(transaction) == 2
        assert records.networks.by_id(transaction, network.id).clock == 0


@pytest.mark.parametrize("new_database", ["postgres"], indirect=True)
def test_a_write_to_one_network_does_not_wait_for_another(store):
    held, other = add_network(store, "held"), add_network(store, "other")

    def write(network):
        with store.writing(network.name) as transaction:
            records.networks.change(transaction, network, clock=1)

    with ThreadPoolExecutor(2) as pool, store.writing(held.name):
        waiting = pool.submit(write, held)
        pool.submit(write, other).result(timeout=9)
        assert not waiting.done()
    waiting.result()


def test_json_is_stored_alike_on_both_databases(store):
    network = add_network(store)
    with store.writing() as transaction:
        job = records.jobs.add(transaction, network.id, 1, "train", Plan("label"))
        records.jobs.change(transaction, job, history=[{"loss": float("nan")}])
        assert records.jobs.by_id(transaction, job.id).history == [{"loss": None}]


@pytest.mark.parametrize("new_database", ["postgres"], indirect=True)
def test_dropped_connections_are_replaced_unnoticed(store, postgres):
    add_network(store)
    store.queue.offer("before")
    with store.reading() as transaction:
        name = transaction.exec_driver_sql("SELECT current_database()").scalar()
    sessions = f"FROM pg_stat_activity WHERE datname = '{name}'"
    postgres.sql(f"SELECT pg_terminate_backend(pid) {sessions}")
    eventually(lambda: not postgres.sql(f"SELECT pid {sessions}"))
    add_network(store, "second")
    store.queue.offer("after")
    assert store.queue.offered() == {"before", "after"}


@pytest.mark.parametrize("new_database", ["postgres"], indirect=True)
def test_text_that_postgres_cannot_keep_is_the_senders_fault(store):
    with pytest.raises(Invalid, match="NUL"):
        add_network(store, "a\0b")
