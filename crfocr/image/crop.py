"""Finds the writing in a picture. It drops only what is surely margin: the rest is the model's.

A mark is a step in grey from left to right. Every letter has such steps, however pale it is,
while a line to write on or the top of a shadow has none.
"""

import math

import numpy as np
from PIL import Image

from crfocr.image.picture import Box, Greys, Mask, bounds, runs

_ROUNDS = 3  # a desk, the label on it, the writing on that
_LEGIBLE = 6  # pixels: nothing less high is worth a closer look
_GRAINS = 14  # times the lower quartile of all steps: about 4.5 standard deviations of noise
# A step counts from this share of the strongest one, more on rough paper, and always from the last.
_FAINT, _CLEAR = 0.09, 0.25
_QUANTISED = 4  # grey levels, in the sum of two rows, that JPEG leaves on plain paper


def find_writing(greys: Greys, margin: float) -> Box:
    """`margin` is left above and below, in heights of the writing, and twice that at the ends."""
    height, width = greys.shape
    box = Box(0, 0, width, height)
    for _ in range(_ROUNDS):
        closer = _closer(box.of(greys))
        if closer is None:
            break
        found_more = closer.height < 0.8 * box.height
        box = closer.moved(box.left, box.top)
        if not found_more:
            break
    air = round(margin * box.height)
    return Box(
        max(box.left - 2 * air, 0),
        max(box.top - air, 0),
        min(box.right + 2 * air, width),
        min(box.bottom + air, height),
    )


def _closer(greys: Greys) -> Box | None:
    """The part that has marks, if there is one."""
    height, width = greys.shape
    shrink = max(round(math.sqrt(height / 48)), 1)  # small writing on a large page must survive
    if shrink > 1:
        greys = np.asarray(Image.fromarray(greys).reduce(shrink))
    if min(greys.shape) <= _LEGIBLE:
        return None
    marks = _marks(greys)
    marks = _without_specks(_without_walls(marks))
    box = bounds(marks)
    if box is None:
        return None
    # Few strokes, far apart, are no line of tiny letters: a dash has just its two ends.
    least = max(box.width / _strokes(marks).sum(1).max(), 2 * _LEGIBLE / shrink)
    extra = math.ceil(max(least - box.height, 0) / 2)
    return Box(
        box.left * shrink,
        max(box.top - extra, 0) * shrink,
        min((box.right + 2) * shrink, width),
        min((box.bottom + 1 + extra) * shrink, height),
    )


def _marks(greys: Greys) -> Mask:
    pairs = greys[1:].astype(np.int16) + greys[:-1]  # two rows together have less noise
    steps = np.abs(pairs[:, 2:] - pairs[:, :-2])
    counts = np.bincount(steps.ravel()).cumsum()
    grain, strongest = counts.searchsorted(counts[-1] / 4), len(counts) - 1
    level = min(max(_GRAINS * grain, _FAINT * strongest), _CLEAR * strongest)
    marks: Mask = steps > max(level, _QUANTISED)
    return marks


def _strokes(marks: Mask) -> Mask:
    """The first pixel of each mark along a row."""
    first = marks.copy()
    first[:, 1:] &= ~marks[:, :-1]
    return first


def _without_walls(marks: Mask) -> Mask:
    """Less the edges of a box, label or shadow that run from top to bottom beside the writing."""
    height = len(marks)
    walls = marks.mean(0) > 0.85
    if not walls.any():
        return marks
    reach = max(height // 24, 2)  # blur, and a slight tilt
    near = np.convolve(walls, np.ones(2 * reach + 1))[reach:-reach] > 0
    rest = _without_specks(marks & ~near)
    box = bounds(rest)
    if box is None:
        return marks
    # Stems can run from top to bottom too. But they stand close to the other letters, which are
    # nearly as high; and beside them a dot or a hyphen is little.
    gap = box.height // 3
    apart = not walls[max(box.left - gap, 0) : box.right + gap].any()
    much = _strokes(rest).sum() > 0.2 * _strokes(marks).sum()
    return rest if apart and much and box.height < 0.6 * height else marks


def _without_specks(marks: Mask) -> Mask:
    """Less the dust that lies well above or below the writing."""
    profile = marks.sum(1)
    bands = runs(profile > 0)
    if len(bands) < 2:
        return marks
    top, bottom = max(bands, key=lambda band: profile[band[0] : band[1]].sum())
    height, mass = bottom - top, profile[top:bottom].sum()
    marks = marks.copy()
    for begin, end in bands:
        far = max(top - end, begin - bottom) > 0.5 * height
        if far and end - begin < 0.4 * height and profile[begin:end].sum() < 0.1 * mass:
            marks[begin:end] = False
    return marks
