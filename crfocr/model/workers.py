"""Threads that run a network on one string each, while the caller reads files and searches."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor


class Workers:
    def __init__(self, threads: int | None) -> None:
        count = (threads or os.process_cpu_count() or 1) - 1  # the caller is one of the `threads`
        self._pool = ThreadPoolExecutor(count) if count else None

    def start[Item, Result](
        self, work: Callable[[Item], Result], items: Iterable[Item]
    ) -> Callable[[], list[Result]]:
        """Whoever asks for the results takes on what is not yet begun, and so never queues."""
        if self._pool is None:
            results = [work(item) for item in items]
            return lambda: results
        last_first = [(item, self._pool.submit(work, item)) for item in items][::-1]
        return lambda: [work(item) if x.cancel() else x.result() for item, x in last_first][::-1]
