"""Images and arrays of any mode, depth or colours, as one channel of greys."""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile

from crfocr import limits
from crfocr.errors import CrfocrError
from crfocr.image.glyph_rows import TASKAR_PIXELS, UMASS_FIELDS, glyphs_of_rows
from crfocr.image.picture import Glyphs, Greys, Picture, Writing

TOO_LARGE = f"larger than the limit of {limits.PICTURE_PIXELS:,} pixels"
_VISIBLE = 18  # of 255: the least contrast of a mark on a transparent picture
_SAMPLED_ROWS = 24  # enough to find the direction of most contrast
_UPRIGHT = {  # by EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_LETTER_ASPECT = 1.4  # width over height of a picture of one wide letter
_LETTER_HEIGHT = 512  # pixels; a page is taller, even at 72 dpi
_USUAL_GLYPH_SIDE = 28  # MNIST's, the largest of the classic sets
_CHANNELS_ALIKE = 0.95  # correlation; the glyphs of different letters stay far below it


def picture_of_image(image: Image.Image) -> Picture:
    if image.width * image.height > limits.PICTURE_PIXELS:
        raise CrfocrError(TOO_LARGE)
    image = _upright(image)
    if image.mode.startswith(("I", "F")):
        return _picture(_as_bytes(np.asarray(image)))
    if not image.has_transparency_data:
        return _picture(_greys(image))
    image = image.convert("RGBA")
    for paper in ("white", "black"):  # white ink on nothing shows only on a dark page
        greys = _greys(Image.alpha_composite(Image.new("RGBA", image.size, paper), image))
        if np.ptp(greys) > _VISIBLE:
            break
    return _picture(greys)


def writing_of_array(array: NDArray[Any]) -> Writing:
    """A picture, channels first or last; glyphs, (letters, height, width); or table rows."""
    if array.dtype.kind not in "buif" or array.ndim not in (2, 3) or not array.size:
        raise CrfocrError(
            f"an array of {array.dtype} {array.shape}; "
            "give numbers, (height, width) or (letters, height, width)"
        )
    channels = min(array.shape) if array.ndim == 3 and min(array.shape) <= 4 else 1
    if array.size > channels * limits.PICTURE_PIXELS:
        raise CrfocrError(TOO_LARGE)
    pixels = _as_bytes(array)
    if pixels.ndim == 3 and pixels.shape[2] > 4 and _has_channels_first(pixels):
        pixels = np.moveaxis(pixels, 0, 2)
    if pixels.ndim == 3 and pixels.shape[2] <= 4:  # channels: no glyph is that narrow
        return picture_of_image(Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels))
    if pixels.ndim == 2 and pixels.shape[1] in (TASKAR_PIXELS, UMASS_FIELDS) and len(pixels) < 16:
        return glyphs_of_rows(pixels)
    if pixels.ndim == 2:
        return _picture(pixels)
    corners = pixels[:, [0, -1]][:, :, [0, -1]]  # paper, more often than any other pixel
    return Glyphs(~pixels if corners.mean() + pixels.mean() > 255 else pixels)


def may_be_one_letter(height: int, width: int) -> bool:
    return width <= _LETTER_ASPECT * height and height <= _LETTER_HEIGHT


def _has_channels_first(pixels: Greys) -> bool:
    """Whether (3, height, width) is a picture as torch keeps it, and not three glyphs."""
    planes, height, width = pixels.shape
    if planes not in (1, 3, 4):
        return False
    if not may_be_one_letter(height, width):
        return True
    if planes == 1 or height <= _USUAL_GLYPH_SIDE:
        return False
    with np.errstate(invalid="ignore", divide="ignore"):  # a plane may be of one grey
        correlations = np.corrcoef(pixels[:3].reshape(3, -1))
    return bool((np.abs(correlations) > _CHANNELS_ALIKE).all())


def _upright(image: Image.Image) -> Image.Image:
    """Unlike Pillow's own, this does not write the other tags anew, which a mistyped one fails."""
    _load(image)  # turns a TIFF, and drops its tag
    try:
        turn = _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except SyntaxError, ValueError, struct.error:  # broken EXIF: viewers ignore it too
        return image
    return image if turn is None else image.transpose(turn)


def _load(image: Image.Image) -> None:
    """Pillow maps an uncompressed file whose name it knows, and so garbles a turned TIFF."""
    if not isinstance(image, ImageFile.ImageFile):
        return
    name, image.filename = image.filename, ""
    try:
        image.load()
    finally:
        image.filename = name


def _greys(image: Image.Image) -> Greys:
    """Colours along the direction in which neighbours differ most: red on green stays visible."""
    if image.mode in ("L", "1") or image.width < 3:
        return np.asarray(image.convert("L"))
    if image.mode != "RGB":
        image = image.convert("RGB")
    rows = min(image.height, _SAMPLED_ROWS)
    sampled = image.resize((min(image.width, 16 * _SAMPLED_ROWS), rows), Image.Resampling.NEAREST)
    colours = np.asarray(sampled, np.float32)
    steps = (colours[:, 2:] - colours[:, :-2]).reshape(-1, 3)
    # The constant decides for brightness where the sampled rows show nothing.
    direction = np.linalg.eigh(steps.T @ steps + 1)[1][:, -1]
    direction /= np.copysign(np.abs(direction).sum(), direction.sum())
    offset = -255 * direction.clip(max=0).sum()
    return np.asarray(image.convert("L", (*direction.tolist(), float(offset))))


def _as_bytes(array: NDArray[Any]) -> Greys:
    if array.dtype == np.uint8 and array.max() > 1:
        return np.array(array)
    values = np.array(array, np.float32)
    if not np.isfinite(values).all():
        raise CrfocrError("a pixel is not a finite number")
    lowest = min(values.min(), 0)
    values -= lowest
    white = max(float(values.max()), 1)
    # Counts from 0 keep their scale. Fractions that overshoot 1, or are standardised, have none.
    if 1 < white < 255 and lowest == 0 and (values == values.round()).all():
        white = 255
    values *= 255 / white
    return values.round().astype(np.uint8)


def _picture(greys: Greys) -> Picture:
    if min(greys.shape) < 2:
        raise CrfocrError(f"{greys.shape[1]}x{greys.shape[0]} pixels are too few to hold a letter")
    return Picture(greys)
