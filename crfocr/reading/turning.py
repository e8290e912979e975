"""A second chance for an unreadable picture: it may only be turned."""

from collections.abc import Sequence

import numpy as np

from crfocr.data.sample import Sample
from crfocr.image.picture import Box, Picture
from crfocr.reading.reading import Reading

_SURE = 0.95  # more than `ok` asks, since three turns are three chances to be wrong
_FEWEST_LETTERS = 2  # a line that is turned on its side may look like one letter


def turned(sample: Sample) -> list[Sample]:
    """By one, two and three quarters, anticlockwise."""
    assert sample.writing
    greys = sample.writing.greys
    return [sample._replace(writing=Picture(np.rot90(greys, quarters))) for quarters in (1, 2, 3)]


def best_turn(unreadable: Reading, tries: Sequence[Reading]) -> Reading:
    """The reading of the one turn that is sure, if there is just one."""
    sure = [
        (quarters, reading)
        for quarters, reading in enumerate(tries, 1)
        if reading.confidence >= _SURE and len(reading.text) >= _FEWEST_LETTERS
    ]
    if len(sure) != 1:
        return unreadable
    quarters, reading = sure[0]
    assert reading.sample.writing
    height, width = reading.sample.writing.greys.shape
    letters = [
        x._replace(box=x.box and _turned_back(x.box, quarters, height, width))
        for x in reading.letters
    ]
    return reading._replace(sample=unreadable.sample, letters=letters)


def _turned_back(box: Box, quarters: int, height: int, width: int) -> Box:
    for _ in range(quarters):
        box = Box(height - box.bottom, box.left, height - box.top, box.right)
        height, width = width, height
    return box
