"""The form's page, made ready to cut the fields out of scans of it."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np

from crfocr.forms import pixels
from crfocr.forms.alignment import Aligner, Alignment
from crfocr.forms.crop import Crop
from crfocr.forms.layout import Layout, blamed
from crfocr.forms.window import LINE, Window
from crfocr.image.picture import Box, Greys

# The share of the page's landmarks that a scan must have. Those of a filled copy include whatever
# is written outside the boxes.
_ENOUGH_OF_BLANK, _ENOUGH_OF_FILLED = 0.7, 0.5
_MOST_MISSING = 2  # landmarks of a blank page: a punched hole takes as many, another label more
_LARGEST_ZOOM = 4  # for a page with tiny boxes
NOT_THIS_FORM = "not this form, or too little of it can be seen"
log = logging.getLogger("crfocr")


class Cut(NamedTuple):
    crops: Mapping[str, Crop]
    problem: str | None
    """Why this may be another version of the form."""


@dataclass(frozen=True, eq=False)
class Template:
    aligner: Aligner
    zoom: float
    """From the page to its windows."""
    windows: Mapping[str, Window]
    filled: bool

    @classmethod
    def of(cls, layout: Layout) -> Self:
        boxes = [field.box for field in layout.fields.values()]
        with blamed(str(layout.path), "page"):
            aligner = Aligner.of(layout.page, boxes)
        heights = [box.height for box in boxes if box.width > 1.5 * box.height]  # not the ticks
        zoom = min(LINE / float(np.median(heights or [x.height for x in boxes])), _LARGEST_ZOOM)
        page = pixels.resized(layout.page, zoom)
        boxes = [pixels.mapped_box(box, pixels.scaling(zoom)) for box in boxes]

        def windows(filled: bool) -> dict[str, Window]:
            return {
                name: Window.of(page, box, field.type.cells, boxes, filled)
                for (name, field), box in zip(layout.fields.items(), boxes, strict=True)
            }

        filled = _looks_filled(windows(False)) if layout.filled is None else layout.filled
        return cls(aligner, zoom, windows(filled), filled)

    def align(self, scan: Greys) -> Alignment | None:
        """None if the scan is not of this form."""
        return self.aligner.align(scan, _ENOUGH_OF_FILLED if self.filled else _ENOUGH_OF_BLANK)

    def cut(self, scan: Greys) -> Cut | None:
        alignment = self.align(scan)
        if alignment is None:
            return None
        to_scan = alignment.to_scan @ pixels.scaling(1 / self.zoom)
        # Warping samples pixels, so would lose thin strokes of a much finer scan.
        halvings = max(int(np.log2(self._magnification(to_scan))), 0)
        shrink = pixels.scaling(0.5**halvings)
        small = pixels.resized(scan, 0.5**halvings) if halvings else scan
        crops = {}
        for name, window in self.windows.items():
            crop = window.crop(small, shrink @ to_scan)
            crops[name] = crop._replace(to_scan=np.linalg.inv(shrink) @ crop.to_scan)
        return Cut(crops, self._difference(alignment))

    def _magnification(self, to_scan: pixels.Homography) -> float:
        """At the first field."""
        to_page = next(iter(self.windows.values())).to_page
        pixel = pixels.mapped(pixels.corners(Box(0, 0, 1, 1)), to_scan @ to_page)
        return float(np.sqrt(cv2.contourArea(pixel.astype(np.float32)))) or 1.0

    def _difference(self, alignment: Alignment) -> str | None:
        if self.filled or len(alignment.missing) <= _MOST_MISSING:
            return None
        x, y = alignment.missing[0].round().astype(int).tolist()
        return f"the print differs from the form's page, as near {x}, {y}"


def _looks_filled(windows: Mapping[str, Window]) -> bool:
    """Marks in a few boxes are prompts. Marks in half of them are someone's answers."""
    marked = [name for name, window in windows.items() if window.has_prompt]
    if 2 * len(marked) >= len(windows):
        log.info("Taking the form's page as a filled copy. If it is blank, set `filled: false`.")
        return True
    if marked:
        log.info(
            f"Taking the marks in {', '.join(marked)} on the form's page as print. "
            "If they are writing, set `filled: true`."
        )
    return False
