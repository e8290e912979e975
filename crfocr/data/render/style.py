"""Chooses the manner of a line: its spacing, its slant, and how even it is."""

from dataclasses import dataclass

import numpy as np

from crfocr.data.render.arrays import as_layer, blurred
from crfocr.data.render.chance import Chance
from crfocr.data.render.glyphs import SPACE, Kind, Writing

ODDS = {
    "cells, by hand": 0.13,
    "cells, in print": 0.03,
    "fixed pitch": 0.1,
    "spaced, by hand": 0.18,
    "spaced, in print": 0.08,
    "touching": 0.45,
    "condensed": 0.14,
    "italic": 0.15,
    "uneven print": 0.07,
    "copperplate": 0.4,
}
SEPARATE_LETTERS = (Kind.PEN_LETTERS, Kind.PEN_DIGITS, Kind.SCAN_LETTERS)
CURSIVE = (Kind.HAND_FONT, Kind.PEN_JOINED, Kind.PEN_WORDS)
STEEPEST_SLANT = 0.85


@dataclass(frozen=True)
class Style:
    unevenness: float
    """From 0, for print, to 1."""
    stretch: float
    slant: float
    """Ems to the right for each em of height."""
    tracking: float
    pitch: float | None
    """The room that every letter has, if it is fixed."""
    in_cells: bool
    x_scale: float = 1.0
    """Below 1, small letters are low and their ascenders long."""


def choose_style(writing: Writing, chance: Chance) -> Style:
    separate = writing.kind in SEPARATE_LETTERS
    cells_odds = ODDS["cells, by hand" if separate else "cells, in print"]
    in_cells = writing.by_letter and chance.of_clutter(cells_odds)
    pitch = chance.between(0.75, 1.35) if in_cells else None
    stretch = chance.factor(0.16)
    tracking = chance.between(-0.03, 0.05)
    if chance.of(ODDS["spaced, by hand" if separate else "spaced, in print"]):
        tracking = chance.between(0.05, 0.45)
    elif separate and chance.of(ODDS["touching"]):
        tracking = chance.between(-0.14, -0.03)

    if writing.kind is Kind.PRINT:
        # Tills and labels favour narrow type, and signs squeeze it.
        stretch *= chance.between(0.55, 0.8) if chance.of(ODDS["condensed"]) else 0.95
        if writing.by_letter and not in_cells and chance.of(ODDS["fixed pitch"]):
            pitch = chance.between(0.5, 0.75) * stretch
        slant = chance.between(-0.15, 0.3) if chance.of(ODDS["italic"]) else 0.0
        unevenness = 0.3 if chance.of(ODDS["uneven print"]) else 0.0
        return Style(unevenness, stretch, slant, tracking, pitch, in_cells)

    if separate:
        slant = 0.05 + chance.normal(0.1) if in_cells else 0.13 + chance.normal(0.21)
        return Style(chance.between(0.3, 1), stretch, slant, tracking, pitch, in_cells)

    unevenness, own_slant = chance.between(0.1, 0.6), _slant_of(writing)
    is_cursive = writing.kind in CURSIVE and writing.text[1:].islower() and not in_cells
    if is_cursive and chance.of(ODDS["copperplate"]):
        slant = chance.between(0.35, STEEPEST_SLANT) - own_slant
        x_scale = chance.between(0.7, 1)
        return Style(unevenness / 2, stretch * 1.15, slant, 0.0, None, False, x_scale)
    if writing.text.isupper():  # the capitals of a script run into each other
        tracking += 0.08
    slant = min(0.05 + chance.normal(0.16), STEEPEST_SLANT - 0.2 - own_slant)
    return Style(unevenness, stretch * 1.08, slant, tracking, pitch, in_cells)


def _slant_of(writing: Writing) -> float:
    """The slant that the glyphs have already, from the direction of their edges."""
    lean, upright = 0.0, 1e-6
    for glyph in writing.glyphs[:4]:
        if glyph is not SPACE:
            ink = blurred(as_layer(glyph.ink), 0.8)
            across, down = np.diff(ink[1:] + ink[:-1]), np.diff(ink[:, 1:] + ink[:, :-1], axis=0)
            lean += float((across * down).sum())
            upright += float((across * across).sum())
    return lean / upright
