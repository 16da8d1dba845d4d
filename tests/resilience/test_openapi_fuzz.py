"""schemathesis over /openapi.json. Set CLASSIFYD_TEST_FUZZ_EXAMPLES=500 for the long run."""

import os
import subprocess
import sys

CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
)
# Most requests then reach a trained network, and none holds the run up by waiting for a job.
CONFIG = """
[parameters]
"path.name" = "penguins"
"path.number" = 1
"path.batch_id" = "first"
"path.job_id" = "{job}"
"query.wait" = 0
"""


def test_no_request_gives_a_500_and_every_response_matches_its_schema(start_service, tmp_path):
    service = start_service("--train-workers", 1, "--max-parameters", 1_000_000)
    job = service.train(service.penguins(name="penguins"))
    service.suspend(service.role("training")[0])  # Generated jobs would only take time.
    (tmp_path / "schemathesis.toml").write_text(CONFIG.format(job=job["id"]))
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{service.url}/openapi.json"]
    command += ["--checks", ",".join(CHECKS), "--seed", "0", "--phases", "examples,fuzzing"]
    command += ["--max-examples", os.environ.get("CLASSIFYD_TEST_FUZZ_EXAMPLES", "25")]
    command += ["--suppress-health-check", "too_slow"]
    # What deletes or unpublishes the network runs last, so that the rest still has one.
    last = "^(delete_network|change_network)$"
    for selection in ("--exclude-operation-id-regex", "--include-operation-id-regex"):
        result = subprocess.run(
            [*command, selection, last], cwd=tmp_path, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout[-6000:] + result.stderr
        assert " passed" in result.stdout
    assert "_crashed" not in service.log
