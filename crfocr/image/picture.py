"""The two forms in which writing arrives: as a picture, or already cut into glyphs."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Greys = NDArray[np.uint8]
"""Upright pixels, 0 for black. The writing may be darker or lighter than the paper."""
Ink = NDArray[np.uint8]
"""Upright pixels: 0 is paper and 255 is ink."""
Mask = NDArray[np.bool_]
_GLYPH_GAP = 2  # pixels


class Box(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    def of[Pixels: NDArray[Any]](self, pixels: Pixels) -> Pixels:
        part: Pixels = pixels[self.top : self.bottom, self.left : self.right]
        return part

    def moved(self, x: int, y: int) -> Box:
        return Box(self.left + x, self.top + y, self.right + x, self.bottom + y)


@dataclass(frozen=True, slots=True, eq=False)
class Picture:
    greys: Greys = field(repr=False)
    """(height, width)"""
    cells: int | None = None
    """It is known to be a strip of this many equal cells."""

    @property
    def size(self) -> int:
        return self.greys.size


@dataclass(frozen=True, slots=True, eq=False)
class Glyphs:
    ink: Ink = field(repr=False)
    """(letters, height, width)"""

    @property
    def greys(self) -> Greys:
        """As one picture, black on white."""
        return ~side_by_side(self.ink)

    @property
    def size(self) -> int:
        return self.ink.size


Writing = Picture | Glyphs


def side_by_side[Pixels: NDArray[Any]](frames: Pixels, gap: int = _GLYPH_GAP) -> Pixels:
    """(frames, height, width) as one picture."""
    spaced = np.pad(frames, ((0, 0), (0, 0), (0, gap))) if gap else frames
    return spaced.swapaxes(0, 1).reshape(frames.shape[1], len(frames) * spaced.shape[2])  # type: ignore[return-value]


def bounds(mask: Mask) -> Box | None:
    rows, columns = np.flatnonzero(mask.any(1)), np.flatnonzero(mask.any(0))
    if not len(rows):
        return None
    return Box(int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1)


def runs(inked: Mask) -> list[list[int]]:
    """Where each stretch of True begins and ends."""
    padded = np.concatenate([[False], inked, [False]])
    spans: list[list[int]] = np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2).tolist()
    return spans
