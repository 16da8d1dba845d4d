"""A store of any format so far opens, and answers as it did. make_fixture.py writes them."""

import json
import shutil

import numpy as np
import pytest

from classifyd.store.database.schema import FORMAT
from tests.harness import ok
from tests.store.make_fixture import FIXTURES, digest_of_rows


def includes(reply, recorded):
    """A later release may add to a reply."""
    if isinstance(recorded, dict):
        return all(key in reply and includes(reply[key], part) for key, part in recorded.items())
    return reply == recorded


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_stored_format_gives_its_recorded_answers(number, start_service, tmp_path):
    shutil.unpack_archive(FIXTURES / f"{number}.zip", tmp_path / "store")
    recorded = json.loads((tmp_path / "store" / "recorded.json").read_text())
    service = start_service("--web-workers", 1, "--train-workers", 1)
    for path, expected in recorded["predictions"].items():
        reply = ok(service.post(path, json=recorded["asked"]))
        assert (reply["version"], reply["labels"]) == (expected["version"], expected["labels"])
        # Another processor adds in another order.
        np.testing.assert_allclose(reply["probabilities"], expected["probabilities"], atol=1e-4)
    for path, expected in recorded["replies"].items():
        assert includes(ok(service.get(path)), expected), path
    for path, expected in recorded["rows"].items():
        assert digest_of_rows(service, path) == expected, path
    assert service.ended(recorded["queued_job"])["state"] == "succeeded"
