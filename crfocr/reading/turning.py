"""A second look at a picture that is unreadable, or not quite legible: it may be turned."""

from collections.abc import Sequence

import numpy as np

from crfocr.data.sample import Sample
from crfocr.image.picture import Box, Picture
from crfocr.reading.reading import Reading

_SURE = 0.98  # more than `ok` asks, since three turns are three chances to be wrong
_FEWEST_LETTERS = 2  # a line that is turned on its side may look like one letter
_CLEAR = 0.99  # of legibility: a handwritten 6000 reads upside down as 0009, but seldom so clearly
_PLAUSIBLE = 0.5  # of confidence


def may_be_turned(reading: Reading) -> bool:
    unclear = reading.text and reading.confidence >= _PLAUSIBLE and reading.legibility < _CLEAR
    return bool(reading.sample.writing and (unclear or reading.status == "unreadable"))


def turned(sample: Sample) -> list[Sample]:
    """By one, two and three quarters, anticlockwise."""
    assert sample.writing
    greys = sample.writing.greys
    return [sample._replace(writing=Picture(np.rot90(greys, quarters))) for quarters in (1, 2, 3)]


def reconsidered(upright: Reading, turns: Sequence[Reading]) -> Reading:
    """An unreadable picture gets its one sure turn. A text that a turn beats goes to review."""
    lines = {quarters: x for quarters, x in enumerate(turns, 1) if len(x.text) >= _FEWEST_LETTERS}
    if upright.text:
        for turn in lines.values():
            if _beats(turn, upright):
                problem = f"turned, it looks like '{turn.text}'"
                return upright._replace(status="review", confidence=0.0, rivals=(), problem=problem)
        return upright
    sure = [quarters for quarters, turn in lines.items() if turn.confidence >= _SURE]
    return _in_place_of(upright, lines[sure[0]], sure[0]) if len(sure) == 1 else upright


def _beats(turn: Reading, upright: Reading) -> bool:
    clearer = 1 - turn.legibility < (1 - upright.legibility) / 2
    return clearer and turn.confidence >= _PLAUSIBLE and turn.text != upright.text


def _in_place_of(upright: Reading, reading: Reading, quarters: int) -> Reading:
    assert reading.sample.writing
    height, width = reading.sample.writing.greys.shape
    letters = [
        x._replace(box=x.box and _turned_back(x.box, quarters, height, width))
        for x in reading.letters
    ]
    return reading._replace(sample=upright.sample, letters=letters)


def _turned_back(box: Box, quarters: int, height: int, width: int) -> Box:
    for _ in range(quarters):
        box = Box(height - box.bottom, box.left, height - box.top, box.right)
        height, width = width, height
    return box
