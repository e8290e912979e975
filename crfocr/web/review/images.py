"""Pixels from a scan, and for the browser."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from crfocr.errors import CrfocrError
from crfocr.image.files import read_pages
from crfocr.image.picture import Greys, Writing

_LONGEST_SIDE = 2000  # pixels: sharp on a fine screen, and a phone's photo still comes at once
_QUALITY = 90  # at which JPEG leaves no visible rings round thin strokes


def writing_of(file: str, page: int) -> Writing:
    found = next(read_pages(Path(file), numbers=[page]))
    if found.writing is None:
        raise CrfocrError(found.error)
    return found.writing


def jpeg(greys: Greys) -> bytes:
    """To look at."""
    picture = Image.fromarray(greys)
    picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    picture.save(content := io.BytesIO(), "jpeg", quality=_QUALITY)
    return content.getvalue()


def png(greys: Greys) -> bytes:
    """To read or train on."""
    Image.fromarray(greys).save(content := io.BytesIO(), "png")
    return content.getvalue()


def decoded(content: bytes) -> Greys:
    return np.asarray(Image.open(io.BytesIO(content)))
