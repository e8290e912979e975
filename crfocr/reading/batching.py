"""Groups a stream of strings into batches that fit in memory."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")
_PER_STRING = 64  # values' worth of memory that even an empty one takes


def batched(
    sized: Iterable[tuple[Item, int, int]], per_frame: int, most: int
) -> Iterator[list[Item]]:
    """Each item comes with its frames and its pixels. A batch has about `most` values."""
    batch: list[Item] = []
    values = total = longest = 0
    for item, frames, pixels in sized:
        if frames > longest:
            longest = frames
        # Results are padded to the longest string, so it must not stand among many short ones.
        if values > most or len(batch) * longest > 2.5 * total + 4096:
            yield batch
            batch, values, total, longest = [], 0, 0, frames
        batch.append(item)
        values += frames * per_frame + pixels + _PER_STRING
        total += frames
    if batch:
        yield batch
