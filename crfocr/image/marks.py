"""Finds strokes of any strength, by their contrast with the paper right beside them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from crfocr.image.picture import Greys, Ink, Mask

_FAINTEST = 4  # of 255: less is rounding or the blocks of a JPEG
_ABOVE_GRAIN = 2  # times the median contrast, which is that of the paper's grain or pattern
_RINGING = 0.055  # of the greatest contrast: the echo that a JPEG leaves round a stroke


def contrast_of(greys: Greys, reach: int) -> Ink:
    """By how much a pixel is lighter than the paper within `reach` on both sides: a top-hat filter.

    The edge of a shadow has such paper on one side only, so it has none.
    """
    return greys - dilated(eroded(greys, reach, reach), reach, reach)


def noise_ceiling(contrast: Ink, paper: Mask) -> float:
    """The contrast above which a pixel is a mark. `paper` says where there may be none."""
    counts = np.bincount(contrast[paper]).cumsum()
    grain = int(counts.searchsorted(np.count_nonzero(paper) // 2))
    return _FAINTEST + _ABOVE_GRAIN * grain + _RINGING * int(contrast.max())


def dilated[Pixels: NDArray[Any]](pixels: Pixels, down: int, across: int) -> Pixels:
    """The maximum within so many pixels each way."""
    wide = pixels.copy()
    for lines, reach in ((wide, down), (wide.T, across)):
        done = 0
        while done < reach:  # each round doubles what a pixel has seen
            step = min(done + 1, reach - done)
            np.maximum(lines[step:], lines[:-step], out=lines[step:])
            np.maximum(lines[:-step], lines[step:], out=lines[:-step])
            done += step
    return wide


def eroded[Pixels: NDArray[Any]](pixels: Pixels, down: int, across: int) -> Pixels:
    """The minimum within so many pixels each way."""
    return ~dilated(~pixels, down, across)
