"""Threads that run a network on one string each, while the caller reads files and searches."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Workers:
    def __init__(self, threads: int | None) -> None:
        # The caller is one of the `threads`. By default it is extra, to fill waits for the GIL.
        count = threads - 1 if threads else cores()
        self._pool = ThreadPoolExecutor(count) if count else None

    def start(
        self, work: Callable[[Item], Result], items: Sequence[Item]
    ) -> Callable[[], list[Result]]:
        """Whoever asks for the results takes on what is not yet begun, and so never queues."""
        if self._pool is None:
            return lambda: [work(item) for item in items]
        futures = [self._pool.submit(work, item) for item in items]

        def results() -> list[Result]:
            last_first = reversed(list(zip(items, futures, strict=True)))
            return [work(item) if x.cancel() else x.result() for item, x in last_first][::-1]

        return results


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
