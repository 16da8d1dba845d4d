"""Disk space set aside, because SQLite cannot delete a row without writing to its log first."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from classifyd.limits import MEBIBYTE

_MOST_BYTES = 8 * MEBIBYTE
_MOST_SHARE = 1 / 4
_STEP_BYTES = MEBIBYTE // 4


class Reserve:
    """A file of zeros. Failing to make one is no error: a disk that has room does not need it."""

    def __init__(self, path: Path) -> None:
        self._path = path

    @property
    def size(self) -> int:
        """In bytes, when it is whole."""
        return int(
            min(
                _MOST_BYTES, _MOST_SHARE * shutil.disk_usage(self._path.parent).total or _MOST_BYTES
            )
        )

    def refill(self) -> None:
        with suppress(OSError), self._locked(os.O_CREAT) as file:
            self._fill(file)

    @contextmanager
    def released(self) -> Iterator[None]:
        with ExitStack() as stack:
            with suppress(OSError):
                file = stack.enter_context(self._locked())
                os.ftruncate(file, 0)
                stack.callback(self._fill, file)
            yield

    @contextmanager
    def _locked(self, flags: int = 0) -> Iterator[int]:
        """So that no other process takes the space back in the midst of a deletion."""
        file = os.open(self._path, os.O_WRONLY | os.O_APPEND | flags, 0o600)
        try:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield file
        finally:
            os.close(file)

    def _fill(self, file: int) -> None:
        with suppress(OSError):
            for start in range(os.fstat(file).st_size, self.size, _STEP_BYTES):
                if shutil.disk_usage(self._path).free < 2 * _STEP_BYTES:
                    return  # The rest is for opening the database.
                if hasattr(os, "posix_fallocate"):
                    os.posix_fallocate(file, start, _STEP_BYTES)
                else:
                    os.write(file, bytes(_STEP_BYTES))
