"""Cuts a picture into the cells of its letters."""

import itertools

import numpy as np

from crfocr.errors import CrfocrError
from crfocr.image.boxes import find_boxes, without_rules
from crfocr.image.picture import Box, Ink, bounds, runs

INK = 120  # of 255: weaker pixels do not count towards where a letter is
_SPECK = 5  # pixels across: no letter can be read at that size
_CELL_SPECK = 24  # less ink than a square of one such part of a cell's height is a speck
_NARROWEST_CELL, _WIDEST_CELL = 0.3, 1.5  # of its height, in a strip of equal cells
_TOUCHING = 1.2  # glyph widths: a wider piece holds several letters
_WHOLE = 0.02  # how near to a whole number of glyph widths a strip of cells is
# In heights of the writing:
_DUST_ABOVE, _DUST_BESIDE = 0.4, 3  # further than a dot lies from its `i`, or a word from the next
_DUST_PARTS = 5  # dust has less ink than a square of one such part
_STRAY = 0.01  # of the ink, at each end: what does not count towards that height
_LEAST_HEIGHT = 4  # pixels
_USUAL_WIDTH, _WIDER = 0.5, 1.1  # a joined letter is little wider than this, or the widest piece
_STROKE_HEIGHT, _STROKE_ASPECT = 0.8, 2.5  # two pieces so high and thin are `ll`, not one letter
_CRACK, _NEAR = 0.1, 0.8  # a gap within a letter; the second is a share of the usual gap


def cut(
    ink: Ink, boxes: list[Box], aspect: float, cells: int | None, letters: int | None
) -> list[Box | None]:
    """The bounds of the ink in each cell; None for an empty cell.

    `boxes` are the printed ones, and `aspect` is the width over the height of the model's glyphs.
    `cells` is the number of equal cells, if the user gave it, and `letters` the length of the
    label, in training.
    """
    height, width = ink.shape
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
        divides = letters > 0 and width % letters == 0
        even = divides and _NARROWEST_CELL <= width / letters / height <= _WIDEST_CELL
        return _equal_cells(ink, field, letters) if even and len(pieces) != letters else [*pieces]
    implied = width / (height * aspect)
    touching = any(piece.width > _TOUCHING * height * aspect for piece in pieces)
    if touching and implied > 1 and abs(implied - round(implied)) < _WHOLE:
        return _equal_cells(ink, field, round(implied))
    return [*pieces]


def writing_bounds(ink: Ink) -> Box | None:
    """Dust that lies far from the writing does not widen them."""
    mask, height = ink > INK, 0
    for lines, reach in ((mask, _DUST_ABOVE), (mask.T, _DUST_BESIDE)):
        profile = lines.sum(1)
        inked, total = profile.nonzero()[0], profile.cumsum()
        if not len(inked):
            return None
        first, last = total.searchsorted([_STRAY * total[-1], (1 - _STRAY) * total[-1]])
        height = height or max(last - first, _LEAST_HEIGHT)
        for gap in (np.diff(inked) > reach * height).nonzero()[0]:
            before, after = inked[gap : gap + 2]
            # An empty cell can be as wide a gap, so only what is tiny beside a letter goes.
            if after <= first and total[before] < (height / _DUST_PARTS) ** 2:
                lines[:after] = False
            elif before >= last and total[-1] - total[before] < (height / _DUST_PARTS) ** 2:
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
    return box.moved(*cell[:2]) if box and mask.sum() >= (len(mask) / _CELL_SPECK) ** 2 else None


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
    widest = _WIDER * max(_USUAL_WIDTH * height, *(piece.width for piece in pieces))
    usual_gap = float(np.median([b.left - a.right for a, b in itertools.pairwise(pieces)]))

    def is_stroke(piece: Box) -> bool:
        return piece.height > max(_STROKE_HEIGHT * height, _STROKE_ASPECT * piece.width)

    def is_one_letter(a: Box, b: Box) -> bool:
        near = b.left - a.right <= max(_NEAR * usual_gap, _CRACK * height)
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
