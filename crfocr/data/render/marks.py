"""Marks that are not the writing. Each function draws one kind on a layer, in place."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import cv2
import numpy as np

from crfocr.data.render.arrays import Layer, drawn, paste, resized
from crfocr.data.render.chance import Chance
from crfocr.data.render.glyphs import EM

SIDES = ("left", "top", "right", "bottom")
CELL_STYLES = {"grid": 45, "apart": 25, "comb": 30}
MOST_SCRAP = 0.35
"""Ems of a neighbouring line that may show. More would make a picture of two lines."""


@dataclass(frozen=True)
class Box:
    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    def moved(self, x: float, y: float) -> Box:
        return Box(self.left + x, self.top + y, self.right + x, self.bottom + y)

    def scaled(self, x: float, y: float) -> Box:
        return Box(self.left * x, self.top * y, self.right * x, self.bottom * y)

    def union(self, other: Box) -> Box:
        left, top = min(self.left, other.left), min(self.top, other.top)
        return Box(left, top, max(self.right, other.right), max(self.bottom, other.bottom))

    def outline(self) -> list[tuple[float, float]]:
        """Down the left side, along the bottom, up the right side and back along the top."""
        left, top, right, bottom = self.left, self.top, self.right, self.bottom
        return [(left, top), (left, bottom), (right, bottom), (right, top), (left, top)]


def cells(layer: Layer, boxes: Sequence[Box], chance: Chance) -> None:
    style = chance.weighted(CELL_STYLES)
    if style == "comb":
        tooth = boxes[0].height * chance.between(0.15, 0.5)
        paths = [Box(b.left, b.bottom - tooth, b.right, b.bottom).outline()[:4] for b in boxes]
    else:
        gap = boxes[0].width * chance.between(0.04, 0.09) if style == "apart" else 0
        paths = [Box(b.left + gap, b.top, b.right - gap, b.bottom).outline() for b in boxes]
    _print(layer, paths, chance)


def box(layer: Layer, edges: Box, chance: Chance) -> None:
    """A whole box, or the two or three sides of a table's cell that a crop has caught."""
    outline = edges.outline()
    if chance.of(0.4):
        first = chance.integer(0, 3)
        outline = (outline + outline[1:])[first : first + chance.integer(3, 4)]
    _print(layer, [outline], chance)


def rule(layer: Layer, y: float, chance: Chance) -> None:
    """A line to write on: solid, dashed or dotted."""
    width = layer.shape[1]
    line = np.zeros_like(layer)
    _print(line, [[(0, y), (width, y + chance.normal(1.5))]], chance)
    if chance.of(0.3):
        period = chance.integer(4, 12)
        line *= np.arange(width) % period < period * chance.between(0.35, 0.7)
    paste(layer, line, 0, 0)


def border(layer: Layer, side: str, writing: Box, chance: Chance) -> None:
    """A rule or the dark edge of a scan, in the margin on one side."""
    height, width = layer.shape
    inset, lean = chance.between(-1, 3), chance.normal(0.8)
    if side in ("left", "right"):
        # It keeps clear of the writing and runs the whole height, or it might be a 1.
        x = min(inset, writing.left - 3)
        if side == "right":
            x = max(width - inset, writing.right + 3)
        path = [(x, -2.0), (x + lean, height + 2.0)]
    else:
        y = min(inset, writing.top) if side == "top" else max(height - inset, writing.bottom)
        path = [(-2.0, y), (width + 2.0, y + lean)]
    ink = drawn(layer.shape, [path], chance.between(1, 4.5))
    paste(layer, ink * chance.between(0.4, 1), 0, 0)


def scraps(layer: Layer, ink: Layer, above: bool, writing: Box, em: float, chance: Chance) -> None:
    """The feet of the line above or the heads of the line below."""
    height, width = layer.shape
    ink = resized(ink, ink.shape[1] * em / EM, len(ink) * em / EM)
    gap, most = em * chance.between(0.05, 0.3), min(MOST_SCRAP * em, 0.45 * len(ink))
    if above:
        top = min(writing.top - gap, most) - len(ink)
    else:
        top = max(writing.bottom + gap, height - most)
    left = chance.between(-0.5 * ink.shape[1], 0.6 * width)
    paste(layer, ink * chance.between(0.6, 1), round(left), round(top))


def dust(layer: Layer, chance: Chance) -> None:
    height, width = layer.shape
    count = chance.integer(1, 2 + width // 25)
    spots = chance.random.random((count, 1, 2)) * (width, height)
    specks = spots + chance.random.normal(0, 0.5, (count, 2, 2))
    ink = drawn(layer.shape, list(specks), chance.between(0.8, 1.8))
    paste(layer, ink * chance.between(0.4, 1), 0, 0)


def scratches(layer: Layer, chance: Chance) -> None:
    """Faint curves, such as a crease or the tail of a signature."""
    height, width = layer.shape
    paths = []
    for _ in range(chance.integer(1, 3)):
        steps = np.arange(chance.integer(4, 25))
        # They start steep, so as not to be taken for striking out.
        angles = chance.pick((-1, 1)) * chance.between(0.6, 2.5) + chance.normal(0.12) * steps
        moves = 5 * np.stack([np.cos(angles), np.sin(angles)], 1)
        paths.append(moves.cumsum(0) + chance.random.random(2) * (width, height))
    ink = drawn(layer.shape, paths, chance.between(0.8, 2.2))
    paste(layer, ink * chance.between(0.2, 0.6), 0, 0)


def stamp(layer: Layer, lettering: Layer, chance: Chance) -> None:
    """Part of a pale, patchy stamp: two rings and some words at an angle."""
    height, width = layer.shape
    x, y = chance.between(0, width), chance.between(-0.5, 1.5) * height
    radius = height * chance.between(0.6, 1.6)
    angles = np.linspace(0, 2 * math.pi, 40)
    circle = np.stack([np.cos(angles), np.sin(angles)], 1)
    rings = [circle * radius * share + (x, y) for share in (1, chance.between(0.7, 0.93))]
    angle = chance.pick((-1, 1)) * chance.between(20, 70)
    middle = lettering.shape[1] / 2, len(lettering) / 2
    matrix = cv2.getRotationMatrix2D(middle, angle, chance.between(0.5, 0.9))
    matrix[:, 2] += x - middle[0], y - middle[1]
    ink = cast(Layer, cv2.warpAffine(lettering, matrix, (width, height)))
    paste(ink, drawn(layer.shape, rings, chance.between(1.5, 3)), 0, 0)
    ink *= (1 + 0.5 * chance.field(layer.shape, 4)).clip(0, 1)
    paste(layer, ink * chance.between(0.2, 0.5), 0, 0)


def _print(layer: Layer, paths: list[Any], chance: Chance) -> None:
    darkness = min(chance.between(0.3, 1.5), 1)
    paste(layer, drawn(layer.shape, paths, chance.between(0.8, 2.8)) * darkness, 0, 0)
