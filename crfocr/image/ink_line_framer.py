"""Frames of an uncut line as ink, with boxes erased: what format 1 models were trained on."""

from typing import Literal

import numpy as np
from PIL import Image

from crfocr.image.boxes import find_boxes, level, without_rules
from crfocr.image.cutting import INK, writing_bounds
from crfocr.image.framer import Frames
from crfocr.image.ink import ink_of
from crfocr.image.line_framer import LOWEST_LINE, ColumnFramer, check_aspect
from crfocr.image.picture import Glyphs, Greys, Ink, Writing, side_by_side

_MARGIN = 6  # blank pixels at least, on each side of a line
WIDTH_STEP = 16  # lines come in few widths, so that a network can take many at once


class InkLineFramer(ColumnFramer):
    kind: Literal["ink-line"] = "ink-line"

    def frames(self, writing: Writing, text: str | None = None) -> Frames:
        if isinstance(writing, Glyphs):
            ink = side_by_side(writing.ink)
        else:
            ink = _inside_boxes(level(ink_of(writing.greys)))
        line = writing_bounds(ink)
        if line is None or (line.height < LOWEST_LINE and not without_rules(ink).max() > INK):
            return Frames(np.zeros((0, self.height, self.width), np.uint8))
        check_aspect(line)
        border = self.height // 16
        scale = (self.height - 2 * border) / max(line.height, LOWEST_LINE)
        height, width = (max(round(side * scale), 1) for side in (line.height, line.width))
        padded = -(-(width + 2 * _MARGIN) // WIDTH_STEP) * WIDTH_STEP
        top, left = (self.height - height) // 2, (padded - width) // 2
        canvas = np.zeros((self.height, padded), np.uint8)
        resized = Image.fromarray(line.of(ink)).resize((width, height), Image.Resampling.BILINEAR)
        canvas[top : top + height, left : left + width] = np.asarray(resized)
        ruler = line.left - left / scale, self.width / scale
        return Frames(self._columns(canvas), [line], ruler=ruler)

    def picture(self, frames: Frames) -> Greys:
        return ~side_by_side(frames.pixels, gap=0)


def _inside_boxes(ink: Ink) -> Ink:
    boxes = find_boxes(ink)
    if not boxes:
        return ink
    inside = np.zeros_like(ink)
    for box in boxes:
        box.of(inside)[:] = box.of(ink)
    return inside
