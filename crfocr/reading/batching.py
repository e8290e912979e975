"""Groups a stream of strings into batches that fit in memory."""

from collections.abc import Iterable, Iterator

_PER_STRING = 64  # values' worth of memory that even an empty one takes
_PADDING = 1 << 16  # frames of it that cost little


def batched[Item](
    sized: Iterable[tuple[Item, int, int]], per_frame: int, most: int
) -> Iterator[Iterator[Item]]:
    """Each item comes with its frames and its pixels. A batch has about `most` values.

    Batches are lazy, so that the first item can be scored while the rest are still being read.
    Use one up before asking for the next.
    """
    stream = iter(sized)
    following = next(stream, None)

    def batch() -> Iterator[Item]:
        nonlocal following
        count = values = total = longest = 0
        while following:
            item, frames, pixels = following
            if frames > longest:
                longest = frames
            # Results are padded to the longest string, so it must not stand among many short ones.
            if values > most or count * longest > 2.5 * total + _PADDING:
                return
            yield item
            count, total = count + 1, total + frames
            values += frames * per_frame + pixels + _PER_STRING
            following = next(stream, None)

    while following:
        yield batch()
