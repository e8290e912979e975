"""Groups a stream of strings into batches that fit in memory."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")
_PER_STRING = 64  # values' worth of memory that even an empty one takes
_FIRST_VALUES = 1 << 20
_PADDING = 1 << 16  # frames of it that cost little


def batched(
    sized: Iterable[tuple[Item, int, int]], per_frame: int, most: int
) -> Iterator[list[Item]]:
    """Each item comes with its frames and its pixels. A batch has about `most` values.

    The first ones are smaller, so that scoring starts while most files are still unread.
    """
    limit = min(_FIRST_VALUES, most)
    batch: list[Item] = []
    values = total = longest = 0
    for item, frames, pixels in sized:
        if frames > longest:
            longest = frames
        # Results are padded to the longest string, so it must not stand among many short ones.
        if values > limit or len(batch) * longest > 2.5 * total + _PADDING:
            yield batch
            batch, values, total, longest = [], 0, 0, frames
            limit = min(2 * limit, most)
        batch.append(item)
        values += frames * per_frame + pixels + _PER_STRING
        total += frames
    if batch:
        yield batch
