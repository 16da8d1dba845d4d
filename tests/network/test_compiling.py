"""Whatever state the cache of compiled kernels is in, they run."""

import os
from pathlib import Path

import pytest

from classifyd.network import compiling


def double(number: int) -> int:
    return 2 * number


@pytest.fixture
def cache(monkeypatch, tmp_path):
    monkeypatch.setattr(compiling, "_CACHE_FOLDER", tmp_path)
    return tmp_path


def is_loaded_from_cache():
    kernel = compiling.kernel(double)
    assert kernel(21) == 42
    return bool(kernel.stats.cache_hits)


@pytest.mark.parametrize("kind", ["*.nbi", "*.nbc"])
def test_an_emptied_file_is_replaced(cache, kind):
    assert [is_loaded_from_cache(), is_loaded_from_cache()] == [False, True]
    [file] = cache.rglob(kind)
    file.write_bytes(b"")
    assert [is_loaded_from_cache() for _ in range(3)] == [False, False, True]


def test_a_cache_that_cannot_be_made_is_done_without(cache, monkeypatch):
    (cache / "file").touch()
    monkeypatch.setattr(compiling, "_CACHE_FOLDER", cache / "file")
    assert [is_loaded_from_cache(), is_loaded_from_cache()] == [False, False]


def test_a_cache_that_cannot_be_written_is_still_read(cache, monkeypatch):
    assert not is_loaded_from_cache()
    before = {file: file.stat().st_mtime_ns for file in cache.rglob("*")}
    # Permissions would not stop root, which containers and CI often run as.
    monkeypatch.setattr(os, "access", lambda path, _: not Path(path).is_relative_to(cache))
    assert is_loaded_from_cache()
    assert before == {file: file.stat().st_mtime_ns for file in cache.rglob("*")}
