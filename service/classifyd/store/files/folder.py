"""Files in a folder. Each has a unique name, is durable once written, and is never rewritten."""

import errno
import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from classifyd.errors import StorageFull, Unavailable

_LEAST_FREE_BYTES = 2**20


class Files(Protocol):
    def create(self) -> None:
        """Make the place, unless it is there."""

    def write(self, name: str, data: bytes) -> None: ...

    def read(self, name: str) -> bytes | None:
        """None if there is no such file."""

    def exists(self, name: str) -> bool: ...

    def remove(self, name: str) -> None:
        """A file that is gone already is no error."""

    def written_at(self) -> dict[str, float]:
        """Every file's name, with the time when it was written."""

    def check(self) -> None:
        """Raise Unavailable if it is plain that no file could be written."""


class Folder:
    def __init__(self, path: Path) -> None:
        self._path = path

    def create(self) -> None:
        with clear_disk_errors():
            if not self._path.is_dir():
                self._path.mkdir(parents=True, exist_ok=True)
                sync_folder(self._path.parent)

    def write(self, name: str, data: bytes) -> None:
        # No rename is needed: nothing reads a file until a committed row names it.
        with clear_disk_errors():
            try:
                with (self._path / name).open("xb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                sync_folder(self._path)
            except OSError:
                self.remove(name)
                raise

    def read(self, name: str) -> bytes | None:
        with clear_disk_errors(), suppress(FileNotFoundError):
            return (self._path / name).read_bytes()
        return None

    def exists(self, name: str) -> bool:
        with clear_disk_errors():
            return (self._path / name).exists()

    def remove(self, name: str) -> None:
        with clear_disk_errors():
            (self._path / name).unlink(missing_ok=True)

    def written_at(self) -> dict[str, float]:
        times = {}
        with clear_disk_errors(), suppress(FileNotFoundError):
            for path in self._path.iterdir():
                with suppress(FileNotFoundError):
                    times[path.name] = path.stat().st_mtime
        return times

    def check(self) -> None:
        if not os.access(self._path, os.R_OK | os.W_OK):
            raise Unavailable("store_unavailable", "The store's folder is missing or read-only.")
        with clear_disk_errors():
            disk = shutil.disk_usage(self._path)
        # Some network file systems report no size at all.
        if disk.total and disk.free < _LEAST_FREE_BYTES:
            raise Unavailable("storage_full", "The store's disk is full. Deleting still works.")


def sync_folder(path: Path) -> None:
    """A new name is durable only once its folder is."""
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


@contextmanager
def locked(folder: Path, wait: bool = True) -> Iterator[None]:
    """Against other processes, until this one leaves the block or dies."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


@contextmanager
def clear_disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise StorageFull("storage_full", "The disk is full. Nothing was stored.") from error
        detail = f"The disk cannot be used: {error.strerror}."
        raise Unavailable("store_unavailable", detail) from error
