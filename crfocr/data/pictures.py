"""Picture files and arrays in, ink out, whatever the mode, depth, colours or lighting."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

from crfocr import limits
from crfocr.data.glyph_tables import TASKAR_PIXELS, UMASS_FIELDS, glyphs_of_rows
from crfocr.data.sample import Ink
from crfocr.errors import CrfocrError

SUFFIXES = {
    *(".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp"),
    *(".pbm", ".pgm", ".ppm", ".npy"),
}
Grey = NDArray[np.float32]
_FAINTEST, _SURELY_INK = 18, 60  # of 255; between them, a mark must stand out from the grain
_TOO_LARGE = f"larger than the limit of {limits.PICTURE_PIXELS:,} pixels"


def read_pages(path: Path) -> Iterator[Ink]:
    """The ink of each page of a picture, or of each string of an array."""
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
        raise CrfocrError(f"{path}: {_TOO_LARGE}") from None
    except UnidentifiedImageError:
        raise CrfocrError(f"{path}: not a picture") from None
    except Exception as error:  # decoders raise nearly anything on a damaged file
        cause = getattr(error, "strerror", None) or f"damaged or cut short ({error})"
        raise CrfocrError(f"{path}: {cause}") from None


def _pages(path: Path) -> Iterator[Ink]:
    if path.suffix.lower() == ".npy":
        array = np.load(path, mmap_mode="r")
        yield from map(ink_of_array, array if array.ndim == 4 and len(array) else [array])
        return
    with Image.open(path) as image:  # frames of other formats are animation or thumbnails
        yield from map(
            ink_of_image, ImageSequence.Iterator(image) if image.format == "TIFF" else [image]
        )


def ink_of_image(image: Image.Image) -> Ink:
    if image.width * image.height > limits.PICTURE_PIXELS:
        raise CrfocrError(_TOO_LARGE)
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        return _ink(_to_255(np.asarray(image)))
    if not image.has_transparency_data:
        return _ink(np.asarray(image.convert("L"), np.float32))
    grey, alpha = image.convert("RGBA").convert("LA").split()
    for paper in (255, 0):  # white ink on nothing shows only on a dark page
        shown = Image.composite(grey, Image.new("L", image.size, paper), alpha)
        if np.ptp(np.asarray(shown)) > _FAINTEST:
            break
    return _ink(np.asarray(shown, np.float32))


def ink_of_array(array: NDArray[Any]) -> Ink:
    """A picture, (height, width[, channels]); glyphs, (letters, height, width); or table rows."""
    if array.dtype.kind not in "buif" or array.ndim not in (2, 3) or not array.size:
        raise CrfocrError(
            f"an array of {array.dtype} {array.shape}; "
            "give numbers, (height, width) or (letters, height, width)"
        )
    if array.size > limits.PICTURE_PIXELS:
        raise CrfocrError(_TOO_LARGE)
    grey = _to_255(array)
    if grey.ndim == 3 and grey.shape[2] <= 4:  # channels: no glyph is that narrow
        channels = grey.round().astype(np.uint8)
        return ink_of_image(Image.fromarray(channels[..., 0] if grey.shape[2] == 1 else channels))
    if grey.ndim == 2 and grey.shape[1] in (TASKAR_PIXELS, UMASS_FIELDS) and len(grey) < 16:
        return glyphs_of_rows(grey.round().astype(np.uint8))
    if grey.ndim == 2:
        return _ink(grey)
    glyphs: Ink = grey.round().astype(np.uint8)
    corners = glyphs[:, [0, -1]][:, :, [0, -1]]  # paper, more often than any other pixel
    return ~glyphs if corners.mean() + glyphs.mean() > 255 else glyphs


def _to_255(array: NDArray[Any]) -> Grey:
    grey = np.array(array, np.float32)
    if not np.isfinite(grey).all():
        raise CrfocrError("a pixel is not a finite number")
    grey -= min(grey.min(), 0)
    top = float(grey.max())
    return grey * np.float32(255 / (1 if top <= 1 else max(top, 255)))


def _ink(grey: Grey) -> Ink:
    """How far each pixel lies from the paper under it, towards the colour of the ink."""
    if min(grey.shape) < 2:
        raise CrfocrError(f"{grey.shape[1]}x{grey.shape[0]} pixels are too few to hold a letter")
    ink = np.zeros(grey.shape, np.uint8)
    page = _page(grey)
    marks, grain = _less_paper(grey[page])
    # The ink is the longer tail. Middle rows count most: edges may show other paper.
    if np.einsum("ij,ij,ij->i", marks, marks, marks) @ np.hanning(len(marks) + 2)[1:-1] < 0:
        marks = np.negative(marks, out=marks)
    strongest = float(marks.max())
    if strongest > np.clip(6 * grain, _FAINTEST, _SURELY_INK):
        full = marks[marks > strongest * 0.6].mean()
        ink[page] = (marks * (255 / full) + 0.5).clip(0, 255)
    return ink


def _page(grey: Grey) -> tuple[slice, slice]:
    """The picture, less a plain margin of another colour than its paper."""
    if np.ptp(grey[[0, -1]]) < 4:
        differs = np.abs(grey - grey[0, 0]) > 8
        rows, columns = differs.any(1).nonzero()[0], differs.any(0).nonzero()[0]
        if 16 <= len(rows) <= len(columns):
            page = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
            if differs[page].mean() > 0.9:
                return page
    return slice(None), slice(None)


def _less_paper(grey: Grey) -> tuple[Grey, float]:
    """Subtract a smooth surface fitted to the paper. Also gives the spread of the paper's grain."""
    height, width = grey.shape
    y = np.linspace(-1, 1, height, dtype=np.float32)[:, None]
    x = np.linspace(-1, 1, width, dtype=np.float32)
    down, across = max(height // 20, 1), max(width // 40, 1)
    values = grey[::down, ::across]
    terms = np.ones((5, *values.shape))
    terms[1], terms[2] = x[::across], y[::down]
    terms[3:] = terms[1:3] ** 2
    terms, values = terms.reshape(5, -1), values.ravel()
    middle = len(values) // 2
    residuals = values - np.partition(values, middle)[middle]
    for _ in range(3):  # the half of the pixels nearest the surface is paper
        distances = np.abs(residuals)
        paper = terms * (distances <= np.partition(distances, middle)[middle])
        fit = np.linalg.solve(
            paper @ paper.T + np.diag([0, 1e-3, 1e-3, 1e-3, 1e-3]), paper @ values
        )
        residuals = values - fit @ terms
    level, by_x, by_y, by_xx, by_yy = fit.astype(np.float32)
    marks = grey - (level + (by_x + by_xx * x) * x)
    marks -= (by_y + by_yy * y) * y
    return marks, 1.5 * float(np.partition(np.abs(residuals), middle)[middle])
