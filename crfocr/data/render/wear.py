"""What pens, printers and age do to strokes."""

from dataclasses import replace

import numpy as np

from crfocr.data.render.arrays import Layer, as_greys, as_layer, blurred, dilated, resized
from crfocr.data.render.chance import Chance
from crfocr.data.render.glyphs import CAP_HEIGHT, EM, SPACE, Glyph, Kind, Writing

ODDS = {
    "coarse printer": 0.16,
    "round dots": 0.45,
    "thin": 0.15,
    "thin scan": 0.55,
    "thin hand font": 0.35,
    "bold": 0.18,
    "broad nib": 0.25,
    "patchy": 0.22,
    "streaks": 0.1,
    "hollow": 0.03,
}
THIN_ODDS = {
    Kind.PRINT: ODDS["thin"],
    Kind.HAND_FONT: ODDS["thin hand font"],
    Kind.SCAN_LETTERS: ODDS["thin scan"],
    Kind.SCAN_WORDS: ODDS["thin"],
}
FAINTEST_STROKE = 0.4
"""Hairlines are thickened if they are paler than this after a slight blur."""


def printed(writing: Writing, chance: Chance) -> Writing:
    """At times, print as a till or a dot-matrix printer makes it: on a coarse grid."""
    if writing.kind is not Kind.PRINT or not chance.of_clutter(ODDS["coarse printer"]):
        return writing
    round_dots = chance.of(ODDS["round dots"])
    rows = chance.between(8, 11) if round_dots else chance.between(10, 16)
    down = CAP_HEIGHT * EM / rows
    across = down * chance.between(0.75, 1)
    glyphs = [_on_grid(glyph, across, down, round_dots) for glyph in writing.glyphs]
    return replace(writing, glyphs=glyphs)


def worn(ink: Layer, kind: Kind, chance: Chance) -> Layer:
    weight = stroke_darkness(ink, 1.0)
    if weight < FAINTEST_STROKE:
        ink = (dilated(ink, 2, 2) * 1.3).clip(0, 1)
    elif weight > 0.85 and kind is Kind.PRINT and chance.of_clutter(ODDS["hollow"]):
        return dilated(ink, 3, 3) - 0.9 * (1 - dilated(1 - ink, 2, 2))
    elif weight > 0.6 and chance.of(THIN_ODDS.get(kind, 0)):
        ink = _thinned(ink, chance.between(0.4, 0.9))
    elif weight < 0.8 and chance.of(ODDS["bold"]):
        ink = ink + (dilated(ink, 2, 2) - ink) * chance.between(0.4, 1)
    elif weight < 0.7 and kind is Kind.HAND_FONT and chance.of(ODDS["broad nib"]):
        ink = dilated(ink, 3, 1)

    if chance.of_clutter(ODDS["patchy"]):  # a dry pen, a worn ribbon, faded thermal paper
        holes = chance.field(ink.shape, 2.5) + 0.7 * chance.field(ink.shape, 10) - 0.1
        depth = chance.between(0.3, 0.85 if kind is Kind.PRINT else 0.6)
        ink = ink * (1 - depth * holes.clip(0, 1))
    if kind is Kind.PRINT and chance.of_clutter(ODDS["streaks"]):  # dead pins in a print head
        shape = (1, ink.shape[1]) if chance.of(0.6) else (len(ink), 1)
        noise = chance.random.standard_normal(shape, np.float32)
        ink = ink * (1 - chance.between(0.4, 0.9) * (noise - 0.3).clip(0, 1))
    return ink


def stroke_darkness(ink: Layer, blur: float) -> float:
    """How dark the middle of a typical stroke stays under a blur, from 0 to 1."""
    soft = blurred(ink, blur)
    squares = soft * soft
    return float((squares * soft).sum() / (squares.sum() + 1e-6)) * 1.15


def _thinned(ink: Layer, amount: float) -> Layer:
    """Keeps the ridge of each stroke. Erosion would wipe out strokes that are thin already."""
    soft = blurred(ink, 1.3)
    ridge = soft / (dilated(soft, 3, 3) + 1e-3)
    flanks: Layer = ((0.93 - ridge) * 5).clip(0, 1)
    return ink * (1 - amount * flanks)


def _on_grid(glyph: Glyph, across: float, down: float, round_dots: bool) -> Glyph:
    if glyph is SPACE:
        return glyph
    height, width = glyph.ink.shape
    coarse = resized(as_layer(glyph.ink), width / across, height / down)
    # A dot is judged against its neighbours, so that thin strokes print and counters stay open.
    on = (coarse > 0.6 * dilated(coarse, 3, 3)) & (coarse > 0.2 * coarse.max())
    dot = np.ones((4, 4), np.float32)
    if round_dots:
        profile = np.array([0.45, 1, 1, 0.45], np.float32)
        dot = np.outer(profile, profile)
    return replace(glyph, ink=as_greys(resized(np.kron(on, dot), width, height)))
