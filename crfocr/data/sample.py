"""One string to read."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Ink = NDArray[np.uint8]
"""Upright pixels: 0 is paper and 255 is ink."""


@dataclass(slots=True)
class Sample:
    source: str
    """Where it came from: a path, then `:line` or `#page` if the file holds several."""
    pixels: Ink = field(default_factory=lambda: np.zeros((0, 0), np.uint8), repr=False)
    """A picture, (height, width), or glyphs, (letters, height, width)."""
    text: str | None = None
    fold: int | None = None
    cells: int | None = None
    """The picture is known to be a strip of this many equal cells."""
    error: str | None = None
    """Why it could not be read, as a whole message."""
