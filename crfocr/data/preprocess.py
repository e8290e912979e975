"""The one normalisation, for training and for reading: a sample in, frames out.

A frame is what the chain sees at one position: a glyph or, uncut, a few columns of pixels.
"""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from pydantic import Field

from crfocr import limits
from crfocr.config import ModelConfig, Section
from crfocr.data.boxes import Box, bounds, find_boxes, level, without_rules
from crfocr.data.cutting import INK, cut, writing_bounds
from crfocr.data.sample import Ink, Sample
from crfocr.errors import CrfocrError

COLUMN = 4
"""The width of an uncut frame, in pixels."""
_MARGIN = 6  # blank pixels at least, on each side of a line
WIDTH_STEP = 16  # lines come in few widths, so that a network can take many at once


@dataclass(slots=True)
class Prepared:
    frames: Ink
    """(positions, height, width)"""
    boxes: list[Box] | None = None
    """Where each frame lies in the picture."""
    spaces: tuple[int, ...] = ()
    """The frames that follow empty cells."""
    cut: bool = True

    def cuts(self) -> list[Box]:
        """What was taken from the picture: each letter, or the line."""
        if self.cut or not self.boxes:
            return self.boxes or []
        return [self.boxes[0]._replace(right=self.boxes[-1].right)]

    def picture(self) -> Ink:
        return side_by_side(self.frames, gap=2 * self.cut)


class Preprocess(Section):
    cut: bool
    height: int = Field(ge=1, le=limits.GLYPH_SIDE)
    width: int = Field(ge=1, le=limits.GLYPH_SIDE)
    fill: float = Field(default=1.0, gt=0, le=1)
    """How much of its frame a training glyph spans."""
    cells: int | None = Field(default=None, ge=1, le=limits.STRING_LETTERS)

    @classmethod
    def suited_to(cls, sample: Sample, cut: bool, settings: ModelConfig) -> "Preprocess":
        """Glyphs that come cut keep their size."""
        if not cut:
            return cls(cut=False, height=settings.height, width=COLUMN)
        as_given = sample.pixels.ndim == 3 and max(sample.pixels.shape[1:]) <= limits.GLYPH_SIDE
        height, width = sample.pixels.shape[1:] if as_given else settings.glyph
        return cls(cut=True, height=height, width=width)

    def __call__(self, sample: Sample, cells: int | None = None, fit: bool = False) -> Prepared:
        """With `fit`, the sample's text tells how many letters to cut."""
        pixels = sample.pixels
        if pixels.shape[1:] == (self.height, self.width) and len(pixels) <= limits.STRING_LETTERS:
            return Prepared(pixels)
        try:
            return self._prepare(sample, cells, fit)
        except CrfocrError as error:
            raise CrfocrError(f"{sample.source}: {error}") from None

    def _prepare(self, sample: Sample, cells: int | None, fit: bool) -> Prepared:
        pixels = sample.pixels
        if pixels.ndim == 3:
            _check_length(len(pixels))
        if not self.cut:
            return self._line(side_by_side(pixels) if pixels.ndim == 3 else level(pixels))
        if pixels.ndim == 3:
            return Prepared(np.stack([self._glyph(x, bounds(x > INK)) for x in pixels]))
        letters = len((sample.text or "").replace(" ", "")) if fit else None
        return self._letters(level(pixels), sample.cells or cells or self.cells, letters)

    def _letters(self, ink: Ink, cells: int | None, letters: int | None) -> Prepared:
        boxes: list[Box] = []
        spaces = set()
        for box in cut(ink, self.width / self.height, cells, letters):
            if box:
                boxes.append(box)
            else:
                spaces.add(len(boxes))
        _check_length(len(boxes))
        frames = np.array([self._glyph(ink, box) for box in boxes], np.uint8)
        inner = tuple(sorted(spaces - {0, len(boxes)}))
        return Prepared(frames.reshape(-1, self.height, self.width), boxes, inner)

    def _glyph(self, ink: Ink, box: Box | None) -> Ink:
        """Scale a letter to fit the frame, keeping its shape, and centre it."""
        frame = np.zeros((self.height, self.width), np.uint8)
        if box:
            letter = box.of(ink)
            scale = self.fill * min(self.height / letter.shape[0], self.width / letter.shape[1])
            height, width = (max(round(side * scale), 1) for side in letter.shape)
            top, left = (self.height - height + 1) // 2, (self.width - width + 1) // 2
            resized = Image.fromarray(letter).resize((width, height), Image.Resampling.BOX)
            frame[top : top + height, left : left + width] = np.asarray(resized)
        return frame

    def _line(self, ink: Ink) -> Prepared:
        """Crop to the writing, scale it to the height, and slice it into columns."""
        if boxes := find_boxes(ink):
            inside = np.zeros_like(ink)
            for box in boxes:
                box.of(inside)[:] = box.of(ink)
            ink = inside
        line = writing_bounds(ink)
        if line is None or (line.bottom - line.top < 8 and not without_rules(ink).max() > INK):
            return Prepared(np.zeros((0, self.height, COLUMN), np.uint8), [])
        writing = line.of(ink)
        if writing.shape[1] > limits.LINE_ASPECT * max(len(writing), 8):
            raise CrfocrError(f"wider than the limit of {limits.LINE_ASPECT} times its height")
        border = self.height // 16
        scale = (self.height - 2 * border) / max(len(writing), 8)
        height, width = (max(round(side * scale), 1) for side in writing.shape)
        padded = -(-(width + 2 * _MARGIN) // WIDTH_STEP) * WIDTH_STEP
        top, left = (self.height - height) // 2, (padded - width) // 2
        canvas = np.zeros((self.height, padded), np.uint8)
        resized = Image.fromarray(writing).resize((width, height), Image.Resampling.BILINEAR)
        canvas[top : top + height, left : left + width] = resized

        edges = (np.arange(0, padded + 1, COLUMN) - left) / scale + line.left
        x = edges.round().clip(line.left, line.right).astype(int).tolist()
        columns = [Box(x[i], line.top, x[i + 1], line.bottom) for i in range(len(x) - 1)]
        return Prepared(canvas.reshape(self.height, -1, COLUMN).swapaxes(0, 1), columns, cut=False)


def side_by_side(pixels: Ink, gap: int = 2) -> Ink:
    """Glyphs as one picture. A picture stays as it is."""
    if pixels.ndim == 2:
        return pixels
    spaced = np.pad(pixels, ((0, 0), (0, 0), (0, gap)))
    return spaced.swapaxes(0, 1).reshape(pixels.shape[1], -1)


def _check_length(letters: int) -> None:
    if letters > limits.STRING_LETTERS:
        raise CrfocrError(f"longer than the limit of {limits.STRING_LETTERS:,} letters")


def typical_fill(glyphs: Ink) -> float:
    """The median share of its frame's height or width, whichever is greater, that ink spans."""
    height, width = glyphs.shape[1:]
    boxes = filter(None, (bounds(glyph > INK) for glyph in glyphs))
    spans = [max((b.bottom - b.top) / height, (b.right - b.left) / width) for b in boxes]
    return float(np.median(spans or [1.0]))
