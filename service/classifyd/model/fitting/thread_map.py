"""Sharing short tasks between threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar

Result = TypeVar("Result")


class ThreadMap:
    """The calling thread and its helpers, which all take the next task as soon as they are free.

    An executor's own `map` would wake the caller for every result, to compete for a core and for
    the interpreter's lock. On a small table a task lasts well under a millisecond.
    """

    def __init__(self, threads: int) -> None:
        self._helpers = threads - 1
        self._pool = ThreadPoolExecutor(max(self._helpers, 1))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown()

    def map(self, task: Callable[[int], Result], count: int) -> list[Result]:
        """[task(0), task(1), ...]"""
        waiting = iter(range(count))

        def work() -> dict[int, Result]:
            return {index: task(index) for index in waiting}

        helping = [self._pool.submit(work) for _ in range(self._helpers)]
        results = work()
        for helper in helping:
            results |= helper.result()
        return [results[index] for index in range(count)]
