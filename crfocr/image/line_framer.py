"""Frames of an uncut line: its greys, a few columns at a time."""

import itertools
from collections.abc import Sequence
from typing import Literal

import numpy as np
from PIL import Image
from pydantic import Field

from crfocr import limits
from crfocr.crf.topology import CTC
from crfocr.errors import CrfocrError, UsageError
from crfocr.image.crop import find_writing
from crfocr.image.framer import FramePixels, Framer, Frames
from crfocr.image.picture import Box, Greys, Writing, bounds, side_by_side

LOWEST_LINE = 8  # pixels: a line that is less high is scaled as if it were this high


class ColumnFramer(Framer):
    """What all framers of lines share."""

    topology = CTC

    def with_cells(self, cells: int | None) -> Framer:
        if cells:
            raise UsageError("cells is for models that read cut letters; this one needs no cuts")
        return self

    def letter_boxes(self, frames: Frames, positions: Sequence[int]) -> Sequence[Box]:
        """A letter reaches from the frame where it is read halfway to its neighbours."""
        (line,), (origin, step) = frames.boxes, frames.ruler
        centres = [min(max(origin + (x + 0.5) * step, line.left), line.right) for x in positions]
        middles = [round((a + b) / 2) for a, b in itertools.pairwise(centres)]
        edges = itertools.pairwise([line.left, *middles, line.right])
        reach = line.height  # no letter is wider than twice the height of its line
        return [
            Box(max(a, round(centre - reach)), line.top, min(b, round(centre + reach)), line.bottom)
            for (a, b), centre in zip(edges, centres, strict=False)
        ]

    def describe(self) -> str:
        return f"uncut lines, {self.height} pixels high"

    def _columns(self, canvas: FramePixels) -> FramePixels:
        return canvas.reshape(self.height, -1, self.width).swapaxes(0, 1)


class GreyFramer(ColumnFramer):
    """Crops and scales the greys. Nothing is erased, and either polarity will do."""

    margin: float = Field(ge=0, le=2)
    """What the crop leaves above and below, in heights of the writing."""

    unit = 1

    def frames(self, writing: Writing, text: str | None = None) -> Frames:
        greys = writing.greys
        line = find_writing(greys, self.margin)
        check_aspect(line)
        width = max(round(self._scaled_width(line)), 2 * self.width)
        width = min(width, limits.LINE_ASPECT * self.height)
        crop = Image.fromarray(line.of(greys))
        scaled = np.asarray(crop.resize((width, self.height), Image.Resampling.BILINEAR), "f")
        canvas = np.zeros((self.height, self._count(width) * self.width), np.float16)
        canvas[:, :width] = self._levels(scaled)
        ruler = line.left, self.width * line.width / width
        return Frames(self._columns(canvas), [line], ruler=ruler)

    def may_be_dash(self, frames: Frames) -> bool:
        greys = self.picture(frames).astype(int)
        contrast = np.abs(greys - np.median(greys))
        stroke = bounds(contrast > contrast.max() / 2)
        if stroke is None or self.is_blank(frames.pixels):
            return False
        flat = stroke.width > 2 * stroke.height and stroke.height < self.height / 3
        return flat and stroke.left > 0 and stroke.right < greys.shape[1]  # a rule runs on

    def picture(self, frames: Frames) -> Greys:
        values = side_by_side(frames.pixels, gap=0).astype(np.float32)
        values = values[:, : values.shape[1] - np.flip(values.any(0)).argmax()]  # less the padding
        greys: Greys = np.uint8(255 * (values - values.min()) / (np.ptp(values) or 1))
        return greys

    def _scaled_width(self, line: Box) -> float:
        return line.width * self.height / line.height

    def _levels(self, greys: FramePixels) -> FramePixels:
        """The scaled greys as a network takes them."""
        raise NotImplementedError

    def _count(self, width: int) -> int:
        """The frames for a line of this width, and for the zeros that follow it."""
        raise NotImplementedError


class LineFramer(GreyFramer):
    """Standardises the greys."""

    kind: Literal["line"] = "line"
    grain: float = Field(gt=0, le=255)
    """Added to the standard deviation, so that the noise of empty paper is not magnified."""

    def is_blank(self, pixels: FramePixels) -> bool:
        return bool(np.ptp(pixels) < 1)  # under a `grain` from the darkest to the lightest

    def _levels(self, greys: FramePixels) -> FramePixels:
        centred = greys - greys.mean()
        return np.asarray(centred / (np.sqrt(np.mean(centred * centred)) + self.grain))

    def _count(self, width: int) -> int:
        """At least one empty frame follows. Lines come in few widths, so that many go together."""
        count = 2 * ((width - 1) // (2 * self.width) + 1)
        return count + 2 * (count * self.width - width < self.width)


def new_line_framer(height: int | None = None) -> LineFramer:
    """That of the shipped model, which also suits one that starts from nothing."""
    return LineFramer(height=height or 32, width=4, margin=0.15, grain=2.55)


def check_aspect(line: Box) -> None:
    if line.width > limits.LINE_ASPECT * max(line.height, LOWEST_LINE):
        raise CrfocrError(f"wider than the limit of {limits.LINE_ASPECT} times its height")
