"""Makes writing unreadable as one line: turned, struck through, corrected, or stacked."""

from collections.abc import Callable
from itertools import cycle
from typing import Any

import numpy as np

from crfocr.data.render.arrays import (
    Greys,
    Layer,
    as_greys,
    as_layer,
    blurred,
    drawn,
    extent,
    paste,
)
from crfocr.data.render.chance import Chance

WAYS = {"upside down": 32, "sideways": 12, "struck": 38, "corrected": 40, "stacked": 18}
STRIKES = {"thin": 60, "thick": 10, "diagonal": 12, "scribble": 18}
CORRECTIONS = {
    "cross": 28,
    "slash": 22,
    "blot": 16,
    "up and down": 12,
    "to and fro": 12,
    "loops": 10,
}
STILL_LETTERS = set("01689HIMNOSWXZbdlnopqsuxz" + "НИОХЖФнохжфиΗΙΝΟΧΖΘΦΞο")
"""Upside down, each of these is itself or another letter."""
MOST_LINES = 14
THINNEST = 1 / 32
"""Of the height of the picture: one pixel of what a network sees."""
HAIRLINE = 0.6, 1.0
"""How much of such a pixel a finer line covers. Paler, it would pass for the paper's pattern.

The way "hairline" is for finished pictures, so WAYS lacks it. A renderer would blur it away, and a
network would learn to doubt all blurred print.
"""


def spoil(
    greys: Greys, random: np.random.Generator, text: str | None = None, ways: dict[str, int] = WAYS
) -> Greys:
    """A picture of writing, of either polarity, made unreadable. Its size may change.

    Give `text` if it is known: writing that would still read when turned is then never turned.
    """
    chance = Chance(random)
    light = as_layer(greys)
    darkest, paper, lightest = map(float, np.percentile(light, [0.5, 50, 99.5]))
    # Bold letters may cover most of a tight crop, but not most of its edge.
    edge = float(np.median(np.concatenate([light[0], light[-1], light[:, 0], light[:, -1]])))
    full = darkest if edge - darkest >= lightest - edge else lightest
    if abs(full - paper) < abs(full - edge) / 2:
        paper = edge
    if abs(full - paper) < 1 / 255:
        full = 0.0 if paper > 0.5 else 1.0
    ink = (light - paper) / (full - paper)
    spoiled = spoil_ink(ink, text, lambda: ink, chance, ways)
    return as_greys(paper + spoiled * (full - paper))


def spoil_ink(
    ink: Layer,
    text: str | None,
    other: Callable[[], Layer],
    chance: Chance,
    ways: dict[str, int] = WAYS,
) -> Layer:
    """`other` gives further lines to stack."""
    ways = dict(ways)
    letters = None if text is None else [letter for letter in text if letter.isalnum()]
    is_short = ink.shape[1] < 1.2 * len(ink) if letters is None else len(letters) < 3
    if is_short:  # a letter or two, turned, are too often other letters
        del ways["sideways"], ways["upside down"]
    elif letters is not None and STILL_LETTERS.issuperset(letters):
        del ways["upside down"]
    way = chance.weighted(ways)
    if way == "upside down":
        return ink[::-1, ::-1].copy()
    if way == "sideways":
        return np.rot90(ink, chance.pick((1, 3))).copy()
    if way == "struck":
        return _struck(ink, chance.weighted(STRIKES), chance)
    if way == "hairline":
        return _struck(ink, way, chance)
    if way == "corrected":
        return _corrected(ink, chance)
    return _stacked(ink, other, chance)


def _struck(ink: Layer, strike: str, chance: Chance) -> Layer:
    strong = _strong(ink)
    left, right = extent(strong.sum(0), 0.01)
    top, bottom = extent(strong.sum(1), 0.08)
    height = max(bottom - top, 4)
    left, right = left - height * chance.between(0, 0.4), right + height * chance.between(0, 0.4)

    def level(low: float, high: float) -> float:
        return top + height * chance.between(low, high)

    width = height * (
        chance.between(0.18, 0.4) if strike == "thick" else chance.between(0.03, 0.13)
    )
    if strike == "scribble":
        turns = np.arange(left, right + height / 3, height * chance.between(0.12, 0.4))
        bands = cycle([(-0.15, 0.25), (0.75, 1.15)])
        paths = [[(x + chance.normal(height / 10), level(*next(bands))) for x in turns]]
    elif strike == "diagonal":
        rising = [(left, level(0.8, 1.1)), (right, level(-0.1, 0.2))]
        falling = [(left, level(-0.1, 0.2)), (right, level(0.8, 1.1))]
        paths = chance.pick([[rising], [rising, falling]])
    else:
        count = chance.weighted({1: 6, 2: 3, 3: 1}) if strike == "thin" else 1
        stops = np.linspace(left, right, chance.integer(2, 3))
        paths = [[(x, level(0.35, 0.65)) for x in stops] for _ in range(count)]
    if strike == "hairline":
        return ink + (_overwritten(ink, paths, 0, chance) - ink) * chance.between(*HAIRLINE)
    return _overwritten(ink, paths, width, chance)


def _corrected(ink: Layer, chance: Chance) -> Layer:
    """About one letter is crossed, scribbled or blotted out."""
    strong = _strong(ink)
    top, bottom = extent(strong.sum(1), 0.05)
    height, weights = max(bottom - top, 4), strong.sum(0).cumsum()
    centre = weights.searchsorted(chance.between(0.03, 0.97) * weights[-1]), (top + bottom) / 2
    reach = height * np.array([chance.between(0.3, 0.6), chance.between(0.45, 0.7)])
    count = chance.integer(6, 14)
    zigzag = np.stack([np.linspace(-1, 1, count), (-1.0) ** np.arange(count)], 1)
    angles = np.arange(3 * count) * 0.9
    loops = np.stack([np.cos(angles) / 2 + np.linspace(-0.6, 0.6, 3 * count), np.sin(angles)], 1)
    cross = np.array([[(-1, -1), (1, 1)], [(-1, 1), (1, -1)]])
    shapes = {
        "cross": cross,
        "slash": 1.25 * cross[[chance.integer(0, 1)]],  # longer than that of a zero or an Ø
        "blot": 0.6 * loops[None],
        "up and down": zigzag[None],
        "to and fro": zigzag[None, :, ::-1],
        "loops": loops[None],
    }
    way = chance.weighted(CORRECTIONS)
    paths = centre + reach * chance.random.normal(shapes[way], 0.12)
    width = chance.between(0.3, 0.5) if way == "blot" else chance.between(0.04, 0.13)
    return _overwritten(ink, list(paths), height * width, chance)


def _strong(ink: Layer) -> Layer:
    """Less the grain of the paper."""
    return (blurred(ink, 0.8) - 0.2).clip(0, None)


def _overwritten(ink: Layer, paths: list[Any], width: float, chance: Chance) -> Layer:
    cover = drawn(ink.shape, paths, max(width, THINNEST * len(ink), 1))
    darkening: Layer = (chance.between(0.85, 1.15) - ink).clip(0, None)
    return ink + cover * darkening


def _stacked(ink: Layer, other: Callable[[], Layer], chance: Chance) -> Layer:
    count = 2 if chance.of(0.5) else chance.integer(3, MOST_LINES)
    lines = [ink] + [other() for _ in range(min(count - 1, 3))]
    leading = round(max(map(len, lines)) * chance.between(0.95, 1.5))
    width = max(line.shape[1] for line in lines) * (1 if count < 4 else chance.integer(1, 3))
    page = np.zeros((leading * (count - 1) + max(map(len, lines)), width), np.float32)
    for row in range(count):
        line = lines[row] if row < len(lines) else chance.pick(lines)
        left = chance.integer(0, min(width - line.shape[1], leading))
        paste(page, line, left, row * leading)
        while count > 3 and (left := left + line.shape[1] + leading // 3) < width * 0.7:
            line = chance.pick(lines)
            paste(page, line, left, row * leading)
    return page
