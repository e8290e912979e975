"""The one normalisation, for training and for reading: writing in, frames out.

A frame is what the chain sees at one position: a glyph, or a few columns of a line. A checkpoint
stores its framer, whose kind also decides the topology.
"""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from crfocr import limits
from crfocr.crf.topology import Topology
from crfocr.image.picture import Box, Greys, Writing
from crfocr.record import Record

FramePixels = NDArray[Any]
"""(positions, height, width), in the compact type that the framer chose. 0 is paper."""


class Frames(NamedTuple):
    pixels: FramePixels
    boxes: Sequence[Box] = ()
    """What was taken from the picture: each letter, or the line."""
    spaces: tuple[int, ...] = ()
    """The frames that follow empty cells."""
    ruler: tuple[float, float] = (0, 0)
    """Of a line: the x in the picture at which the first frame begins, and the width of one."""
    doubtful: bool = False
    """The picture has marks that these frames do not show."""


class Framer(Record):
    height: int = Field(ge=1, le=limits.FRAME_SIDE)
    width: int = Field(ge=1, le=limits.FRAME_SIDE)

    topology: ClassVar[Topology]
    cuts_letters: ClassVar[bool] = False
    """So a folder of one picture a letter is a string, and an empty cell a space."""
    unit: ClassVar[float] = 255
    """The pixel value that features see as 1."""

    def frames(self, writing: Writing, text: str | None = None) -> Frames:
        """In training, the `text` may guide the cuts. Reading never has it."""
        raise NotImplementedError

    def is_blank(self, pixels: FramePixels) -> bool:
        """Whether these frames surely show no writing."""
        return not len(pixels)

    def may_be_dash(self, frames: Frames) -> bool:
        """Whether what was read as blank shows a lone stroke, which a rule resembles."""
        return False

    def with_cells(self, cells: int | None) -> Framer:
        """For pictures that are strips of so many equal cells."""
        raise NotImplementedError

    def letter_boxes(self, frames: Frames, positions: Sequence[int]) -> Sequence[Box]:
        """Where the letters that were read at `positions` lie in the picture, if that is known."""
        raise NotImplementedError

    def picture(self, frames: Frames) -> Greys:
        """What the model sees, for people to look at."""
        raise NotImplementedError

    def describe(self) -> str:
        raise NotImplementedError

    def values(self, pixels: FramePixels) -> NDArray[np.float32]:
        """As features see them."""
        values: NDArray[np.float32] = np.multiply(pixels, 1 / self.unit, dtype=np.float32)
        return values
