"""The tests of what is stored, run again with PostgreSQL behind the service."""

import pytest

from tests.api import (
    test_batches,
    test_jobs,
    test_monitor,
    test_outcomes,
    test_races,
    test_rows,
    test_upkeep,
    test_versions,
)
from tests.harness import Service

for module in (
    test_batches,
    test_jobs,
    test_monitor,
    test_outcomes,
    test_races,
    test_rows,
    test_upkeep,
    test_versions,
):
    tests = {name: test for name, test in vars(module).items() if name.startswith("test_")}
    assert tests and globals().keys().isdisjoint(tests)
    globals().update(tests)

shop, recording = test_monitor.shop, test_outcomes.recording


@pytest.fixture(scope="module")
def service(postgres, tmp_path_factory):
    options = ("--web-workers", 2, "--train-workers", 2, "--database-url", postgres.new_database())
    started = Service(tmp_path_factory.mktemp("postgres"), *options).start()
    yield started
    started.stop()
    assert "_crashed" not in started.log and not (started.store / "classifyd.db").exists()


@pytest.fixture(scope="module")
def penguins(service):
    network = service.penguins()
    service.train(network)
    return network
