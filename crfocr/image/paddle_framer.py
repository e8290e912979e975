"""Frames of an uncut line, as PaddleOCR's networks take it."""

import math
from typing import Literal

import numpy as np
from PIL import Image
from pydantic import Field

from crfocr.image.framer import FramePixels, Frames
from crfocr.image.line_framer import GreyFramer
from crfocr.image.picture import Box, Greys, side_by_side

_FLAT = 4 / 255  # from the darkest to the lightest: two grey levels, which JPEG leaves on paper


class PaddleFramer(GreyFramer):
    """Black is -1 and white is 1. Standardised greys would cost eight points on cursive."""

    kind: Literal["paddle"] = "paddle"
    squeeze: float = Field(ge=0.25, le=1)
    """The share of its width that a line keeps."""
    padding: int = Field(ge=1, le=64)
    """Frames of mid-grey after the line. The network has learnt that lines end so."""

    def is_blank(self, pixels: FramePixels) -> bool:
        return bool(np.ptp(pixels[: -self.padding - 1]) < _FLAT)

    def picture(self, frames: Frames) -> Greys:
        """With the greys and the width that it came with, so that it can be framed again."""
        values = side_by_side(frames.pixels, gap=0)
        width = np.flatnonzero(values.any(0)).max(initial=0) + 1
        line = Image.fromarray(((values[:, :width] + 1) * 127.5).round().astype(np.uint8))
        size = round(width / self.squeeze), self.height
        return np.asarray(line.resize(size, Image.Resampling.BICUBIC))

    def _scaled_width(self, line: Box) -> float:
        return self.squeeze * super()._scaled_width(line)

    def _levels(self, greys: FramePixels) -> FramePixels:
        return np.asarray(greys / 127.5 - 1)

    def _count(self, width: int) -> int:
        return math.ceil(width / self.width) + self.padding


def new_paddle_framer() -> PaddleFramer:
    """PaddleOCR pads to 40 frames. Half as many lose nothing on words, and little on digits."""
    return PaddleFramer(height=48, width=8, margin=0.25, squeeze=0.85, padding=6)
