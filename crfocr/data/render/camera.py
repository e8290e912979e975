"""Turns the layers of a page into greys, as a scanner or a camera would see them.

Pattern and noise are scaled to the contrast that the palest strokes keep, and blur to the size of
the letters, so that the writing stays legible.
"""

import math
from typing import cast

import cv2
import numpy as np

from crfocr.data.render.arrays import Greys, Layer, as_greys, blurred, dilated, resized
from crfocr.data.render.chance import Chance
from crfocr.data.render.glyphs import Kind
from crfocr.data.render.page import Page
from crfocr.data.render.wear import stroke_darkness

ODDS = {
    "sign": 0.35,
    "painted sign": 0.12,
    "sheen": 0.15,
    "pencil": 0.14,
    "blur": 0.16,
    "few pixels": 0.16,
    "binarised": 0.11,
    "mottled": 0.3,
    "guilloche": 0.07,
    "guilloche under figures": 0.45,
    "show-through": 0.03,
    "outline": 0.25,
    "shadow": 0.12,
    "noise": 0.55,
    "bleached": 0.2,
    "low contrast": 0.15,
    "jpeg": 0.25,
    "light on dark": 0.07,
    "light on dark sign": 0.5,
}
SIGN_ODDS = {Kind.PRINT: ODDS["sign"], Kind.HAND_FONT: ODDS["painted sign"]}
FEWEST_PIXELS_IN_PRINT, FEWEST_PIXELS_BY_HAND = 12, 20
"""In an em."""


def photograph(page: Page, kind: Kind, blank: bool, chance: Chance) -> Greys:
    """With `blank`, the same picture without its writing."""
    is_print = kind is Kind.PRINT
    is_sign = chance.of_clutter(SIGN_ODDS.get(kind, 0))
    blur, shrink = max(page.letter_size * chance.between(0.004, 0.016), 0.25), 1.0
    if chance.of_clutter(ODDS["blur"] * (2 if is_sign else 1)):
        blur = max(page.letter_size * chance.between(0.02, 0.042 if is_print else 0.028), blur)
    elif chance.of_clutter(ODDS["few pixels"] * (1.5 if is_print else 1)):
        fewest = FEWEST_PIXELS_IN_PRINT if is_print else FEWEST_PIXELS_BY_HAND
        shrink = min(chance.between(fewest, 28) / page.letter_size, 1)

    is_pencil = page.palest == 1 and chance.of_clutter(ODDS["pencil"])
    darkness = chance.between(0.25, 0.6) if is_pencil else chance.between(0.75, 1)
    kept = min(stroke_darkness(page.writing, math.hypot(blur, 0.45 / shrink)), 1)
    contrast = max(darkness * page.palest * kept, 0.05)
    writing = np.zeros_like(page.writing) if blank else page.writing
    fill = _sheen(len(writing), chance) if is_sign and chance.of(ODDS["sheen"]) else 1
    ink = np.maximum(writing * fill * darkness, page.stains * (darkness * page.palest))
    ink = np.maximum(ink, page.printed)

    if page.palest == 1 and not is_sign and blur < 1 and chance.of_clutter(ODDS["binarised"]):
        level = chance.between(0.35, 0.7) if is_print else chance.between(0.2, 0.4)
        light = _binarised(ink, blur, level * contrast, chance)
    else:
        paper = _paper(writing, kind, is_sign, contrast, chance)
        if is_sign and chance.of(ODDS["outline"]):
            paper = paper + _outline(writing, chance) * contrast
        light = blurred(_lit(paper * (1 - ink), page, chance), blur, blur * chance.factor(0.2))
        light = _sensed(light, shrink, contrast, chance)
    if chance.of_clutter(ODDS["light on dark sign" if is_sign else "light on dark"]):
        light = 1 - light
    return _stored(light, contrast, chance)


def _paper(writing: Layer, kind: Kind, is_sign: bool, contrast: float, chance: Chance) -> Layer:
    """Its brightness, about 1."""
    shape = writing.shape
    texture: Layer = np.zeros(shape, np.float32)
    if is_sign or chance.of_clutter(ODDS["mottled"]):
        roughness = chance.between(0.1, 1)
        for grain, depth in ((60, 0.3), (12, 0.16), (3, 0.1)):
            texture += chance.field(shape, grain) * (roughness * chance.between(0, depth))
        if is_sign and chance.of(0.3):  # patches of another colour
            patches = (chance.field(shape, 30) * 4 - chance.between(0, 4)).clip(0, 1)
            texture += patches * chance.between(-0.35, 0.35)
    figures = kind in (Kind.PEN_DIGITS, Kind.SCAN_LETTERS)
    if chance.of_clutter(ODDS["guilloche under figures" if figures else "guilloche"]):
        for _ in range(chance.integer(1, 2)):
            texture -= _guilloche(shape, chance) * chance.between(0.08, 0.4)
    if chance.of_clutter(ODDS["show-through"]):
        reverse = np.roll(writing[:, ::-1], chance.integer(0, shape[0]), axis=0)
        texture -= blurred(reverse, 1.2) * chance.between(0.1, 0.3)
    return 1 + texture * contrast


def _guilloche(shape: tuple[int, ...], chance: Chance) -> Layer:
    """The fine curved lines of a cheque or a banknote."""
    y = np.arange(shape[0], dtype=np.float32)[:, None]
    x = np.arange(shape[1], dtype=np.float32)
    angle = chance.normal(0.6)
    wave = np.sin(x / chance.between(12, 70) + chance.between(0, 7)) * chance.between(0, 14)
    distance = y * math.cos(angle) + x * math.sin(angle) + wave
    lines: Layer = (0.5 + 0.5 * np.sin(distance * (2 * math.pi / chance.between(3, 9)))) ** 2
    return lines


def _sheen(rows: int, chance: Chance) -> Layer:
    """How dark metal or graded letters are, from top to bottom."""
    phase = np.linspace(0, chance.between(3, 10), rows, dtype=np.float32) + chance.between(0, 7)
    darkness: Layer = 1 - chance.between(0.1, 0.35) * (1 + np.sin(phase)[:, None])
    return darkness


def _outline(writing: Layer, chance: Chance) -> Layer:
    """An edge, a shadow or the sides of raised letters, lighter or darker than the ground."""
    if chance.of(0.4):
        edge = dilated(writing, *chance.pick(((3, 3), (5, 5), (5, 5), (7, 7))))
    else:
        down, across = chance.integer(-2, 4), chance.integer(-4, 4)
        edge = np.max([np.roll(writing, (down // x, across // x), (0, 1)) for x in (1, 2)], 0)
    return edge * chance.between(-0.55, 1.2)


def _lit(light: Layer, page: Page, chance: Chance) -> Layer:
    height, width = light.shape
    if page.sheet:
        sheet = np.zeros(light.shape, np.uint8)
        corners = np.array(page.sheet.outline()[:4]) + chance.random.normal(0, 0.7, (4, 2))
        cv2.fillConvexPoly(sheet, corners.astype(np.int32), 1)
        desk = chance.between(0.05, 0.5) + 0.04 * chance.field(light.shape, 8)
        light = np.where(sheet, light, desk)
    if chance.of_clutter(ODDS["shadow"]):
        y = np.arange(height, dtype=np.float32)[:, None] - chance.between(0, height)
        x = np.arange(width, dtype=np.float32) - chance.between(0, width)
        angle = chance.normal(0.5) + chance.pick((0, math.pi))
        softness = 30 ** chance.between(-0.2, 1)  # pixels: hard edges as often as soft ones
        distance = (x * math.cos(angle) + y * math.sin(angle)) / softness
        light = light * (1 - chance.between(0.15, 0.7) * (0.5 + 0.5 * np.tanh(distance)))
    return light


def _sensed(light: Layer, shrink: float, contrast: float, chance: Chance) -> Layer:
    height, width = light.shape
    if shrink < 1:
        light = resized(light, width * shrink, height * shrink)
    if chance.of_clutter(ODDS["noise"]):
        grain = chance.field(light.shape, chance.between(1, 2.5))
        light = light + grain * (contrast * shrink * chance.between(0.02, 0.14))
    if chance.of_clutter(ODDS["bleached"]):
        light = light.clip(None, max(1 - 0.1 * contrast, float(np.median(light))))
    return resized(light, width, height)


def _binarised(ink: Layer, blur: float, threshold: float, chance: Chance) -> Layer:
    noise = chance.field(ink.shape, 1.5) * (threshold * chance.between(0, 0.35))
    is_paper = blurred(ink, blur) + noise < threshold
    return blurred(is_paper.astype(np.float32), chance.between(0.2, 0.7))


def _stored(light: Layer, contrast: float, chance: Chance) -> Greys:
    """Exposed, rounded to 8 bits and perhaps compressed."""
    low, high = min(float(light.min()), 0), max(float(light.max()), 1)
    span = chance.between(0.65, 1)
    if chance.of_clutter(ODDS["low contrast"]):
        span = min(chance.between(0.06, 0.4) / contrast, 1)
    black = (1 - span) * chance.between(0, 1)
    greys = as_greys((light - low) * (span / (high - low)) + black)
    if chance.of_clutter(ODDS["jpeg"]):
        quality = chance.integer(20 if span * contrast > 0.3 else 60, 90)
        _, content = cv2.imencode(".jpg", greys, [cv2.IMWRITE_JPEG_QUALITY, quality])
        greys = cast(Greys, cv2.imdecode(content, cv2.IMREAD_GRAYSCALE))
    return greys
