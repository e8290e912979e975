"""Draws a form's boxes on its page, or on a scan of it."""

import io
from collections.abc import Mapping
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from crfocr.errors import CrfocrError
from crfocr.forms import pixels
from crfocr.forms.layout import FormField, Layout, one_page
from crfocr.forms.pixels import Homography
from crfocr.forms.template import NOT_THIS_FORM, Template
from crfocr.image.picture import Box, Greys

_COLOUR = 0, 90, 220
_SIDE = 1800  # pixels of the longer side: names are legible, and the picture fits a screen
_FONT_SIZE = 20


def on_page(layout: Layout) -> bytes:
    """A PNG file."""
    return _drawn(layout.page, layout.fields, pixels.scaling(1))


def on_scan(layout: Layout, scan: Path) -> bytes:
    """A PNG file of the scan's first page, or of page N of `file#N`."""
    greys = one_page(scan)
    alignment = Template.of(layout).align(greys)
    if alignment is None:
        raise CrfocrError(f"{scan}: {NOT_THIS_FORM}")
    return _drawn(greys, layout.fields, alignment.to_scan)


def _drawn(greys: Greys, fields: Mapping[str, FormField], to_greys: Homography) -> bytes:
    zoom = _SIDE / max(greys.shape)
    picture = Image.fromarray(pixels.resized(greys, zoom)).convert("RGB")
    draw, font = ImageDraw.Draw(picture, "RGBA"), ImageFont.load_default(_FONT_SIZE)

    def outline(box: Box) -> list[tuple[float, float]]:
        points = pixels.mapped(pixels.corners(box), pixels.scaling(zoom) @ to_greys)
        return [(x, y) for x, y in points.tolist()]

    for name, field in fields.items():
        for cell in pixels.cell_boxes(field.box, field.type.cells or 1):
            draw.polygon(outline(cell), (*_COLOUR, 24), _COLOUR, 2)
        left, top = (min(axis) for axis in zip(*outline(field.box), strict=True))
        at = left + 3, max(top - 4, _FONT_SIZE)
        draw.rectangle(draw.textbbox(at, name, font, "lb", stroke_width=3), _COLOUR)
        draw.text(at, name, "white", font, "lb")
    picture.save(content := io.BytesIO(), "png")
    return content.getvalue()
