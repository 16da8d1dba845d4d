"""How a machine's training workers share its time and cores."""

import math
import mmap
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path


def _seconds(default: float, meaning: str) -> float:
    return field(default=default, metadata={"help": meaning})


@dataclass(frozen=True)
class Pacing:
    lease_seconds: float = _seconds(15, "A job whose worker is silent this long goes to another.")
    checkpoint_seconds: float = _seconds(
        10, "Between a job's checkpoints, and before it makes way for jobs that wait."
    )
    sweep_seconds: float = _seconds(60, "Age at which a file left by a crash is removed.")


def usable_cores(root: Path = Path("/")) -> int:
    """Those that the process may run on, or fewer under a container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *_quotas(root)])


def _quotas(root: Path) -> Iterator[int]:
    """In cores, of the process's control groups and of all those above them."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, own = line.split(":", 2)
            # Version 2 of control groups names no controllers.
            files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
            for group in (Path(own), *Path(own).parents):
                folder = root / "sys/fs/cgroup" / controllers / group.relative_to("/")
                with suppress(OSError, ValueError):  # No such controller, or a quota of "max".
                    text = " ".join((folder / name).read_text() for name in files)
                    quota, period = map(int, text.split())
                    if quota > 0:
                        yield math.ceil(quota / period)


class Cores:
    """Shares the cores among the workers that are busy. Make it before forking them."""

    def __init__(self, workers: int) -> None:
        self._busy = mmap.mmap(-1, max(workers, 1))

    def mark(self, worker: int, busy: bool) -> None:
        self._busy[worker] = busy

    def share(self) -> int:
        return max(1, usable_cores() // max(1, sum(self._busy[:])))
