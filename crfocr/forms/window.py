"""Cuts a field out of an aligned scan: all of its writing, and none of the form's print.

A window round the box is compared with the same window of the form's page. Print is erased where
both have it. Writing is followed beyond the box. Within the box all other greys stay, however pale.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from crfocr.forms import pixels
from crfocr.forms.crop import Crop
from crfocr.forms.pixels import Homography, Marks, morphed, spread
from crfocr.image.picture import Box, Greys, Ink, Mask, bounds, runs

LINE = 64
"""Pages are scaled so that their usual box is this high. Lengths here are pixels at that scale."""
_OVERFLOW = 3 * LINE, 2 * LINE // 3  # how far writing is followed sideways, and up and down
_LETTER_GAP = 2 * LINE // 3  # beyond the box, a mark this near to the writing is more of it
_SHIFT = LINE // 6  # how far from its aligned place a field may lie, on paper that is not flat
_ALIKE = 0.01  # correlations that differ by less are a tie
_SLACK = 3  # how far print may then still be off, or bolder
_EDGE = LINE // 8  # a box's frame may lie this far inside what the form file says
_RIM = 0.22  # of a tick box's side: a round frame stays within this, should it escape erasing
_SPECK = 12  # pixels of area: dust has fewer, and a decimal point more
_STROKE = 80  # and the smallest letter or tick has more than this
_INK = 60  # of 255: pencil is darker, and a watermark or the other side's print is paler
_PRINT = 35  # combs and prompts are often pale on purpose
_TRACE = 25  # too pale to follow as writing, but too dark to call the paper empty
# Shares of a mark that lie in a box: a descender from the line above has less than the first,
# and a letter that overflows has more than the second.
_POKING, _OWN = 0.2, 0.3
_BLACK = 128  # print that no scanner drops
_SAME_MARK = 0.8  # a scan that has this share of a mark of the page has that mark
_SAME_FRAME = 0.6  # less, since thin lines break up in a copy
_MID_HEIGHT = 0.45, 0.6  # of a box: all writing crosses this band, and a caption stands above it
_TINT = 98  # percentile of the paper's ink: a watermark covers more of it than dust does


@dataclass(frozen=True, eq=False)
class Window:
    """A field's surroundings on the form's page."""

    to_page: Homography
    box: Box
    cells: int | None
    others: Mask
    """The boxes of other fields."""
    margin: Mask
    """The empty paper on each side of the box. What is written there may be meant for it."""
    ink: Ink
    """Of print alone."""
    lines: Mask
    marks: Mask
    """The rest of the print: prompts, units, separators, the teeth of combs."""
    tint: int
    """How dark the paper's own pattern is, such as a watermark. 0 on plain paper."""

    @classmethod
    def of(
        cls, page: Greys, box: Box, cells: int | None, boxes: Sequence[Box], filled: bool
    ) -> Self:
        """`page` and the boxes, this one among them, are at the scale of LINE."""
        outer = pixels.grown(box, *_OVERFLOW)
        to_page = pixels.translation(outer.left, outer.top)
        own = box.moved(-outer.left, -outer.top)
        others = [other.moved(-outer.left, -outer.top) for other in boxes if other != box]
        ink = _ink(pixels.warped(page, to_page, outer.width, outer.height), own)
        theirs = pixels.covered(ink.shape, others)
        inked = ink > _PRINT
        lines = _lines(inked, own)
        written = np.zeros_like(inked)
        if filled:
            insides = [*pixels.cell_boxes(own, cells or 1), *others]
            written = pixels.covered(ink.shape, [pixels.grown(x, -_EDGE, -_EDGE) for x in insides])
            lines &= ~written | morphed(inked, cv2.MORPH_OPEN, 2 * LINE, 1)
        marks = Marks.of(inked & ~spread(lines, 1))
        printed = marks.mask(marks.share_in(written) == 0)
        paper = ink[~spread(inked, _SLACK)]
        tint = int(np.percentile(paper, _TINT)) if paper.size else 0
        ink = ink * spread(lines | printed, 1)
        sheet = Box(0, 0, *page.shape[::-1]).moved(-outer.left, -outer.top)
        occupied = (ink > _PRINT) | theirs | ~pixels.covered(ink.shape, [sheet])
        # A filled copy does not tell where else on the form people are meant to write.
        margin = np.zeros_like(inked) if filled else _margin(own, occupied)
        return cls(to_page, own, cells, theirs, margin, ink, lines, printed, tint)

    @property
    def has_prompt(self) -> bool:
        """Whether there are marks where one would write."""
        inside = pixels.grown(self.box, -_EDGE, 0).of(self.marks)
        top, bottom = (int(share * len(inside)) for share in _MID_HEIGHT)
        return bool(inside[top:bottom].sum() > _SPECK)

    def crop(self, scan: Greys, page_to_scan: Homography) -> Crop:
        to_scan = page_to_scan @ self.to_page
        greys, shift = self._located(scan, to_scan)
        to_scan = to_scan @ shift
        ink = _ink(greys, self.box)
        lines = _lines(ink > _PRINT, self.box) & spread(self.lines, 2 * _SLACK)
        # A line that is broken or askew has no straight run, but the page vouches for it.
        lines = spread(lines, 2) | spread(self.lines, 1)
        marks = self._marks_in(ink)
        clean = _erased(ink, lines | marks)
        writing, foreign, disputed = self._writing(clean > _INK)
        inside = pixels.covered(ink.shape, [self.box])
        middle = pixels.grown(self.box, -int(_RIM * self.box.width), -int(_RIM * self.box.height))
        inked = float(middle.of(clean > _INK).mean())
        kept = (inside & ~spread(foreign, 2)) | spread(writing, _SLACK)
        clean = _paler(clean, self.tint)
        traces = Marks.of(clean > _TRACE)
        clean = clean * kept
        restored = _separators(marks & inside & ~lines, writing)
        if not self.cells:
            restored |= _baseline(lines, writing)
        clean = np.where(restored, ink, clean)

        view = pixels.grown(bounds(inside | writing) or self.box, _EDGE, _EDGE)
        problem = self._problem(ink, view, to_scan, scan)
        if disputed and not problem:
            problem = "some writing is only partly in its box"
        if not problem and self._has_strays(traces, kept):
            problem = "something is written next to its box"
        view = Box(*np.clip(view, 0, ink.shape[::-1] * 2).tolist())
        return Crop(
            ~view.of(clean),
            view.of(greys).copy(),
            self.box.moved(-view.left, -view.top),
            to_scan @ pixels.translation(view.left, view.top),
            inked,
            self._marked(traces, kept),
            problem,
            np.arange(view.width),
        )

    def _problem(self, ink: Ink, view: Box, to_scan: Homography, scan: Greys) -> str | None:
        """Why the crop may not hold what was written in the field."""
        inner = pixels.grown(self.box, -_EDGE // 2, -_EDGE // 2)
        if not _within(pixels.mapped_box(inner, to_scan), scan):
            return "cut off by the edge of the scan"
        near = pixels.covered(ink.shape, [pixels.grown(self.box, _EDGE, _EDGE)])
        frame = self.lines & near & (self.ink > _BLACK)
        if frame.any() and spread(ink > _PRINT // 2, _SLACK)[frame].mean() < _SAME_FRAME:
            return "its frame is not where the form has it"
        if not _within(view, ink):
            return "the writing runs far out of its box"
        return None

    def _located(self, scan: Greys, to_scan: Homography) -> tuple[Greys, Homography]:
        """The window of the scan, moved to where its print lies best on the page's."""
        height, width = self.ink.shape
        wider = to_scan @ pixels.translation(-_SHIFT, -_SHIFT)
        greys = pixels.warped(scan, wider, width + 2 * _SHIFT, height + 2 * _SHIFT)
        x = y = _SHIFT
        if self.ink.any():
            fits = cv2.matchTemplate(~greys, self.ink, cv2.TM_CCOEFF_NORMED)
            # Along a lone line all places fit alike, so the nearest of the best is taken.
            best = np.argwhere(fits >= fits.max() - _ALIKE)
            y, x = best[np.abs(best - _SHIFT).sum(1).argmin()].tolist()
        shift = pixels.translation(x - _SHIFT, y - _SHIFT)
        return Box(x, y, x + width, y + height).of(greys), shift

    def _marks_in(self, ink: Ink) -> Mask:
        """The page's marks that the scan has too, less what is written over them in darker ink."""
        marks = Marks.of(self.marks)
        shared = marks.mask(marks.share_in(spread(ink > _PRINT // 2, _SLACK)) >= _SAME_MARK)
        darkest = spread(self.ink * shared, _SLACK)
        return np.asarray((darkest > 0) & (ink // 2 <= darkest))

    def _writing(self, inked: Mask) -> tuple[Mask, Mask, bool]:
        """This field's writing, what pokes in from outside, and whether a mark may be either."""
        marks = Marks.of(inked)
        inside = pixels.covered(inked.shape, [self.box])
        own, theirs = marks.share_in(inside), marks.share_in(self.others & ~inside)
        level = Box(0, self.box.top, inked.shape[1], self.box.bottom)
        in_line = marks.share_in(pixels.covered(inked.shape, [level])) > _OWN
        large = marks.areas > _SPECK
        possible = in_line & (own >= theirs) & large
        words = Marks.of(morphed(marks.mask(possible), cv2.MORPH_DILATE, _LETTER_GAP, _EDGE))
        begun = words.share_in(marks.mask(possible & (own > _OWN))) > 0
        taken = possible & (marks.share_in(words.mask(begun)) > 0)
        disputed = large & (own > _POKING) & (~taken | (theirs > _POKING))
        return marks.mask(taken), marks.mask(large & ~taken & (own < 0.5)), bool(disputed.any())

    def _marked(self, traces: Marks, kept: Mask) -> bool:
        """Whether the box holds a stroke or a blot."""
        rim = int(_RIM * min(self.box.width, self.box.height))
        inner = pixels.covered(traces.shape, [pixels.grown(self.box, -rim, -rim)])
        return bool(((traces.areas > _STROKE) & (traces.share_in(inner & kept) > _POKING)).any())

    def _has_strays(self, traces: Marks, kept: Mask) -> bool:
        """Whether the margin holds a stroke that no field takes."""
        # The paper's edge, a fold or a shadow runs out of the window. So may a second line.
        height, width = traces.shape
        within = Box(1, 1, width - 1, height - 1), Box(self.box.left, 0, self.box.right, height)
        elsewhere = self.others | ~pixels.covered(traces.shape, within)
        beside = traces.areas * traces.share_in(self.margin & ~kept) > _STROKE
        return bool((beside & (traces.share_in(elsewhere) == 0)).any())


def _margin(box: Box, occupied: Mask) -> Mask:
    """It ends at whatever is next, so a cell of a table has none."""
    near = pixels.grown(box, _EDGE, _EDGE)
    own = pixels.covered(occupied.shape, [near])
    occupied = occupied & ~own

    def free_columns(band: Mask, through: int) -> list[int]:
        free = np.asarray(~band.any(0))
        return next(run for run in runs(free) if run[0] <= through < run[1])

    left, right = free_columns(occupied[near.top : near.bottom], box.left)
    top, bottom = free_columns(occupied.T[near.left : near.right], box.top)
    strips = Box(left, near.top, right, near.bottom), Box(near.left, top, near.right, bottom)
    return np.asarray(pixels.covered(occupied.shape, strips) & ~own & ~spread(occupied, _EDGE))


def _ink(greys: Greys, box: Box) -> Ink:
    ink = pixels.ink_of(greys, 3 * max(box.height, LINE) // 2)  # a filled box is no shadow
    # Less the paper's grain, which would show where print was erased. Two deviations cover it.
    quartile, median = np.percentile(ink[::4, ::4], [25, 50])
    return _paler(ink, int(min(median + 3 * (median - quartile), median + _PRINT / 2, 255)))


def _paler(ink: Ink, by: int) -> Ink:
    return np.maximum(ink, by) - np.uint8(by)


def _lines(inked: Mask, box: Box) -> Mask:
    """Straight runs, about as long as the box's sides or longer than any letter's stroke."""
    across, down = min(box.width * 3 // 4, 3 * LINE // 2), box.height * 3 // 4
    level = morphed(inked, cv2.MORPH_OPEN, across, 1)
    return np.asarray(level | morphed(inked, cv2.MORPH_OPEN, 1, down))


def _erased(ink: Ink, printed: Mask) -> Ink:
    """A stroke that crosses the print is kept whole."""
    bridged = morphed(ink * ~printed, cv2.MORPH_CLOSE, 4 * _SLACK, 4 * _SLACK)
    return np.where(printed, np.minimum(bridged, ink), ink)


def _separators(marks: Mask, writing: Mask) -> Mask:
    """Print with writing on both sides and none across it is part of it: a decimal point."""
    extent = bounds(writing)
    if extent is None or not marks.any():
        return np.zeros_like(marks)
    line = Box(extent.left, extent.top, extent.right, len(marks))
    gaps = pixels.covered(marks.shape, [line]) & ~writing.any(0)
    numbered = Marks.of(marks)
    return numbered.mask(numbered.share_in(gaps) > 0.5)


def _baseline(lines: Mask, writing: Mask) -> Mask:
    """A line that the writing stands on may hide a decimal point, so is left to the model."""
    extent = bounds(writing)
    if extent is None:
        return np.zeros_like(lines)
    feet = Box(extent.left, extent.top + extent.height // 2, extent.right, extent.bottom + 1)
    below = pixels.covered(lines.shape, [pixels.grown(feet, _EDGE, 2 * _EDGE)])
    level = Marks.of(morphed(lines, cv2.MORPH_OPEN, LINE, 1) & below)
    return level.mask(level.share_in(pixels.covered(lines.shape, [feet])) > 0)


def _within(box: Box, picture: Greys) -> bool:
    height, width = picture.shape
    return min(box) >= 0 and box.right <= width and box.bottom <= height
