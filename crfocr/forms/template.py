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
from crfocr.forms.ticks import TICK
from crfocr.forms.window import LINE, Window
from crfocr.image.picture import Box, Greys

_OTHER_FORM = 0.15  # a scan that lacks this share of a blank page's landmarks is another form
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
        # Tick boxes are small, and often empty even on a filled copy, so tell little.
        lines = [name for name, field in layout.fields.items() if field.type is not TICK]
        telling = lines or list(layout.fields)
        height = float(np.median([layout.fields[name].box.height for name in telling]))
        zoom = min(LINE / height, _LARGEST_ZOOM)
        page = pixels.resized(layout.page, zoom)
        boxes = [pixels.mapped_box(box, pixels.scaling(zoom)) for box in boxes]

        def windows(filled: bool) -> dict[str, Window]:
            return {
                name: Window.of(page, box, field.type.cells, boxes, filled)
                for (name, field), box in zip(layout.fields.items(), boxes, strict=True)
            }

        filled = layout.filled
        if filled is None:
            filled = _looks_filled(windows(filled=False), telling)
        return cls(aligner, zoom, windows(filled), filled)

    def align(self, scan: Greys) -> Alignment | None:
        """None if the scan is not of this form."""
        alignment = self.aligner.align(scan)
        if alignment is None or self.filled:  # what a filled copy has, a scan may well lack
            return alignment
        other = len(alignment.missing) > _OTHER_FORM * len(self.aligner.landmarks)
        return None if other else alignment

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


def _looks_filled(windows: Mapping[str, Window], telling: list[str]) -> bool:
    """Marks in a few boxes are prompts. Marks in half of them are someone's answers."""
    marked = [name for name, window in windows.items() if window.has_prompt]
    if 2 * len(set(marked) & set(telling)) >= len(telling):
        log.info("Taking the form's page as a filled copy. If it is blank, set `filled: false`.")
        return True
    if marked:
        log.info(
            f"Taking the marks in {', '.join(marked)} on the form's page as print. "
            "If they are writing, set `filled: true`."
        )
    return False
