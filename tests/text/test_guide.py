"""The guide to routing messages runs as written, with the real encoder from the model hub."""

import re
import subprocess
import sys

import pytest

from tests.harness import ROOT, ok
from tests.test_docs import examples

GUIDE = "docs/guides/text.md"
ROWS = [
    {"message": text} for text in ("Where is it?", "I was billed twice. " * 5_000, "打印机", "")
]


def probabilities(service, rows):
    reply = service.post("/v1/networks/inbox/predictions?_probabilities=true", json=rows)
    return ok(reply)["probabilities"]


@pytest.mark.package_index
def test_messages_are_routed_and_then_answered_alike_with_the_hub_away(start_service):
    [name] = set(re.findall(r"Xenova/[\w-]+", (ROOT / GUIDE).read_text()))
    options = ("--web-workers", 1, "--train-workers", 1, "--text-encoder", name)
    service = start_service(*options)
    script = [sys.executable, "-c", "\n".join(examples(GUIDE, "python"))]
    environment = service.env | {"CLASSIFYD_URL": service.url}
    printed = subprocess.check_output(script, cwd=ROOT, env=environment, text=True)
    assert printed.splitlines() == ["delivery", "billing", "a person"]

    together = probabilities(service, ROWS)
    service.stop()
    again = start_service(*options, env={"HF_HUB_OFFLINE": "1"})
    assert [probabilities(again, [row])[0] for row in ROWS] == together
