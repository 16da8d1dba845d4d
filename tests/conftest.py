import os

import pytest

pytest.register_assert_rewrite("tests.harness")

from tests.harness import Service  # noqa: E402 - after its assertions are set to be rewritten


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """One service for the tests that only send it requests. Each makes its own networks."""
    options = ("--web-workers", 2, "--train-workers", 2)
    started = Service(tmp_path_factory.mktemp("service"), *options).start()
    yield started
    started.stop()
    assert "_crashed" not in started.log, "the service logged an unexpected exception"


@pytest.fixture(scope="session")
def penguins(service):
    """The path of a trained network, for tests that leave it as it is."""
    network = service.penguins()
    service.train(network)
    return network


@pytest.fixture
def start_service(tmp_path):
    """Starts services of the test's own, on one store unless they are given other folders."""
    started = []

    def start(*options, folder=tmp_path, **details):
        started.append(Service(folder, *options, **details))
        return started[-1].start()

    yield start
    for each in started:
        each.kill()


@pytest.fixture(scope="session")
def postgres():
    """One server, in which each test makes its own database."""
    from tests.cluster.servers import Postgres

    server = Postgres().start()
    yield server
    server.remove()


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """One server, in whose bucket each test takes its own prefix."""
    from tests.cluster.servers import S3

    server = S3(tmp_path_factory.mktemp("s3")).start()
    yield server
    server.stop()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Where everything is meant to be installed, a skipped test is a failed one."""
    report = yield
    if report.skipped and os.environ.get("CLASSIFYD_TEST_NO_SKIPS"):
        report.outcome = "failed"
    return report
