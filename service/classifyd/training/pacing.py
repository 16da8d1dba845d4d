"""How a machine's training workers share its time and cores."""

import mmap
import os
from dataclasses import dataclass, field


def _seconds(default: float, meaning: str) -> float:
    return field(default=default, metadata={"help": meaning})


@dataclass(frozen=True)
class Pacing:
    lease_seconds: float = _seconds(15, "A job whose worker is silent this long goes to another.")
    checkpoint_seconds: float = _seconds(
        10, "Between a job's checkpoints, and before it makes way for jobs that wait."
    )
    sweep_seconds: float = _seconds(60, "Age at which a file left by a crash is removed.")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Cores:
    """Shares the cores among the workers that are busy. Make it before forking them."""

    def __init__(self, workers: int) -> None:
        self._busy = mmap.mmap(-1, max(workers, 1))

    def mark(self, worker: int, busy: bool) -> None:
        self._busy[worker] = busy

    def share(self) -> int:
        return max(1, usable_cores() // max(1, sum(self._busy[:])))
