"""One string to read, and one to learn from."""

from typing import NamedTuple

from crfocr.image.framer import FramePixels
from crfocr.image.picture import Writing


class Sample(NamedTuple):
    source: str
    """Where it came from: a path, then `:line` or `#page` if the file holds several."""
    writing: Writing | None = None
    text: str | None = None
    fold: int | None = None
    error: str | None = None
    """Why there is no writing, as a whole message."""


class Example(NamedTuple):
    frames: FramePixels
    text: str
    """One that these frames can spell."""
