"""The examples in the pages on the client and the command line, run in order as a reader would."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from classifyd import Client, Network
from tests.harness import ROOT


def examples(page, language):
    text = (ROOT / "docs" / page).read_text()
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE))


@pytest.fixture
def run(service, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = service.env | {"CLASSIFYD_URL": service.url, "PATH": path}

    def run(*command):
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    yield run
    for name in ("penguins", "birds", "comfort", "loans"):
        service.delete(f"/v1/networks/{name}")


@pytest.mark.parametrize("page", ["client.md", "guides/start.md", "guides/decisions.md"])
def test_the_python_examples_print_what_they_say(run, page):
    script = examples(page, "python")
    promised = re.findall(r"print\(.*\)  # (\w+)", script)
    assert promised and set(promised) <= set(run(sys.executable, "-c", script).splitlines())


def test_the_shell_examples_run(run, tmp_path):
    output = run("bash", "-euo", "pipefail", "-c", examples("cli.md", "sh"))
    assert "Changed settings" in output and "Deleted penguins" in output
    assert len((tmp_path / "answers.csv").read_text().splitlines()) == 345


def test_every_call_is_in_the_manual():
    table = (ROOT / "docs" / "client.md").read_text().partition("## All calls")[2]
    calls = {
        name for kind in (Client, Network) for name, call in vars(kind).items() if callable(call)
    }
    assert set(re.findall(r"`(\w+)`", table)) == {name for name in calls if name[0] != "_"}
