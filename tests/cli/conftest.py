import json
import os
import shutil
from uuid import uuid4

import pytest
from click.testing import CliRunner

from classifyd.cli.main import main
from tests.harness import PENGUINS


@pytest.fixture
def name():
    return f"n{uuid4().hex[:12]}"


@pytest.fixture
def trained(penguins):
    """The name of a trained network, for tests that leave it as it is."""
    return penguins.rpartition("/")[2]


@pytest.fixture(autouse=True)
def _folder_with_penguins(service, tmp_path, monkeypatch):
    for variable in [variable for variable in os.environ if variable.startswith("CLASSIFYD_")]:
        if not variable.startswith("CLASSIFYD_TEST_"):
            monkeypatch.delenv(variable)
    monkeypatch.setenv("CLASSIFYD_URL", service.url)
    monkeypatch.chdir(tmp_path)
    shutil.copy(PENGUINS, tmp_path)


@pytest.fixture
def cli():
    """Runs a command in this process, and checks its exit code."""

    def run(*arguments, exits=0, **details):
        result = CliRunner().invoke(
            main, list(map(str, arguments)), catch_exceptions=False, **details
        )
        assert result.exit_code == exits, result.output
        if "--json" in arguments:
            return json.loads(result.stderr if exits else result.stdout)
        return result

    return run
