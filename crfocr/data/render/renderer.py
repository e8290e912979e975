"""Runs the stages that make a labelled picture."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from crfocr.alphabet import UNREADABLE
from crfocr.data.render.arrays import Greys
from crfocr.data.render.camera import photograph
from crfocr.data.render.chance import Chance
from crfocr.data.render.fonts import find_fonts
from crfocr.data.render.glyphs import Writing
from crfocr.data.render.layout import Line, dash, set_line
from crfocr.data.render.page import make_page
from crfocr.data.render.samples import read_samples
from crfocr.data.render.spoiling import spoil_ink
from crfocr.data.render.style import choose_style
from crfocr.data.render.texts import Texts
from crfocr.data.render.wear import printed, worn
from crfocr.data.render.writers import Writers
from crfocr.errors import CrfocrError

ODDS = {"unreadable": 0.07, "blank": 0.035, "blank cells": 0.12}


class Renderer:
    """An endless source of labelled pictures. It can be pickled if `texts` can.

    `fonts` and `hands` are files or folders of print and of handwriting-like fonts. `ink` is .npz
    files of real handwriting, less the samples that have letters outside `letters`; their whole
    words bring their own text. `clutter`, from 0 to 1, scales how often marks and damage occur.
    At any clutter, a few pictures are blank and labelled "", and a few are labelled UNREADABLE.
    """

    def __init__(
        self,
        *,
        fonts: Sequence[Path] = (),
        hands: Sequence[Path] = (),
        ink: Sequence[Path] = (),
        texts: Texts,
        letters: str | None = None,
        clutter: float = 1.0,
    ) -> None:
        if not 0 <= clutter <= 1:
            raise CrfocrError(f"clutter must be from 0 to 1, not {clutter}")
        samples = [read_samples(path, letters) for path in ink]
        self._writers = Writers(find_fonts(fonts), find_fonts(hands), samples, texts)
        self._clutter = clutter

    def __call__(self, random: np.random.Generator) -> tuple[Greys, str]:
        """A picture 40 to 64 pixels high, and its label."""
        chance = Chance(random, self._clutter)
        writing = self._writers.write(chance)
        line, label = _line(writing, chance), writing.text

        def neighbour() -> Line:
            # The longer of two: a lone dash would not be seen as another line.
            others = self._writers.write(chance), self._writers.write(chance)
            return _line(max(others, key=lambda other: len(other.text)), chance)

        blank = not label or chance.of(ODDS["blank cells" if line.cell_width else "blank"])
        can_spoil = sum(map(str.isalnum, label)) > 1  # one letter struck out may be another letter
        if not blank and can_spoil and chance.of(ODDS["unreadable"]):
            ink = spoil_ink(line.ink, label, lambda: neighbour().ink, chance)
            line, label = Line(ink, baseline=len(ink), palest=line.palest), UNREADABLE
        page = make_page(line, label, neighbour, blank, chance)
        return photograph(page, writing.kind, blank, chance), "" if blank else label


def _line(writing: Writing, chance: Chance) -> Line:
    if writing.text == "-":
        return dash(chance)
    line = set_line(printed(writing, chance), choose_style(writing, chance), chance)
    return replace(line, ink=worn(line.ink, writing.kind, chance))
