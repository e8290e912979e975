"""Sets glyphs in a line: spacing, slant, the unevenness of a hand, and the bend of a surface."""

import math
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from crfocr.data.render.arrays import Layer, as_layer, bounds, drawn, paste
from crfocr.data.render.chance import Chance
from crfocr.data.render.glyphs import EM, SPACE, X_HEIGHT, Glyph, Kind, Writing
from crfocr.data.render.style import Style

ODDS = {
    "wide gap": 0.08,
    "large initial": 0.04,
    "small zeros": 0.2,
    "steep": 0.2,
    "arched": 0.1,
    "perspective": 0.12,
    "pale letters": 0.08,
}
LOWEST_LETTER = 0.38
"""A glyph that is less high than this is a dot, a comma or a dash."""


@dataclass(frozen=True)
class Line:
    """Ink with no margin. Lengths are in its pixels."""

    ink: Layer
    baseline: float
    start: float = 0.0
    """Where the first cell begins."""
    cell_width: float | None = None
    palest: float = 1.0


def set_line(writing: Writing, style: Style, chance: Chance) -> Line:
    shades = _shades(len(writing.glyphs), chance)
    pieces, x = [], 0.0
    for glyph, size, shade in zip(writing.glyphs, _sizes(writing, chance), shades, strict=True):
        if glyph is SPACE:
            x += style.pitch * EM if style.pitch else _gap(style, chance)
            continue
        height = size * chance.factor(0.09 * style.unevenness)
        width = height * style.stretch * chance.factor(0.09 * style.unevenness)
        if style.pitch:
            width = min(width, 0.88 * style.pitch * EM / glyph.ink.shape[1])
            step = style.pitch * EM
            left = x + (step - width * glyph.ink.shape[1]) / 2
            left += chance.normal(0.05 * EM * style.unevenness)
        else:
            # However tight the hand, a dot or a 1 must not vanish into its neighbour.
            tracking = max(style.tracking * EM, -0.2 * width * glyph.advance)
            if style.unevenness and len(glyph.ink) < LOWEST_LETTER * EM:
                clearance = max(0.03 - style.tracking, 0) * EM
                x, tracking = x + clearance, max(tracking, 1)
            step = width * glyph.advance + tracking + chance.normal(style.unevenness)
            left = x + width * glyph.left
        lift = chance.normal(0.045 * EM * style.unevenness)
        slant = style.slant + chance.normal(0.07 * style.unevenness)
        ink, column, row = _placed(glyph, left, lift, width, height, slant)
        pieces.append((ink * (shade * chance.between(1 - 0.25 * style.unevenness, 1)), column, row))
        x += step

    room = 4  # for the bending
    left = min((column for _, column, _ in pieces), default=0) - room
    right = max((column + ink.shape[1] for ink, column, _ in pieces), default=EM) + room
    top = min([-EM, *(row for _, _, row in pieces)]) - room
    bottom = max([0, *(row + len(ink) for ink, _, row in pieces)]) + room
    canvas = np.zeros((bottom - top, right - left), np.float32)
    for ink, column, row in pieces:
        paste(canvas, ink, column - left, row - top)
    bent, baseline = _bent(canvas, -top, style, chance)
    cell_width = style.pitch * EM if style.pitch and style.in_cells else None
    return _trimmed(Line(bent, baseline, -left, cell_width, min(shades, default=1.0)))


def dash(chance: Chance) -> Line:
    """A lone one, as people draw it through an empty field. Only its ends tell it from a rule."""
    length, height = EM * 0.8 * chance.factor(0.7), round(EM * chance.between(X_HEIGHT, 1.3))
    shake = chance.pick((0, 0.02, 0.05)) * min(length, EM)
    path = [(4 + x, height / 2 + chance.normal(shake)) for x in np.linspace(0, length + 4, 4)]
    ink = drawn((height, round(length) + 12), [path], chance.between(0.8, 3.5))
    return Line(ink, baseline=0.85 * height)


def _gap(style: Style, chance: Chance) -> float:
    """A space, always clearly wider than the gaps between letters."""
    gap = chance.between(0.24, 0.5) * style.stretch + 0.25 * style.unevenness
    if chance.of(ODDS["wide gap"]):
        gap += chance.between(0, 1)
    return (gap + 1.5 * max(style.tracking, 0)) * EM


def _sizes(writing: Writing, chance: Chance) -> list[float]:
    sizes = [1.0] * len(writing.glyphs)
    if not writing.by_letter:
        return sizes
    text = writing.text
    if text.isupper() and text[:2].isalpha() and chance.of(ODDS["large initial"]):
        sizes[0] = chance.between(1.15, 1.35)
    if writing.kind is Kind.PEN_DIGITS and chance.of(ODDS["small zeros"]):
        small = chance.between(0.6, 0.85)
        sizes[1:] = [small if letter == "0" else 1.0 for letter in text[1:]]
    return sizes


def _shades(count: int, chance: Chance) -> list[float]:
    """How dark each glyph is: a run at either end may be in another ink."""
    if count < 2 or not chance.of_clutter(ODDS["pale letters"]):
        return [1.0] * count
    pale, change = chance.between(0.25, 0.75), chance.integer(1, count - 1)
    before, after = (pale, 1.0) if chance.of(0.5) else (1.0, pale)
    return [before] * change + [after] * (count - change)


def _placed(
    glyph: Glyph, left: float, lift: float, width: float, height: float, slant: float
) -> tuple[Layer, int, int]:
    """The glyph scaled and slanted about the baseline, and its whole column and row."""
    rows, columns = glyph.ink.shape
    top = glyph.top * height
    upper, lower = left - slant * top, left - slant * (top + rows * height)
    column, row = math.floor(min(upper, lower)) - 1, math.floor(top - lift) - 1
    size = int(abs(upper - lower) + columns * width) + 4, int(rows * height) + 4
    matrix = np.array([[width, -slant * height, upper - column], [0, height, top - lift - row]])
    return cast(Layer, cv2.warpAffine(as_layer(glyph.ink), matrix, size)), column, row


def _bent(ink: Layer, baseline: float, style: Style, chance: Chance) -> tuple[Layer, float]:
    """The ink tilted, arched, seen at an angle and wobbled, with its new baseline."""
    height, width = ink.shape
    along = np.linspace(-0.5, 0.5, width, dtype=np.float32)
    rise, zoom = chance.normal(0.015 * min(width, 4 * EM)) * along, np.ones_like(along)
    if not style.in_cells:
        if chance.of_clutter(ODDS["steep"]):
            rise += chance.normal(0.11 * min(width, 4 * EM)) * along
        if chance.of_clutter(ODDS["arched"]):
            rise += chance.normal(0.35 * min(width, 4 * EM)) * (along**2 - 0.1)
        if chance.of_clutter(ODDS["perspective"]):
            zoom += chance.between(-0.35, 0.35) * along
    extra = int(abs(rise).max() + (zoom.max() - 1) * height)
    rows = np.arange(-extra, height + extra, dtype=np.float32)[:, None] - baseline
    y = (rows + rise) / zoom
    if style.x_scale < 1:
        lost = X_HEIGHT * EM * (1 - style.x_scale)
        y -= lost * (-y / (X_HEIGHT * EM * style.x_scale)).clip(0, 1)
    x = np.arange(width, dtype=np.float32) + np.zeros_like(y)
    if style.unevenness:
        wobble = chance.between(0.2, 1.4) + 0.6 * style.unevenness
        x += wobble * chance.field(y.shape, 14)
        y += wobble * chance.field(y.shape, 16)
    return cast(Layer, cv2.remap(ink, x, y + baseline, cv2.INTER_LINEAR)), baseline + extra


def _trimmed(line: Line) -> Line:
    left, top, width, height = bounds(line.ink)
    spare = max(round(X_HEIGHT * EM) - height, 0) // 2
    top, bottom = max(top - spare, 0), top + height + spare
    ink = line.ink[top:bottom, left : left + width]
    return Line(ink, line.baseline - top, line.start - left, line.cell_width, line.palest)
