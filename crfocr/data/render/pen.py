"""Pen strokes: varying them, joining them into cursive, and drawing them with a nib."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from crfocr.data.render.arrays import as_greys, drawn
from crfocr.data.render.chance import Chance
from crfocr.data.render.glyphs import EM, X_HEIGHT, Glyph

Stroke = NDArray[np.float64]
"""(points, 2): x and y in ems, y down from the baseline."""

ODDS = {"pen lift": 0.12}
NARROWEST_LETTER = 0.4
DOT = [(0.0, -0.03), (0.03, -0.01), (0.01, -0.04)]
COMMA = [(0.08, -0.06), (0.07, 0.04), (0.0, 0.16)]
PUNCTUATION = {
    ".": [DOT],
    ",": [COMMA],
    ":": [DOT, [(0.02, -0.38), (0.05, -0.36)]],
    ";": [COMMA, [(0.08, -0.38), (0.1, -0.36)]],
    "-": [[(0.0, -0.28), (0.15, -0.29), (0.32, -0.3)]],
    "=": [[(0.0, -0.38), (0.35, -0.4)], [(0.0, -0.18), (0.35, -0.2)]],
    "+": [[(0.0, -0.3), (0.4, -0.3)], [(0.2, -0.52), (0.2, -0.1)]],
    "/": [[(0.38, -0.85), (0.0, 0.15)]],
    "'": [[(0.05, -0.78), (0.0, -0.56)]],
    "(": [[(0.2, -0.8), (0.05, -0.58), (0.0, -0.3), (0.05, -0.05), (0.2, 0.12)]],
    ")": [[(0.0, -0.8), (0.15, -0.58), (0.2, -0.3), (0.15, -0.05), (0.0, 0.12)]],
}
ACCENTS = {
    "\u0300": [[(-0.08, -0.27), (0.06, -0.12)]],
    "\u0301": [[(0.1, -0.27), (-0.04, -0.12)]],
    "\u0302": [[(-0.12, -0.12), (0.0, -0.27), (0.12, -0.12)]],
    "\u0303": [[(-0.17, -0.14), (-0.07, -0.22), (0.06, -0.14), (0.17, -0.22)]],
    "\u0308": [[(-0.08, -0.2), (-0.09, -0.15)], [(0.11, -0.2), (0.1, -0.15)]],
}
"""Measured from the middle of the letter's top. Collections of pen strokes seldom have these."""


@dataclass(frozen=True)
class Nib:
    """Widths in pixels. A quill spreads on the way down and leaves a hairline on the way up."""

    width: float
    downstroke: float | None = None

    @staticmethod
    def random(chance: Chance, quill: bool) -> Nib:
        if quill:
            return Nib(chance.between(1.3, 1.9), chance.between(2.3, 3.4))
        return Nib(chance.between(1.1, 2.4) if chance.of(0.8) else chance.between(2.4, 3.5))

    def draw(self, strokes: Sequence[Stroke]) -> Glyph:
        border = 3
        points = np.concatenate(strokes) * EM
        corner = points.min(0) - border
        width, height = np.ceil(points.max(0) + border - corner).astype(int)
        # The last point is repeated so that a stroke of one point leaves a dot.
        paths = [np.concatenate([stroke, stroke[-1:]]) * EM - corner for stroke in strokes]
        ink = drawn((height, width), paths, self.width)
        if self.downstroke:
            pieces = np.concatenate([np.stack([path[:-1], path[1:]], 1) for path in paths])
            across, down = (pieces[:, 1] - pieces[:, 0]).T
            pressed = drawn(ink.shape, list(pieces[down >= 0.6 * abs(across)]), self.downstroke)
            ink = np.maximum(ink, pressed)
        return Glyph(as_greys(ink), -1, corner[1], width - 2)


def punctuation(mark: str, chance: Chance) -> list[Stroke]:
    scale = chance.factor(0.25), chance.factor(0.08)
    lift = np.array([0, chance.normal(0.1) if mark in "-=" else 0])
    return [_shaken(stroke, chance) * scale + lift for stroke in PUNCTUATION[mark]]


def split_accent(letter: str) -> tuple[str, str]:
    """The plain letter and an accent that can be drawn over it, or else the letter and ''."""
    parts = unicodedata.normalize("NFD", letter)
    base, accent = parts[0], parts[1:]
    return (base, accent) if accent in ACCENTS and base != "i" else (letter, "")  # i has its dot


def accented(strokes: list[Stroke], accent: str, chance: Chance) -> list[Stroke]:
    points = np.concatenate(strokes)
    top = points[:, 0].max() / 2 + chance.normal(0.04), points[:, 1].min()
    return strokes + [_shaken(stroke, chance) + top for stroke in ACCENTS[accent]]


def joined(letters: Sequence[list[Stroke]], text: str, chance: Chance) -> list[Stroke]:
    """Separate letters as one word, the pen staying down between small letters and zeros."""
    gap = chance.between(0.03, 0.12) if text.isdigit() else chance.between(0.11, 0.26)
    placed, x = [], 0.0
    for strokes in letters:
        placed.append([stroke + np.array([x, 0]) for stroke in strokes])
        x = max(stroke[:, 0].max() for stroke in placed[-1]) + gap * chance.factor(0.2)
    links = []
    for (before, after), (first, second) in zip(pairwise(placed), pairwise(text), strict=True):
        zeros = first + second == "00"
        cursive = first.isalpha() and second.islower()
        if (zeros or cursive) and not chance.of(ODDS["pen lift"]):
            links.append(_link(max(before, key=len), max(after, key=len), zeros))
    return [stroke for strokes in placed for stroke in strokes] + links


def uncramped(strokes: list[Stroke], letters: int) -> list[Stroke]:
    """A word widened, if need be, so that a nib does not blot its letters together."""
    width = max(stroke[:, 0].max() for stroke in strokes)
    stretch = np.clip(NARROWEST_LETTER * letters / max(width, 0.1), 1, 1.6)
    return [stroke * np.array([stretch, 1]) for stroke in strokes]


def _link(before: Stroke, after: Stroke, high: bool) -> Stroke:
    """A sagging curve from the right side of one letter to the left side of the next."""
    level = -0.6 if high else -0.6 * X_HEIGHT
    start = before[(before[:, 0] - 0.7 * abs(before[:, 1] - (level if high else 0))).argmax()]
    end = after[(after[:, 0] + 0.7 * abs(after[:, 1] - level)).argmin()]
    control = np.array([(start[0] + end[0]) / 2, max(start[1], end[1]) + 0.05])
    t = np.linspace(0, 1, 6)[:, None]
    curve: Stroke = (1 - t) ** 2 * start + 2 * t * (1 - t) * control + t**2 * end
    return curve


def _shaken(points: Sequence[tuple[float, float]], chance: Chance) -> Stroke:
    return chance.random.normal(np.array(points), 0.012, (len(points), 2))
