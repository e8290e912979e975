"""Which items a person sees next."""

import heapq
from typing import NamedTuple

from crfocr.web.review.stack import Item

SPOT_CHECK_EVERY = 5  # on cheques, one in two trains no better a model, and mends fewer mistakes


class Pick(NamedTuple):
    item: Item
    spot_check: bool
    """It is an accepted reading drawn at random, so it tells how often those are wrong."""


def pick(waiting: list[Item], done: int, count: int, only_doubtful: bool) -> list[Pick]:
    """The least sure first, with spot checks among them. `done` items have come before."""
    doubtful = (x for x in waiting if not (only_doubtful and x.accepted))
    hardest = heapq.nsmallest(count, doubtful, key=lambda x: (x.accepted, x.reading.confidence))
    drawn = heapq.nsmallest(count, (x for x in waiting if x.accepted), key=lambda x: x.id)
    picks: list[Pick] = []
    while hardest and len(picks) < count:
        spot_check = bool(drawn) and (done + len(picks) + 1) % SPOT_CHECK_EVERY == 0
        item = drawn[0] if spot_check else hardest[0]
        picks.append(Pick(item, spot_check))
        hardest = [x for x in hardest if x is not item]
        drawn = [x for x in drawn if x is not item]
    return picks
