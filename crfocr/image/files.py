"""Opens picture files and arrays."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageSequence, UnidentifiedImageError

from crfocr.errors import CrfocrError
from crfocr.image.greys import TOO_LARGE, picture_of_image, writing_of_array
from crfocr.image.picture import Writing

SUFFIXES = {
    *(".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp"),
    *(".pbm", ".pgm", ".ppm", ".npy"),
}


def read_pages(path: Path) -> Iterator[Writing]:
    """Each page of a picture, or each string of an array."""
    pages = _pages(path)
    try:
        while True:
            with warnings.catch_warnings(action="ignore"):  # Pillow's remarks on odd metadata
                page = next(pages, None)
            if page is None:
                return
            yield page
    except CrfocrError as error:
        raise CrfocrError(f"{path}: {error}") from None
    except Image.DecompressionBombError:
        raise CrfocrError(f"{path}: {TOO_LARGE}") from None
    except UnidentifiedImageError:
        raise CrfocrError(f"{path}: not a picture") from None
    except Exception as error:  # decoders raise nearly anything on a damaged file
        cause = getattr(error, "strerror", None) or f"damaged or cut short ({error})"
        raise CrfocrError(f"{path}: {cause}") from None


def _pages(path: Path) -> Iterator[Writing]:
    if path.suffix.lower() == ".npy":
        array = np.load(path, mmap_mode="r")
        yield from map(writing_of_array, array if array.ndim == 4 and len(array) else [array])
        return
    with Image.open(path) as image:  # frames of other formats are animation or thumbnails
        yield from map(
            picture_of_image, ImageSequence.Iterator(image) if image.format == "TIFF" else [image]
        )
