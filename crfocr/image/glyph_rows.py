"""The two ways in which the classic data sets write a glyph as a row of numbers."""

import numpy as np
from numpy.typing import NDArray

from crfocr.image.picture import Glyphs

TASKAR_PIXELS, UMASS_FIELDS = 128, 321


def glyphs_of_rows(rows: NDArray[np.uint8]) -> Glyphs:
    """Upright glyphs from rows as the files have them, with 255 for 1."""
    if rows.shape[1] == TASKAR_PIXELS:
        return Glyphs(rows.reshape(-1, 16, 8))
    return Glyphs(np.ascontiguousarray(~rows[:, 1:].reshape(-1, 16, 20).transpose(0, 2, 1)))
