"""Opens picture files, PDFs and arrays, a page at a time."""

import io
import itertools
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from crfocr.errors import CrfocrError
from crfocr.image.greys import TOO_LARGE, picture_of_image, writing_of_array
from crfocr.image.picture import Writing

# Written out, because asking Pillow for them imports every one of its plugins.
SUFFIXES = {
    *(".png", ".apng", ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".tif", ".tiff", ".gif"),
    *(".webp", ".avif", ".avifs", ".heic", ".heif", ".hif", ".bmp", ".dib", ".qoi", ".psd"),
    *(".jp2", ".j2k", ".j2c", ".jpc", ".jpf", ".jpx", ".pbm", ".pgm", ".ppm", ".pnm", ".pfm"),
    *(".pcx", ".dcx", ".tga", ".icb", ".vda", ".vst", ".sgi", ".rgb", ".rgba", ".bw", ".ras"),
    *(".ico", ".icns", ".cur", ".xbm", ".xpm", ".dds", ".blp", ".ftc", ".ftu", ".gbr", ".im"),
    *(".fit", ".fits", ".fli", ".flc", ".iim", ".msp", ".pcd", ".pxr", ".pdf", ".npy"),
}
_HEAD_BYTES = 1024  # a PDF's signature may stand anywhere in these
_BROKEN_CHAIN = 100  # bad pages in a row: the link to the first is lost, and so to all after it
_THUMBNAIL_OR_MASK = 0b101  # bits of a TIFF's NewSubfileType
_Decoder = Callable[[], Writing]


class Page(NamedTuple):
    source: str
    """The file's name, then `#` and a number from 1 if it has several pages."""
    pages: int
    """How many the file has."""
    writing: Writing | None = None
    error: str | None = None
    """Why there is no writing, as a whole message."""


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def is_binary(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    return b"\0" in head or head.startswith(b"%PDF-")


def read_pages(
    file: Path | bytes, name: str | None = None, numbers: Iterable[int] | None = None
) -> Iterator[Page]:
    """Each page of a picture or PDF, or each string of an array, told apart by their content.

    A bad page has an error and costs only itself. A file that does not open is one such page.
    `numbers`, from 1, picks pages.
    """
    name = name or (str(file) if isinstance(file, Path) else "<bytes>")
    with ExitStack() as opened:
        try:
            with warnings.catch_warnings(action="ignore"):  # Pillow's remarks on odd metadata
                decoders = _open(file, opened)
        except Exception as error:  # decoders raise nearly anything on a damaged file
            yield Page(name, 1, error=f"{name}: {_cause(error)}")
            return
        pages = len(decoders)
        for number in range(1, pages + 1) if numbers is None else numbers:
            source = name if number == pages == 1 else f"{name}#{number}"
            if 1 <= number <= pages:
                yield decode_page(decoders[number - 1], source, pages)
            else:
                yield Page(source, pages, error=f"{source}: no such page; the file has {pages}")


def decode_page(decoder: _Decoder, source: str, pages: int = 1) -> Page:
    try:
        with warnings.catch_warnings(action="ignore"):
            return Page(source, pages, decoder())
    except Exception as error:
        return Page(source, pages, error=f"{source}: {_cause(error)}")


def _cause(error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError):  # the reading-only install has no HEIC
        return f"this format needs `pip install {error.name}`"
    if isinstance(error, CrfocrError):
        return str(error)
    if isinstance(error, Image.DecompressionBombError):
        return TOO_LARGE
    if isinstance(error, UnidentifiedImageError):
        return "not a picture"
    return getattr(error, "strerror", None) or f"damaged or cut short ({str(error).strip()})"


def _open(file: Path | bytes, opened: ExitStack) -> list[_Decoder]:
    """A decoder for each page. They work until `opened` is closed."""
    stream: BinaryIO = file.open("rb") if isinstance(file, Path) else io.BytesIO(file)
    opened.enter_context(stream)
    head = stream.read(_HEAD_BYTES)
    stream.seek(0)
    if head.startswith(np.lib.format.MAGIC_PREFIX):
        array = np.load(file, mmap_mode="r") if isinstance(file, Path) else np.load(stream)
        strings = array if array.ndim == 4 and len(array) else [array]
        return [partial(writing_of_array, string) for string in strings]
    if head[4:8] == b"ftyp" and not head.startswith(b"avi", 8):
        from pillow_heif import register_heif_opener

        register_heif_opener()
    if not head.startswith(b"%PDF-"):
        try:
            return _image_pages(opened.enter_context(Image.open(stream)))
        except UnidentifiedImageError:
            if b"%PDF-" not in head:
                raise
    return _pdf_pages(file, opened)


def _pdf_pages(file: Path | bytes, opened: ExitStack) -> list[_Decoder]:
    from crfocr.image.pdf import Pdf

    pdf = opened.enter_context(closing(Pdf(file)))

    def decode(index: int) -> Writing:
        return picture_of_image(pdf.render(index))

    return [partial(decode, index) for index in range(pdf.pages)]


def _image_pages(image: Image.Image) -> list[_Decoder]:
    if image.format == "EPS":  # Pillow would hand it to Ghostscript to run
        raise CrfocrError("PostScript is not read; convert it to PDF")
    if image.format not in ("TIFF", "DCX"):  # frames of other formats are animation or previews
        return [partial(picture_of_image, image)]

    def decode(frame: int) -> Writing:
        image.seek(frame)
        return picture_of_image(image)

    def fail(error: Exception) -> Writing:
        raise error

    decoders: list[_Decoder] = []
    failures = 0
    for frame in itertools.count():
        try:
            image.seek(frame)
        except EOFError:
            break
        except Exception as error:
            decoders.append(partial(fail, error))
            failures += 1
            if failures == _BROKEN_CHAIN:
                return decoders[: 1 - failures]
        else:
            failures = 0
            if not _is_preview(image):
                decoders.append(partial(decode, frame))
    return decoders or [partial(decode, 0)]


def _is_preview(image: Image.Image) -> bool:
    kind = getattr(image, "tag_v2", {}).get(ExifTags.Base.NewSubfileType)
    return isinstance(kind, int) and bool(kind & _THUMBNAIL_OR_MASK)
