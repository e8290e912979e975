"""Finds the printed boxes and rules of a form field, so that they are not read as letters."""

import itertools

import numpy as np
from PIL import Image

from crfocr.image.picture import Box, Ink, bounds, runs

_LINE = 70  # of 255: box lines are often fainter than writing
_SPECK = 12  # pixels
_SHORTEST_EDGE = 32  # pixels: a shorter one does not tell its slope
_SOLID = 0.8  # of the picture's height: a column so dark may belong to a scanner's edge
_CLEAR = 0.1  # of that height, above and below the writing: so an edge is no tightly cropped `l`
_RULE_SPAN = 0.97  # of the width of all ink: letters leave more gaps in a row
_RULE_ASPECT = 20  # length over thickness, at least
_LOWEST_BOX = 10  # pixels
_SIDE_SPAN = 0.6  # of the width of boxes: what their top and bottom fill of a row, if askew
_WALL_SPAN, _WALL_CORE = 0.95, 0.4  # of the inner height: in two columns together, and in one
_NARROWEST_BOX = 0.35  # of its height
_SLACK_OF_PITCH, _SLACK_OF_HEIGHT = 0.16, 0.25  # how far a wall may stand from its place
_BLURRED_BOX = 32  # pixels: the lines of a box so high have a soft edge, which is left out too


def tilt_of(ink: Ink) -> float:
    """In degrees; 0 unless two straight lines above and below show that the picture is tilted."""
    dark = ink > _LINE
    x = np.flatnonzero(dark.any(0))
    half = len(x) // 2
    if len(x) < _SHORTEST_EDGE:
        return 0
    for edge in (-dark[::-1].argmax(0)[x], dark.argmax(0)[x]):
        slope = np.sort((edge[half : 2 * half] - edge[:half]) / (x[half : 2 * half] - x[:half]))
        tilt = slope[half // 2]
        if not tilt or slope[half * 7 // 8] - slope[half // 8] > 2 / half:
            return 0
    return float(np.degrees(np.arctan(tilt)))


def turned(ink: Ink, degrees: float) -> Ink:
    if not degrees:
        return ink
    return np.asarray(Image.fromarray(ink).rotate(degrees, Image.Resampling.BILINEAR))


def inside_boxes(ink: Ink, boxes: list[Box]) -> Ink:
    """The ink without these boxes and what lies outside them; all of it, if there are none."""
    if not boxes:
        return ink
    inside = np.zeros_like(ink)
    for box in boxes:
        box.of(inside)[:] = box.of(ink)
    return inside


def without_rules(ink: Ink) -> Ink:
    """Erase lines to write on, and the dark edges that a scanner leaves."""
    ink, dark = ink.copy(), ink > _LINE
    height, width = dark.shape
    for left, right in runs(dark.min(0)):
        rest = bounds(dark & (dark.mean(0) < _SOLID))
        if (left == 0 or right == width) and (
            not rest or _CLEAR * height < rest.top < rest.bottom < (1 - _CLEAR) * height
        ):
            ink[:, max(left - 1, 0) : right + 1] = 0
    outer = bounds(dark := ink > _LINE)
    if outer and (length := outer.width) > 2 * outer.height:
        for top, bottom in runs(dark.sum(1) > _RULE_SPAN * length):
            if length > _RULE_ASPECT * (bottom - top):
                ink[max(top - 1, 0) : bottom + 1] = 0
    return ink


def find_boxes(ink: Ink) -> list[Box]:
    """The inside of each box, left to right; none unless the ink is a row of closed boxes."""
    boxes = []
    for left, right in runs(ink.max(0) > _LINE):
        group = _joined_boxes(ink[:, left:right])
        if not group and np.count_nonzero(ink[:, left:right] > _LINE) > _SPECK:
            return []
        boxes += [box.moved(left, 0) for box in group]
    return boxes


def _joined_boxes(ink: Ink) -> list[Box]:
    """Equal boxes that share their walls, or a single one."""
    outer = bounds(ink > _LINE)
    if outer is None:
        return []
    dark = outer.of(ink) > _LINE
    height, width = dark.shape
    reach = max(height // 7, 2)
    ruled = dark.mean(1) > _SIDE_SPAN
    above, below = ruled[:reach].nonzero()[0], ruled[::-1][:reach].nonzero()[0]
    if height < _LOWEST_BOX or not len(above) or not len(below):
        return []
    # Each line ends at the first row that is not ruled; ruled rows further in are writing.
    top, under = (
        int(rows[0] + (rows - np.arange(len(rows)) == rows[0]).sum()) for rows in (above, below)
    )
    if max(top, under) >= reach > 2:
        return []
    bottom = height - under
    closed = dark[: top + 1].max(0) & dark[bottom - 1 :].max(0)
    inner = dark[top:bottom]
    walls = (inner | np.roll(inner, 1, 1)).mean(0) > _WALL_SPAN
    walls &= inner.mean(0) > _WALL_CORE
    blur = int(height >= _BLURRED_BOX)

    # A `1` or an `l` may look like a wall, but only walls recur at equal steps.
    for count in range(max(int(width / height / _NARROWEST_BOX), 1), 0, -1):
        pitch = width / count
        slack = max(min(_SLACK_OF_PITCH * pitch, _SLACK_OF_HEIGHT * height), top + 1)
        spans = []
        for x in np.arange(count + 1) * pitch:
            begin = max(round(x - slack), 0)
            near = walls[begin : round(x + slack)].nonzero()[0] + begin
            if not len(near):
                break
            spans.append((int(near[0]), int(near[-1]) + 1))
        else:
            cells = [(before[1], after[0]) for before, after in itertools.pairwise(spans)]
            if all(
                right - left > 2 + 2 * blur and closed[left:right].all() for left, right in cells
            ):
                return [
                    Box(left + blur, top + blur, right - blur, bottom - blur).moved(*outer[:2])
                    for left, right in cells
                ]
    return []
