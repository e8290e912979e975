"""One field of one scan, cut out and upright."""

from typing import NamedTuple

import numpy as np

from crfocr.forms import pixels
from crfocr.forms.pixels import Homography
from crfocr.image.picture import Box, Greys, bounds, runs
from crfocr.language.automaton import Indices

_LETTER_GAP, _WORD_GAP = 0.25, 0.9  # in heights of the writing, as in ordinary handwriting
_FAINT = 0.2  # of the darkest stroke: a column with nothing darker is empty
_CELL_RIM = 0.2  # of an empty cell's width: its neighbours may reach this far into it


class Crop(NamedTuple):
    clean: Greys
    """The writing alone, for the model."""
    scanned: Greys
    """With the print, for people."""
    box: Box
    """The field's, in `scanned`."""
    to_scan: Homography
    """From `scanned`."""
    inked: float
    """How much of the middle of the box is written on."""
    marked: bool
    """Whether the box holds a stroke or a blot, however pale."""
    problem: str | None
    """Why `clean` may lack some of the writing."""
    columns: Indices
    """The column of `scanned` that each of `clean` stands for."""

    def in_scan(self, box: Box) -> Box:
        """Where a box of `clean` lies."""
        left, last = self.columns.take([box.left, box.right - 1], mode="clip").tolist()
        return pixels.mapped_box(Box(left, box.top, last + 1, box.bottom), self.to_scan)

    def boxed(self) -> Crop:
        """Without what overflows sideways, for a model that divides a picture into equal cells."""
        return self._with(np.arange(self.box.left, self.box.right))

    def closed_up(self, cells: int) -> Crop:
        """Letters in cells stand so far apart that a line model reads spaces between them.

        Here they stand as in a word, and only an empty cell is a space.
        """
        ink = ~self.clean
        inked = ink > _FAINT * ink.max()
        writing = bounds(inked)
        if writing is None:
            return self
        rim = round(_CELL_RIM * self.box.width / cells)
        middles = [pixels.grown(cell, -rim, 0) for cell in pixels.cell_boxes(self.box, cells)]
        kept = np.ones(ink.shape[1], bool)
        for begin, end in runs(~inked.any(0)):
            spans_a_cell = any(begin <= x.left and x.right <= end for x in middles)
            half = round(writing.height * (_WORD_GAP if spans_a_cell else _LETTER_GAP) / 2)
            kept[begin + half : max(end - half, 0)] = False
        return self._with(np.flatnonzero(kept)) if kept.sum() > 1 else self

    def _with(self, columns: Indices) -> Crop:
        return self._replace(clean=self.clean.take(columns, 1), columns=self.columns[columns])
