"""How a process shares out the files that it may have open."""

import resource
from contextlib import suppress

_MAX_CONNECTIONS = 2_000
_FILES_WANTED = 2**14


def raise_open_file_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _FILES_WANTED if hard == resource.RLIM_INFINITY else min(hard, _FILES_WANTED)
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def max_connections() -> int:
    """Of one worker. The other files are for its relays, its temporary files and the store."""
    return min(_open_file_limit() * 6 // 10, _MAX_CONNECTIONS)


def max_relays(workers: int) -> int:
    """Of one web worker. All may reach the same bulk worker, where each takes a few files."""
    return max(1, _open_file_limit() // 5 // workers)


def _open_file_limit() -> int:
    return min(resource.getrlimit(resource.RLIMIT_NOFILE)[0], _FILES_WANTED)
