"""The guide to a model's life runs as written, and Prometheus accepts its rules."""

import json
import re
import shutil
import subprocess

import pytest

from tests.harness import eventually, ok
from tests.test_docs import examples, run

GUIDE = "docs/guides/lifecycle.md"


@pytest.fixture(scope="module")
def replies(service):
    return [json.loads(line) for line in run(service, GUIDE, "sh") if line]


def test_the_examples(replies):
    *_, prediction, _, outcomes, corrected, erased, monitor = replies
    assert prediction["label"] == "Chinstrap"
    assert (outcomes["matched"], outcomes["unmatched"]) == (1, 1)
    assert (corrected["ring"], corrected["body_mass_g"]) == ("R2", 3900)
    assert erased == {"versions": [1]}
    assert (monitor["predictions"], monitor["outcomes"]["accuracy"]) == (1, 1)


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")
def test_the_alert_rules_are_valid_and_name_metrics_that_exist(service, replies, tmp_path):
    [rules] = examples(GUIDE, "yaml")
    (tmp_path / "rules.yml").write_text(rules)
    subprocess.run(["promtool", "check", "rules", tmp_path / "rules.yml"], check=True)

    birds = [{"bill_length_mm": 45}] * 200
    ok(service.post("/v1/networks/birds/predictions", json=birds))
    eventually(lambda: 'classifyd_drift{network="birds"}' in service.get("/metrics").text)
    page = service.get("/metrics").text
    subprocess.run(["promtool", "check", "metrics"], input=page, text=True, check=True)
    served = set(re.findall(r"^classifyd_\w+", page, re.M))
    assert set(re.findall(r"classifyd_\w+", rules)) <= served
