"""Past a limit the refusal is clear, and needs little memory or time."""

import gzip
import resource

import pytest

from tests.harness import Service, ok, problem

LIMITS = {"body-mb": 4, "columns": 20, "classes": 10, "parameters": 100_000, "queued-jobs": 2}
BOMB = gzip.compress(b"1,a\n" * 2**20) * 500  # 2 GB once unpacked


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    """Its processes are killed if they grow by a gigabyte, or compute for 30 seconds."""
    options = [part for name, value in LIMITS.items() for part in (f"--max-{name}", value)]
    options += ["--max-job-memory-mb", 200, "--train-workers", 0, "--web-workers", 1]
    started = Service(tmp_path_factory.mktemp("capped"), *options).start()
    for process in started.processes():
        if hasattr(process, "rlimit"):
            process.rlimit(resource.RLIMIT_DATA, (process.memory_info().data + 2**30,) * 2)
            process.rlimit(resource.RLIMIT_CPU, (30, 30))
    yield started
    started.stop()
    assert "process_died" not in started.log and "_crashed" not in started.log


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (lambda: {"data": bytes(5 * 2**20)}, "body_too_large"),
        (lambda: {"data": iter([b"1,a\n" * 2**18] * 5)}, "body_too_large"),
        (lambda: {"data": BOMB}, "body_too_large"),
        (lambda: {"data": BOMB, "headers": {"Content-Encoding": "gzip"}}, "body_too_large"),
        (lambda: {"files": {"file": BOMB}}, "body_too_large"),
        (lambda: {"json": {f"c{n}": 1 for n in range(30)} | {"label": 1}}, "too_many_columns"),
        (lambda: {"json": [{"x": n, "label": f"c{n}"} for n in range(11)]}, "too_many_classes"),
        (lambda: {"data": '{"a":' * 40 + "1" + "}" * 40}, None),
        (lambda: {"data": '{"a":' * 100_000 + "1" + "}" * 100_000}, None),
    ],
)
def test_a_batch_past_a_limit_is_refused_and_not_stored(capped, body, code):
    network = capped.network()
    problem(capped.post(f"{network}/batches", **body()), 413, code)
    assert ok(capped.get(network))["rows"] == 0


def test_a_job_past_a_limit_is_refused_at_submission(capped):
    network = capped.penguins()
    wide = {"settings": {"hidden_layers": [60_000, 60_000]}}
    assert "100,000" in problem(capped.post(f"{network}/jobs", json=wide), 413)
    network = capped.network(b"x,label\n" + b"1,a\n2,b\n" * 400_000)
    hungry = {"settings": {"recipe": "plain", "members": 64}}
    assert "memory" in problem(capped.post(f"{network}/jobs", json=hungry), 413)


def test_a_full_queue_is_a_429_until_there_is_room(capped):
    network = capped.penguins(settings={"recipe": "plain"})
    jobs = [capped.submit(network) for _ in range(2)]
    response = capped.post(f"{network}/jobs")
    problem(response, 429, "too_many_jobs")
    assert response.headers["Retry-After"]
    ok(capped.post(f"{jobs[0]}/cancel"))
    capped.submit(network)
