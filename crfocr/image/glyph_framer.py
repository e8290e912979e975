"""Frames of letters that stand apart: each is cut out, and scaled to fill one frame."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from PIL import Image
from pydantic import Field

from crfocr import limits
from crfocr.crf.topology import ONE_LETTER_A_FRAME
from crfocr.errors import CrfocrError
from crfocr.image.boxes import find_boxes, tilt_of, turned
from crfocr.image.cutting import INK, cut
from crfocr.image.doubt import is_doubtful
from crfocr.image.framer import Framer, Frames
from crfocr.image.ink import ink_of
from crfocr.image.picture import Box, Glyphs, Greys, Ink, Picture, Writing, bounds, side_by_side

_SAMPLED_STRINGS, _SAMPLED_GLYPHS = 32, 8  # enough for a median


class GlyphFramer(Framer):
    kind: Literal["glyphs"] = "glyphs"
    fill: float = Field(default=1.0, gt=0, le=1)
    """How much of its frame a training glyph spans."""
    cells: int | None = Field(default=None, ge=1, le=limits.STRING_LETTERS)

    topology = ONE_LETTER_A_FRAME
    cuts_letters = True

    @classmethod
    def suited_to(cls, writing: Writing | None, size: tuple[int, int]) -> Self:
        """Glyphs that come cut keep their own size."""
        if isinstance(writing, Glyphs) and max(writing.ink.shape[1:]) <= limits.FRAME_SIDE:
            size = writing.ink.shape[1:]
        return cls(height=size[0], width=size[1])

    def fitted_to(self, strings: Sequence[Ink]) -> Self:
        """With the median share of a frame's height or width that these glyphs span."""
        sampled = strings[:: len(strings) // _SAMPLED_STRINGS + 1]
        some = (glyph for string in sampled for glyph in string[:_SAMPLED_GLYPHS])
        boxes = filter(None, (bounds(glyph > INK) for glyph in some))
        spans = [max(box.height / self.height, box.width / self.width) for box in boxes]
        return self.model_copy(update={"fill": float(np.median(spans or [1.0]))})

    def frames(self, writing: Writing, text: str | None = None) -> Frames:
        if isinstance(writing, Picture):
            return self._cut(writing, None if text is None else len(text.replace(" ", "")))
        ink = writing.ink
        _check_length(len(ink))
        if ink.shape[1:] == (self.height, self.width):
            return Frames(ink)
        return Frames(np.stack([self._glyph(glyph, bounds(glyph > INK)) for glyph in ink]))

    def with_cells(self, cells: int | None) -> Framer:
        return self.model_copy(update={"cells": cells}) if cells else self

    def letter_boxes(self, frames: Frames, positions: Sequence[int]) -> Sequence[Box]:
        return frames.boxes

    def picture(self, frames: Frames) -> Greys:
        return ~side_by_side(frames.pixels)

    def describe(self) -> str:
        return f"glyphs of {self.height}x{self.width}"

    def _cut(self, picture: Picture, letters: int | None) -> Frames:
        ink = ink_of(picture.greys)
        tilt = tilt_of(ink)
        ink = turned(ink, tilt)
        printed = find_boxes(ink)
        boxes: list[Box] = []
        spaces = set()
        cells = picture.cells or self.cells
        for box in cut(ink, printed, self.width / self.height, cells, letters):
            if box:
                boxes.append(box)
            else:
                spaces.add(len(boxes))
        _check_length(len(boxes))
        glyphs = np.array([self._glyph(ink, box) for box in boxes], np.uint8)
        inner = tuple(sorted(spaces - {0, len(boxes)}))
        doubtful = is_doubtful(picture.greys, ink, tilt, printed, _around(boxes))
        return Frames(glyphs.reshape(-1, self.height, self.width), boxes, inner, doubtful=doubtful)

    def _glyph(self, ink: Ink, box: Box | None) -> Ink:
        """Scale a letter to fit the frame, keeping its shape, and centre it."""
        frame = np.zeros((self.height, self.width), np.uint8)
        if box:
            scale = self.fill * min(self.height / box.height, self.width / box.width)
            height, width = (max(round(side * scale), 1) for side in (box.height, box.width))
            top, left = (self.height - height + 1) // 2, (self.width - width + 1) // 2
            resized = Image.fromarray(box.of(ink)).resize((width, height), Image.Resampling.BOX)
            frame[top : top + height, left : left + width] = np.asarray(resized)
        return frame


def _around(boxes: list[Box]) -> Box | None:
    if not boxes:
        return None
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return Box(min(lefts), min(tops), max(rights), max(bottoms))


def _check_length(letters: int) -> None:
    if letters > limits.STRING_LETTERS:
        raise CrfocrError(f"longer than the limit of {limits.STRING_LETTERS:,} letters")
