"""The ink of a letter or a word, at the one size that all sources are brought to."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from crfocr.data.render.arrays import Greys

EM = 40
"""Pixels in the type size. Lengths that have no other unit are in ems."""
CAP_HEIGHT = 0.72
X_HEIGHT = 0.44


@dataclass(frozen=True, slots=True)
class Glyph:
    """Pixels; `left` and `top` are measured from the pen's place on the baseline, y down."""

    ink: Greys
    left: float
    top: float
    advance: float


SPACE = Glyph(np.zeros((1, 1), np.uint8), 0, 0, 0.3 * EM)


class Kind(Enum):
    """Where the glyphs of a line come from."""

    PRINT = auto()
    HAND_FONT = auto()
    PEN_LETTERS = auto()
    PEN_JOINED = auto()
    PEN_DIGITS = auto()
    SCAN_LETTERS = auto()
    PEN_WORDS = auto()
    SCAN_WORDS = auto()


@dataclass(frozen=True)
class Writing:
    text: str
    glyphs: Sequence[Glyph]
    kind: Kind

    @property
    def by_letter(self) -> bool:
        return len(self.glyphs) == len(self.text)
