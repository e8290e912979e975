"""Tells when thresholding to ink has lost writing, or has kept what is not one line of it.

A model cannot doubt what it is not shown, so the framers of ink do it here.
"""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from crfocr.image.boxes import inside_boxes, turned
from crfocr.image.cutting import INK, writing_bounds
from crfocr.image.marks import contrast_of, dilated, eroded, noise_ceiling
from crfocr.image.picture import Box, Greys, Ink, Mask, bounds, runs

# Lengths and areas are in heights of the writing, unless a unit is given.
_FIRM = 160  # of 255: a letter that is nowhere darker loses strokes at the threshold
_WORKING_HEIGHT = 14  # pixels at least, of writing that is shrunk for speed and to calm the grain
_SMALLEST, _EXPECTED = 1 / 8, 1 / 3  # of the picture: writing, and writing that was not found
_STROKE_REACH = 0.25  # half the width of the boldest stroke
_BLUR = 0.5  # pixels: enough to calm the ringing of a JPEG
_HALO = 1  # pixels of soft edge round a stroke or a line
_LEAST_MARK, _LEAST_PIXELS = 0.02, 4  # the area of a decimal point, and more than a grain
_FADED = 0.7  # of a mark's contrast: a pale printed line is followed through spots so faint
_LOWEST_BOX = 2.5  # so that no upright stroke of a letter passes for a wall
_WALL = 0.75  # of the height of a box: an upright line so long is its wall
_DASH_ASPECT = 3  # length over thickness, at least
_RULE_LENGTH = 0.6  # of the picture's width: a lone line that is shorter is a dash
_STRAIGHT = 0.9  # the share of a row or column that a printed line fills
_OVERHANG = 0.1  # by which a border passes the writing, both above and below
_TICKS, _TICK_WIDTH = 4, 0.2  # so many strokes this thin, and nothing else, are an empty comb
_WORD = 2  # the bar of a narrower `H` or `+` strikes nothing out
_SOLID = 0.7  # of their bounds: more than bold letters cover
_LEGIBLE = 6  # pixels: the height of the least letter
_GAP = 0.05  # of the fullest row: one with less ink lies between lines
_OTHER_LINES = 0.2  # of the ink: more than dots and accents hold


def is_doubtful(greys: Greys, ink: Ink, tilt: float, boxes: list[Box], line: Box | None) -> bool:
    """`ink` is that of `greys` turned by `tilt`, and has these printed `boxes`.

    `line` bounds what the frames show of it. It is None if there are no frames.
    """
    if line is None and not boxes and _is_dash(ink):
        return True
    if line and line.height >= _LEGIBLE:
        mask = line.of(inside_boxes(ink, boxes)) > INK
        rows = mask.sum(1)
        if _is_patch(mask) or _is_stacked(rows) or _is_struck(rows, line):
            return True
        ruled = dilated(rows[:, None] > _STRAIGHT * line.width, _HALO, 0)[:, 0]
        if _has_upright_rules(mask[~ruled]):
            return True
    return _has_other_marks(greys, ink, tilt, line)


def _is_dash(ink: Ink) -> bool:
    """It was erased as a line to write on, but is too short for one."""
    mark = writing_bounds(ink)
    if mark is None:
        return False
    return _DASH_ASPECT * mark.height < mark.width < _RULE_LENGTH * ink.shape[1]


def _is_patch(mask: Mask) -> bool:
    """A shadow, or a label on a desk, was taken for ink."""
    height, width = mask.shape
    if height < _WORKING_HEIGHT or width < height / 2:  # a lone stroke is solid too
        return False
    step = height // _WORKING_HEIGHT
    mask = mask[::step, ::step]
    reach = round(_STROKE_REACH * len(mask))
    return bool(mask.mean() > _SOLID or eroded(mask, reach, reach).any())


def _is_stacked(rows: NDArray[np.int64]) -> bool:
    """The ink of each row shows several lines, or one that lies on its side."""
    spans = runs(rows > _GAP * rows.max())
    lines = [rows[top:bottom].sum() for top, bottom in spans if bottom - top >= _LEGIBLE]
    return len(lines) > 1 and bool(sum(lines) - max(lines) > _OTHER_LINES * rows.sum())


def _is_struck(rows: NDArray[np.int64], line: Box) -> bool:
    """A level line runs through the middle third of the writing, from end to end."""
    third = line.height // 3
    return line.width > _WORD * line.height and bool(rows[third:-third].max() == line.width)


def _has_upright_rules(mask: Mask) -> bool:
    """The border of a table's cell or the ticks of a comb, which would be read as `1` or `l`."""
    height, profile = len(mask), mask.sum(0)
    pieces = runs(profile > 0)
    if len(pieces) >= _TICKS and all(b - a < _TICK_WIDTH * height for a, b in pieces):
        return True
    for end in (0, -1) if len(pieces) > 1 else ():
        left, right = pieces[end]
        if profile[left:right].max() > _STRAIGHT * height:
            rest = bounds(mask[:, right:] if end == 0 else mask[:, :left])
            if rest and min(rest.top, height - rest.bottom) > _OVERHANG * height:
                return True
    return False


def _has_other_marks(greys: Greys, ink: Ink, tilt: float, line: Box | None) -> bool:
    """Strokes that are neither firm ink, nor part of a letter of `line`, nor printed lines."""
    side = min(ink.shape)
    full_height = max(line.height, _SMALLEST * side) if line else _EXPECTED * side
    factor = min(max(int(full_height / _WORKING_HEIGHT), 1), side)
    height = max(round(full_height / factor), _WORKING_HEIGHT)
    shown = _shrunk((ink > _FIRM) * np.uint8(255), factor) > 0
    shown &= ~shown.all(0)  # a shadow, erased like a scanner's edge, may hide letters
    if line:  # the pale parts of a firm letter are in the frames with it
        inside = Box(*(edge // factor for edge in line)).of(shown)
        letters = (inside & ~_level_lines(inside, height // 2)).any(0)
        inside |= letters
    unshown = ~dilated(shown, _HALO, _HALO)

    least = max(_LEAST_MARK * height**2, _LEAST_PIXELS)
    small = _shrunk(greys, factor)
    for negative in _polarities(greys, turned(ink, -tilt), factor):
        contrast = contrast_of(~small if negative else small, round(_STROKE_REACH * height))
        contrast = turned(contrast, tilt)
        ceiling = noise_ceiling(contrast, unshown)
        marks = (contrast > ceiling) & unshown
        if _largest_mark(marks) < least:
            continue  # as for most pictures, which are spared the search for lines
        if _largest_mark(marks & ~_printed_lines(contrast > _FADED * ceiling, height)) >= least:
            return True
    return False


def _polarities(greys: Greys, ink: Ink, step: int) -> list[bool]:
    """Whether the ink is the darker; both answers, where there is no ink to tell by."""
    greys, ink = greys[::step, ::step], ink[::step, ::step]
    return [bool(np.vdot(ink, greys - greys.mean()) < 0)] if ink.any() else [False, True]


def _printed_lines(marks: Mask, height: int) -> Mask:
    """Long level lines, and upright ones that are too tall for letters."""
    lines = _level_lines(marks, height)
    outer = bounds(lines)
    wall = _WALL * max(outer.height if outer else 0, _LOWEST_BOX * height)
    return dilated(lines | _level_lines(marks.T, round(wall / 2)).T, _HALO, _HALO)


def _level_lines(mask: Mask, reach: int) -> Mask:
    """What runs on for `reach` pixels to each side of its middle, sloping a little at most."""
    return dilated(eroded(dilated(mask, 1, 0), 0, reach), 0, reach)


def _largest_mark(marks: Mask) -> int:
    """The most pixels in one run of columns."""
    profile = marks.sum(0)
    return max((int(profile[left:right].sum()) for left, right in runs(profile > 0)), default=0)


def _shrunk(pixels: Greys, factor: int) -> Greys:
    """Averaging calms the grain, so what is too small to shrink is blurred."""
    image = Image.fromarray(pixels)
    if factor == 1:
        return np.asarray(image.filter(ImageFilter.BoxBlur(_BLUR)))
    height, width = (side - side % factor for side in pixels.shape)  # part blocks are grainier
    return np.asarray(image.reduce(factor, (0, 0, width, height)))
