"""A real service on a temporary store, for the length of a benchmark."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.harness import Service


@contextmanager
def started_service(*options: str, cores: Iterable[int] | None = None) -> Iterator[Service]:
    """`cores` are the only ones that its processes may use."""
    own_cores = os.sched_getaffinity(0)
    with TemporaryDirectory() as folder:
        os.sched_setaffinity(0, cores or own_cores)
        try:
            service = Service(Path(folder), *options).start()
        finally:
            os.sched_setaffinity(0, own_cores)
        try:
            yield service
        finally:
            service.stop()


@contextmanager
def running_service(*options: str, cores: Iterable[int] | None = None) -> Iterator[str]:
    """Gives the service's address."""
    with started_service(*options, cores=cores) as service:
        yield service.url
