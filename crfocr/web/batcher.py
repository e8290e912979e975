"""Reads the uploads of many clients together, since the search is much faster on batches."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, BinaryIO, NamedTuple, Protocol

from crfocr.data.path_reader import sample_of_page
from crfocr.data.sample import Sample
from crfocr.image.files import read_pages

MOST_PAGES = 500  # of a file: a longer one would keep other clients waiting for minutes
_PAUSE, _MOST_PAUSES = 0.004, 5  # seconds, each less than a search costs beyond its pictures
Records = list[dict[str, Any]]


class Result(Protocol):
    def to_dict(self) -> dict[str, Any]: ...


class Upload(NamedTuple):
    name: str
    file: BinaryIO


class _Job(NamedTuple):
    upload: Upload
    records: asyncio.Future[Records]


class Batcher[Settings: Hashable]:
    """One batch is read at a time. What arrives meanwhile makes the next, so none waits idly."""

    def __init__(self, read: Callable[[Settings, Iterable[Sample]], Iterator[Result]]) -> None:
        """`read` gives one result for each sample, in order."""
        self._read = read
        self._waiting: dict[Settings, list[_Job]] = defaultdict(list)
        self._worker: asyncio.Task[None] | None = None

    def submit(self, settings: Settings, upload: Upload) -> asyncio.Future[Records]:
        job = _Job(upload, asyncio.get_running_loop().create_future())
        self._waiting[settings].append(job)
        if not self._worker or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return job.records

    async def _work(self) -> None:
        while self._waiting:
            settings = next(iter(self._waiting))  # those that have waited longest
            jobs = self._waiting.pop(settings)
            try:
                results = await asyncio.to_thread(self._records, settings, [x.upload for x in jobs])
            except Exception as error:  # such as a bad pattern, which all of these jobs share
                for job in jobs:
                    if not job.records.cancelled():
                        job.records.set_exception(error)
            else:
                for job, records in zip(jobs, results, strict=True):
                    if not job.records.cancelled():
                        job.records.set_result(records)
            await self._gather()

    async def _gather(self) -> None:
        """Clients that were just answered are about to ask again, and should join the others."""
        before = 0
        for _ in range(_MOST_PAUSES):
            waiting = sum(map(len, self._waiting.values()))
            if waiting == before:
                break
            before = waiting
            await asyncio.sleep(_PAUSE)

    def _records(self, settings: Settings, uploads: list[Upload]) -> list[Records]:
        results: list[Records] = [[] for _ in uploads]
        owners: deque[Records] = deque()  # where the result of each sample under way belongs

        def samples() -> Iterator[Sample]:
            for upload, records in zip(uploads, results, strict=True):
                for sample in _samples(upload):
                    owners.append(records)
                    yield sample

        for result in self._read(settings, samples()):
            owners.popleft().append(result.to_dict())
        return results


def _samples(upload: Upload) -> Iterator[Sample]:
    for page in read_pages(upload.file.read(), upload.name):
        if page.pages > MOST_PAGES:
            cause = f"has more than the limit of {MOST_PAGES} pages; split it"
            yield Sample(upload.name, error=f"{upload.name}: {cause}")
            return
        yield sample_of_page(page)
