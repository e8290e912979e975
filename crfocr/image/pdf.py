"""The pages of a PDF as images."""

import threading
from pathlib import Path

import pypdfium2 as pdfium
from PIL import Image

from crfocr import limits
from crfocr.errors import CrfocrError
from crfocr.image.greys import TOO_LARGE

DPI = 200
# PDFium rounds sizes up, so a hair less keeps a page of 1,700 pixels from being stretched to 1,701.
_PIXELS_A_POINT = DPI / 72 * (1 - 1e-6)
_PAGES_AN_OPENING = 16  # PDFium keeps every scan that it has met until the document is closed
_ENCRYPTED = (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY)
_LOCK = threading.Lock()  # PDFium is not thread-safe, even across documents


class Pdf:
    def __init__(self, file: Path | bytes) -> None:
        self._file = file
        self._rendered = 0
        with _LOCK:
            self._document = _open(file)
            self.pages = len(self._document)
        if self.pages > limits.PDF_PAGES:
            self.close()
            raise CrfocrError(f"has more than the limit of {limits.PDF_PAGES:,} pages; split it")

    def render(self, index: int) -> Image.Image:
        with _LOCK:
            self._rendered += 1
            if self._rendered % _PAGES_AN_OPENING == 0:
                spent, self._document = self._document, _open(self._file)
                spent.close()
            page = self._document[index]
            try:
                return _render(page)
            finally:
                page.close()

    def close(self) -> None:
        with _LOCK:
            self._document.close()


def _open(file: Path | bytes) -> pdfium.PdfDocument:
    try:
        document = pdfium.PdfDocument(file)
    except pdfium.PdfiumError as error:
        if error.err_code in _ENCRYPTED:
            raise CrfocrError("the PDF is encrypted; save a copy without a password") from None
        raise CrfocrError("the PDF is damaged, cut short or has no pages") from None
    document.init_forms()  # or what was typed into its fields is not drawn
    return document


def _render(page: pdfium.PdfPage) -> Image.Image:
    width, height = page.get_size()
    if width * height * _PIXELS_A_POINT**2 > limits.PICTURE_PIXELS:
        raise CrfocrError(f"at {DPI} dpi, {TOO_LARGE}")
    bitmap = page.render(_PIXELS_A_POINT)
    image: Image.Image = bitmap.to_pil()  # a copy, as Pillow cannot share BGR pixels
    bitmap.close()
    if image.getpixel((0, 0)) == (255, 255, 255) and image.getcolors(1):
        # PDFium leaves out a scan that it cannot decode, and that must not pass for a blank page.
        for scan in page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]):
            scan.get_bitmap()
    return image
