"""Gives a line its margins, and the marks of the form or page that it was cut from."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from crfocr.data.render import marks
from crfocr.data.render.arrays import Layer, extent, paste, resized
from crfocr.data.render.chance import Chance
from crfocr.data.render.glyphs import EM
from crfocr.data.render.layout import Line
from crfocr.data.render.marks import Box

HEIGHTS = 40, 64
LEAST_LETTER_WIDTH = 5.5 / 32
"""As a share of the picture's height. CTC needs a frame for each letter, and one between twins."""
MARGINS = {0.07: 30, 0.22: 50, 0.55: 20}
"""The largest margin, as a share of the writing's height, and how often each is chosen."""
ODDS = {
    "box": 0.05,
    "desk": 0.025,
    "spare cells": 0.4,
    "long field": 0.12,
    "rule": 0.16,
    "empty line": 0.45,
    "border": 0.05,
    "neighbour": 0.07,
    "dust": 0.2,
    "scratches": 0.07,
    "stamp": 0.025,
}


@dataclass(frozen=True)
class Page:
    """Layers of one shape."""

    writing: Layer
    printed: Layer
    """Rules, boxes and other lines, which are as dark as they are whatever the writing is."""
    stains: Layer
    """Dust, scratches and stamps, as a share of the darkness of the writing."""
    sheet: Box | None
    """The paper, if the desk shows round it."""
    letter_size: float
    """The em in pixels, or less if the letters are narrow."""
    palest: float


def make_page(
    line: Line, text: str, neighbour: Callable[[], Line], blank: bool, chance: Chance
) -> Page:
    """With `blank`, the writing is to be left out."""
    height, width = line.ink.shape
    ink = Box(0, 0, width, height)
    cells = _cells(line, len(text), chance)
    is_boxed = not cells and chance.of_clutter(ODDS["box"])
    on_desk = not cells and not is_boxed and chance.of_clutter(ODDS["desk"])
    content = ink
    if cells:
        content = ink.union(cells[0]).union(cells[-1])
    elif is_boxed or on_desk:
        content = _with_margins(ink, 0.15, 0.5, chance)
    margin = chance.weighted(MARGINS) if content is ink else chance.between(0.05, 0.3)
    view = _with_margins(content, -0.1 * min(margin, 0.2), margin, chance)

    rows = min(max(round(view.height * chance.between(0.95, 1.15)), HEIGHTS[0]), HEIGHTS[1])
    down = rows / view.height
    twins = sum(first == second for first, second in pairwise(text))
    least_width = LEAST_LETTER_WIDTH * rows * max(len(text), 0.8 * (len(text) + twins))
    across = max(down, least_width / (width + 0.2 * height))
    shape = rows, math.ceil(max(view.width * across, least_width, rows / 4))

    def seen(box: Box) -> Box:
        return box.moved(-view.left, -view.top).scaled(across, down)

    writing, printed, stains = np.zeros((3, *shape), np.float32)
    place, em = seen(ink), EM * down
    paste(
        writing, resized(line.ink, place.width, place.height), round(place.left), round(place.top)
    )
    if cells:
        marks.cells(printed, [seen(cell) for cell in cells], chance)
    elif is_boxed:
        marks.box(printed, seen(content), chance)
    elif not on_desk:
        if blank and chance.of_clutter(ODDS["empty line"]):  # not to be taken for a dash
            marks.rule(printed, rows * chance.between(0.3, 0.95), chance)
        elif chance.of_clutter(ODDS["rule"]):
            # Below most of the ink even if that is tilted, or it would strike the writing out.
            baseline = max(line.baseline, extent(line.ink.sum(1), 0.12)[1])
            y = place.top + baseline * down + em * chance.between(-0.02, 0.3)
            marks.rule(printed, y, chance)
        for side in marks.SIDES:
            if chance.of_clutter(ODDS["border"]):
                marks.border(printed, side, place, chance)
        for above in (True, False):
            if chance.of_clutter(ODDS["neighbour"]):
                marks.scraps(printed, neighbour().ink, above, place, em, chance)
    for name, mark in (("dust", marks.dust), ("scratches", marks.scratches)):
        if chance.of_clutter(ODDS[name]):
            mark(stains, chance)
    if chance.of_clutter(ODDS["stamp"]):
        marks.stamp(stains, neighbour().ink, chance)
    sheet = seen(content) if on_desk else None
    letter_size = min(em, max(2.2 * place.width / max(len(text), 1), em / 2))
    return Page(writing, printed, stains, sheet, letter_size, line.palest)


def _cells(line: Line, letters: int, chance: Chance) -> list[Box]:
    if line.cell_width is None:
        return []
    top = line.baseline - EM * chance.between(0.85, 1.4)
    bottom = line.baseline + EM * chance.between(0.08, 0.5)
    before = chance.integer(0, 2) if chance.of(ODDS["spare cells"] / 2) else 0
    after = chance.integer(0, 4) if chance.of(ODDS["spare cells"]) else 0
    edges = [line.start + i * line.cell_width for i in range(-before, max(letters, 1) + after + 1)]
    return [Box(left, top, right, bottom) for left, right in pairwise(edges)]


def _with_margins(box: Box, least: float, most: float, chance: Chance) -> Box:
    """Margins are shares of the height, and wider at the ends."""
    top, bottom = (box.height * chance.between(least, most) for _ in range(2))
    unit = min(box.height, 1.5 * EM)
    left, right = (unit * chance.between(max(least, 0), 1.6 * most) for _ in range(2))
    if chance.of(ODDS["long field"]):
        right += unit * chance.between(0, 2.5)
        left += unit * chance.between(0, 2.5) * chance.of(0.4)
    return Box(box.left - left, box.top - top, box.right + right, box.bottom + bottom)
