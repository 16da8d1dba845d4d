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
        share = _MOST_SHARE * shutil.disk_usage(self._path.parent).total
        return int(min(_MOST_BYTES, share or _MOST_BYTES))

    @contextmanager
    def held(self, flags: int = os.O_CREAT) -> Iterator[int | None]:
        """No other process releases or refills it within the block, after which it is refilled."""
        with ExitStack() as stack:
            file = None
            with suppress(OSError):
                file = os.open(self._path, os.O_WRONLY | os.O_APPEND | flags, 0o600)
                stack.callback(os.close, file)
                fcntl.flock(file, fcntl.LOCK_EX)
                stack.callback(self._fill, file)
            yield file

    @contextmanager
    def released(self) -> Iterator[None]:
        with self.held(flags=0) as file:  # A store that is refused must gain no file.
            if file is not None:
                os.ftruncate(file, 0)
            yield

    def _fill(self, file: int) -> None:
        with suppress(OSError):
            for start in range(os.fstat(file).st_size, self.size, _STEP_BYTES):
                if shutil.disk_usage(self._path).free < 2 * _STEP_BYTES:
                    return  # The rest is for opening the database.
                if hasattr(os, "posix_fallocate"):
                    os.posix_fallocate(file, start, _STEP_BYTES)
                else:
                    os.write(file, bytes(_STEP_BYTES))
