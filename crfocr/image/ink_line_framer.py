"""Frames of an uncut line as ink, with boxes erased: what format 1 models were trained on."""

from typing import Literal

import numpy as np
from PIL import Image

from crfocr.image.boxes import find_boxes, inside_boxes, tilt_of, turned, without_rules
from crfocr.image.cutting import INK, writing_bounds
from crfocr.image.doubt import is_doubtful
from crfocr.image.framer import Frames
from crfocr.image.ink import ink_of
from crfocr.image.line_framer import LOWEST_LINE, ColumnFramer, check_aspect
from crfocr.image.picture import Glyphs, Greys, Ink, Writing, side_by_side

_MARGIN = 6  # blank pixels at least, on each side of a line
_BORDER_PARTS = 16  # one such part of the height stays blank above a line, and one below
WIDTH_STEP = 16  # lines come in few widths, so that a network can take many at once


class InkLineFramer(ColumnFramer):
    kind: Literal["ink-line"] = "ink-line"

    def frames(self, writing: Writing, text: str | None = None) -> Frames:
        if isinstance(writing, Glyphs):
            return self._line(side_by_side(writing.ink))
        ink = ink_of(writing.greys)
        tilt = tilt_of(ink)
        ink = turned(ink, tilt)
        boxes = find_boxes(ink)
        frames = self._line(inside_boxes(ink, boxes))
        line = frames.boxes[0] if frames.boxes else None
        return frames._replace(doubtful=is_doubtful(writing.greys, ink, tilt, boxes, line))

    def picture(self, frames: Frames) -> Greys:
        return ~side_by_side(frames.pixels, gap=0)

    def _line(self, ink: Ink) -> Frames:
        line = writing_bounds(ink)
        if line is None or (line.height < LOWEST_LINE and not without_rules(ink).max() > INK):
            return Frames(np.zeros((0, self.height, self.width), np.uint8))
        check_aspect(line)
        border = self.height // _BORDER_PARTS
        scale = (self.height - 2 * border) / max(line.height, LOWEST_LINE)
        height, width = (max(round(side * scale), 1) for side in (line.height, line.width))
        padded = -(-(width + 2 * _MARGIN) // WIDTH_STEP) * WIDTH_STEP
        top, left = (self.height - height) // 2, (padded - width) // 2
        canvas = np.zeros((self.height, padded), np.uint8)
        resized = Image.fromarray(line.of(ink)).resize((width, height), Image.Resampling.BILINEAR)
        canvas[top : top + height, left : left + width] = np.asarray(resized)
        ruler = line.left - left / scale, self.width / scale
        return Frames(self._columns(canvas), [line], ruler=ruler)
