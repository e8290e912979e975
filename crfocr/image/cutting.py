"""Cuts a picture into the cells of its letters."""

import itertools

import numpy as np

from crfocr.errors import CrfocrError
from crfocr.image.boxes import find_boxes, without_rules
from crfocr.image.picture import Box, Ink, bounds, runs

INK = 120  # of 255: weaker pixels do not count towards where a letter is
_SPECK = 5  # pixels across: no letter can be read at that size


def cut(ink: Ink, aspect: float, cells: int | None, letters: int | None) -> list[Box | None]:
    """The bounds of the ink in each cell; None for an empty cell.

    `aspect` is the width over the height of the model's glyphs. `cells` is the number of equal
    cells, if the user gave it, and `letters` the length of the label, in training.
    """
    height, width = ink.shape
    boxes = find_boxes(ink)
    if cells and len(boxes) > 1 and cells != len(boxes):
        raise CrfocrError(f"the picture has {len(boxes)} boxes, not {cells}")
    if len(boxes) > 1:
        return [_writing(ink, box) for box in boxes]
    field = boxes[0] if boxes else Box(0, 0, width, height)
    ink = ink if boxes else without_rules(ink)
    if cells:
        return _equal_cells(ink, field, cells)

    pieces = _pieces(ink, field, letters)
    if letters is not None:
        even = letters > 0 and width % letters == 0 and 0.3 <= width / letters / height <= 1.5
        return _equal_cells(ink, field, letters) if even and len(pieces) != letters else [*pieces]
    implied = width / (height * aspect)
    touching = any(piece.width > 1.2 * height * aspect for piece in pieces)
    if touching and implied > 1 and abs(implied - round(implied)) < 0.02:
        return _equal_cells(ink, field, round(implied))
    return [*pieces]


def writing_bounds(ink: Ink) -> Box | None:
    """Dust that lies far from the writing does not widen them."""
    mask, height = ink > INK, 0
    for lines, reach in ((mask, 0.4), (mask.T, 3)):  # in heights of the writing
        profile = lines.sum(1)
        inked, total = profile.nonzero()[0], profile.cumsum()
        if not len(inked):
            return None
        first, last = total.searchsorted([0.01 * total[-1], 0.99 * total[-1]])
        height = height or max(last - first, 4)
        for gap in (np.diff(inked) > reach * height).nonzero()[0]:
            before, after = inked[gap : gap + 2]
            # An empty cell can be as wide a gap, so only what is tiny beside a letter goes.
            if after <= first and total[before] < (height / 5) ** 2:
                lines[:after] = False
            elif before >= last and total[-1] - total[before] < (height / 5) ** 2:
                lines[after:] = False
    box = bounds(mask)
    return box if box and max(box.width, box.height) > _SPECK else None


def _equal_cells(ink: Ink, field: Box, count: int) -> list[Box | None]:
    if field.width < 2 * count:
        raise CrfocrError(f"the picture is too narrow for {count} cells")
    edges = np.linspace(field.left, field.right, count + 1).round().astype(int).tolist()
    cells = [Box(left, field.top, right, field.bottom) for left, right in itertools.pairwise(edges)]
    insides = [(find_boxes(cell.of(ink)), cell) for cell in cells]
    return [_writing(ink, box[0].moved(*cell[:2]) if box else cell) for box, cell in insides]


def _writing(ink: Ink, cell: Box) -> Box | None:
    """The bounds of what is written in a cell, if that is more than a speck."""
    mask = cell.of(ink) > INK
    box = bounds(mask)
    return box.moved(*cell[:2]) if box and mask.sum() >= (len(mask) / 24) ** 2 else None


def _pieces(ink: Ink, field: Box, letters: int | None) -> list[Box]:
    """Runs of inked columns, with the parts of broken letters joined."""
    line = writing_bounds(field.of(ink))
    if line is None:
        return []
    line = line.moved(*field[:2])
    columns = (Box(a, 0, b, line.height) for a, b in runs(line.of(ink).max(0) > INK))
    found = (_writing(ink, column.moved(*line[:2])) for column in columns)
    pieces = [piece for piece in found if piece]
    if len(pieces) < 2:
        return pieces
    height = line.height
    widest = 1.1 * max(0.5 * height, *(piece.width for piece in pieces))
    usual_gap = float(np.median([b.left - a.right for a, b in itertools.pairwise(pieces)]))

    def is_stroke(piece: Box) -> bool:
        return piece.height > max(0.8 * height, 2.5 * piece.width)

    def is_one_letter(a: Box, b: Box) -> bool:
        near = b.left - a.right <= max(0.8 * usual_gap, 0.1 * height)
        plausible = near and not (is_stroke(a) and is_stroke(b))
        return b.right - a.left <= widest and (plausible or letters is not None)

    while len(pieces) > (letters or 1):
        pairs = enumerate(itertools.pairwise(pieces))
        joins = [(b.left - a.right, index) for index, (a, b) in pairs if is_one_letter(a, b)]
        if not joins:
            break
        index = min(joins)[1]
        a, b = pieces[index : index + 2]
        pieces[index : index + 2] = [
            Box(a.left, min(a.top, b.top), b.right, max(a.bottom, b.bottom))
        ]
    return pieces
