"""Real handwriting from .npz files: pen strokes or scans, of single letters or whole words.

Every file has `text`, the label of each sample. Scans add `ink`, the samples side by side as uint8
with 0 for paper, and `widths`. Pen strokes add `strokes`, the number in each sample; `lengths`,
the number of points in each stroke; and `steps`, uint8 (x or y, low or high byte, point), the
int16 moves from each point to the next through the whole file. Points are in 1/64 em, y down from
the baseline.
"""

import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crfocr.data.render.arrays import as_greys, as_layer, resized
from crfocr.data.render.glyphs import CAP_HEIGHT, EM, Glyph
from crfocr.data.render.pen import Stroke
from crfocr.errors import CrfocrError

PEN_KEYS = {"text", "strokes", "lengths", "steps"}
SCAN_KEYS = {"text", "ink", "widths"}
PEN_UNITS = 64
LOOSE_MARK = re.compile(r" [^\w\s]|[^\w\s,.] ")
"""Transcripts put spaces round punctuation that the writer did not leave."""
WORD_HEIGHT, WORD_TOP = 1.05, -0.78
"""A scanned word is taken to have both ascenders and descenders."""


class Samples:
    """The labels of a file, and the indices of its usable samples."""

    def __init__(self, labels: NDArray[Any], allowed: str | None) -> None:
        if labels.ndim != 1 or labels.dtype.kind != "U":
            raise ValueError("`text` is not a list of strings")
        self.labels = labels
        self.words: list[int] = []
        letters = defaultdict(list)
        known = None if allowed is None else set(allowed)
        for index, label in enumerate(labels.tolist()):
            if not label.strip() or (known is not None and not known.issuperset(label)):
                continue
            if len(label) == 1:
                letters[label].append(index)
            else:
                self.words.append(index)
        self.letters = dict(letters)

    def label(self, index: int) -> str:
        return " ".join(self.labels[index].split())


class PenSamples(Samples):
    def __init__(self, arrays: Mapping[str, Any], allowed: str | None) -> None:
        super().__init__(arrays["text"], allowed)
        self.words = [index for index in self.words if not LOOSE_MARK.search(self.labels[index])]
        low, high = arrays["steps"].astype(np.uint16).transpose(1, 2, 0)
        self._points = (low | high << 8).view(np.int16).cumsum(0, dtype=np.int16)
        if self._points.shape[1] != 2:
            raise ValueError("`steps` must hold x and y")
        self._first_point = _starts("lengths", arrays["lengths"], len(self._points))
        self._first_stroke = _starts("strokes", arrays["strokes"], len(arrays["lengths"]))
        if len(arrays["strokes"]) != len(self.labels):
            raise ValueError("`strokes` and `text` differ in length")

    def strokes(self, index: int) -> list[Stroke]:
        """In ems, starting at x = 0."""
        starts = self._first_point[self._first_stroke[index] : self._first_stroke[index + 1] + 1]
        points = self._points[starts[0] : starts[-1]] / PEN_UNITS
        points[:, 0] -= points[:, 0].min()
        return np.split(points, starts[1:-1] - starts[0])


class ScanSamples(Samples):
    def __init__(self, arrays: Mapping[str, Any], allowed: str | None) -> None:
        super().__init__(arrays["text"], allowed)
        self._ink = arrays["ink"]
        if self._ink.ndim != 2 or self._ink.dtype != np.uint8 or not self._ink.size:
            raise ValueError("`ink` is not a picture of uint8")
        self._first_column = _starts("widths", arrays["widths"], self._ink.shape[1])
        if len(arrays["widths"]) != len(self.labels):
            raise ValueError("`widths` and `text` differ in length")

    def glyph(self, index: int) -> Glyph:
        ink = as_layer(self._ink[:, self._first_column[index] : self._first_column[index + 1]])
        is_letter = len(self.labels[index]) == 1
        height, top = (CAP_HEIGHT, -CAP_HEIGHT) if is_letter else (WORD_HEIGHT, WORD_TOP)
        ink = resized(ink, ink.shape[1] * height * EM / len(ink), height * EM)
        return Glyph(as_greys(ink), 1, top * EM, ink.shape[1] + 2)


def read_samples(path: Path, allowed: str | None) -> PenSamples | ScanSamples:
    """Samples with letters outside `allowed` are dropped."""
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as archive:
            if PEN_KEYS.issubset(archive):
                return PenSamples({key: archive[key] for key in PEN_KEYS}, allowed)
            if SCAN_KEYS.issubset(archive):
                return ScanSamples({key: archive[key] for key in SCAN_KEYS}, allowed)
        raise ValueError(f"needs the arrays {sorted(SCAN_KEYS)} or {sorted(PEN_KEYS)}")
    except OSError as error:
        raise CrfocrError(f"{path}: {error.strerror or error}") from None
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise CrfocrError(f"{path}: not an .npz file of handwriting: {error}") from None


def _starts(name: str, counts: NDArray[Any], total: int) -> NDArray[np.int64]:
    """Where each run of `counts` items starts, and where the last one ends."""
    if counts.ndim != 1 or counts.dtype.kind not in "iu" or (counts < 1).any():
        raise ValueError(f"`{name}` is not a list of positive integers")
    if counts.sum() != total:
        raise ValueError(f"`{name}` must add up to {total}")
    return np.concatenate([[0], counts.cumsum(dtype=np.int64)])
