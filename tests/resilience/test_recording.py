"""What becomes of recorded and erased rows through stops, crashes, outages and full disks."""

from tests.api.test_monitor import QUICK, ask, monitor_at, orders
from tests.api.test_outcomes import tell, unlabelled
from tests.api.test_upkeep import jobs_of
from tests.harness import eventually, ok, problem
from tests.resilience.test_access import KEYS
from tests.resilience.test_disk import files_that_hold, full, small_disk  # noqa: F401


def recording_network(service, rows=None):
    network = service.network(rows or orders(100), key="order", record_days=1, settings=QUICK)
    service.train(network)
    return network


def test_erasing_leaves_no_copy_even_after_a_kill(start_service):
    service = start_service(env=KEYS)
    network = recording_network(service)
    secret = orders(1)[0] | {"order": "Quimby-1", "shop": "Quimby-2", "weight": "Quimby-3"}
    service.upload(network, [*orders(9000, 1, first=1000), secret])
    reply = service.post(f"{network}/batches", json=[secret], headers={"Idempotency-Key": "k"})
    assert "Quimby" in str(ok(reply, 201)["warnings"])
    ask(service, network, [secret])
    tell(service, network, [secret])
    eventually(lambda: len(files_that_hold(service.store, "Quimby")) >= 2)

    weak = {"Authorization": f"Bearer {KEYS['CLASSIFYD_PREDICT_KEY']}"}
    for route in ("rows/Quimby-1", "unlabelled", "monitor"):
        problem(service.get(f"{network}/{route}", headers=weak), 403)
    problem(service.post(f"{network}/outcomes", json=[secret], headers=weak), 403)

    ask(service, network, [secret])
    assert ok(service.delete(f"{network}/rows/Quimby-1")) == {"versions": []}
    monitor_at(service, network, 2)
    service.kill()
    assert files_that_hold(service.store, "Quimby") == [] and "Quimby" not in service.log
    assert ok(start_service().get(network))["rows"] == 9100


def test_a_clean_stop_loses_nothing_and_expired_records_are_erased(start_service):
    service = start_service()
    network = recording_network(service)
    rows = [row | {"shop": f"Quimby{n}"} for n, row in enumerate(orders(20, first=1000))]
    for row in rows:
        ask(service, network, [row])
    service.stop()
    with service.database() as database:
        database.execute(
            "UPDATE predictions SET predicted_at = predicted_at - 86400 WHERE key = 'o1019'"
        )
        assert database.execute("SELECT count(*) FROM predictions").fetchone() == (20,)

    service = start_service("--sweep-seconds", 1)
    monitor_at(service, network, 20)
    assert len(unlabelled(service, network)) == 19
    eventually(lambda: not files_that_hold(service.store, "Quimby19"))
    eventually(lambda: files_that_hold(service.store, "Quimby18"))


def test_a_full_disk_fails_no_prediction_and_drops_are_counted(small_disk, start_service):  # noqa: F811
    service = start_service()
    network = recording_network(service)
    rows = orders(2000, first=1000)
    with full(small_disk):
        ask(service, network, [*rows, rows[0] | {"order": "too long " * 30}])
        eventually(lambda: "monitor_waiting" in service.log)
        ask(service, network, rows[:1])

    assert monitor_at(service, network, 2002)["dropped"] == 1
    assert tell(service, network, rows) == (2000, 0)


def test_a_row_can_be_erased_on_a_full_disk(small_disk, start_service):  # noqa: F811
    service = start_service("--web-workers", 1, "--train-workers", 0)
    network = service.network([*orders(5000), orders(1)[0] | {"order": "Quimby"}], key="order")
    with full(small_disk, stays=True):
        problem(service.post(f"{network}/batches", json=orders(1)), 507, "storage_full")
    ok(service.delete(f"{network}/rows/Quimby"))
    assert not files_that_hold(service.store, "Quimby")
    assert ok(service.get(network))["rows"] == 5000


def test_two_nodes_share_outcomes_and_retrain_once(postgres, start_service, tmp_path):
    options = ("--database-url", postgres.new_database(), "--train-workers", 1, "--web-workers", 1)
    first, second = start_service(*options), start_service(*options)
    network = recording_network(first)
    ok(first.patch(network, json={"retrain_after_rows": 5}))
    for row in orders(5, first=1000):
        for weight in (1, row["weight"]):  # The first is saved at once, and the second waits.
            ask(first, network, [row | {"weight": weight}])
        assert tell(second, network, [row]) == (1, 0)
        assert ok(second.get(f"{network}/rows/{row['order']}")) == row
    eventually(lambda: len(ok(first.get(f"{network}/versions"))["items"]) == 2)
    assert len(jobs_of(first, network)) == 2
