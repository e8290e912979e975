"""Font files: which letters each really has, and their glyphs."""

import io
import unicodedata
from collections.abc import Iterable
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from crfocr.data.render.glyphs import CAP_HEIGHT, EM, SPACE, Glyph
from crfocr.errors import CrfocrError

SUFFIXES = (".ttf", ".otf", ".ttc", ".woff", ".woff2")
NO_SUCH_LETTER = "\U0010ffff"
SHORT_AND_TALL = (("aenr", "bdhk"), ("аен", "бф"), ("αεν", "δλ"))
"""Small letters without and with an ascender: Latin, Cyrillic and Greek."""
LEAST_ASCENDER = 1.12
"""Tall small letters rise at least this many times as high as short ones, unless all are
capitals."""
SEGMENT_LETTERS = "0123456789.:-"


class Font:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._glyphs: dict[str, Glyph | None] = {}
        # Sizes mean different heights in different fonts, so go by the capitals.
        try:
            height = -_open(path, EM).getbbox("H8", anchor="ls")[1]
        except OSError as error:
            raise CrfocrError(f"{path}: {error.strerror or 'not a font'}") from None
        self._size = round(EM * CAP_HEIGHT * EM / height) if height > EM / 4 else EM

    def spells(self, text: str) -> bool:
        return all(self.glyph(letter) for letter in text)

    def glyph(self, letter: str) -> Glyph | None:
        """None if the font lacks the letter, or draws something else in its place."""
        if letter == " ":
            return SPACE
        if letter not in self._glyphs:
            self._glyphs[letter] = self._true_glyph(letter)
        return self._glyphs[letter]

    def shaped(self, text: str) -> Glyph:
        """Several letters as one glyph, with the font's own joins and kerning."""
        face = _face(self.path, self._size)
        try:
            left, top, right, bottom = map(int, face.getbbox(text, anchor="ls"))
            image = Image.new("L", (max(right - left, 1), max(bottom - top, 1)))
            ImageDraw.Draw(image).text((-left, -top), text, 255, face, "ls")
            return Glyph(np.array(image), left, top, face.getlength(text))
        except OSError as error:
            raise CrfocrError(f"{self.path}: cannot draw {text!r}: {error}") from None

    @cached_property
    def capitals_only(self) -> bool:
        for short, tall in SHORT_AND_TALL:
            if all(self._own_glyph(letter) for letter in short + tall):
                return self._rise(tall) < LEAST_ASCENDER * self._rise(short)
        return False

    @cached_property
    def seven_segment(self) -> bool:
        """Such a font has stand-ins for letters, among them a half-height O to tell it from 0."""
        letter, digit = self._own_glyph("O"), self._own_glyph("0")
        return bool(letter and digit and len(letter.ink) < 0.65 * len(digit.ink))

    @cached_property
    def _missing(self) -> Glyph:
        return self.shaped(NO_SUCH_LETTER)

    def _rise(self, letters: str) -> float:
        return -float(np.median([self.shaped(letter).top for letter in letters]))

    def _own_glyph(self, letter: str) -> Glyph | None:
        glyph = self.shaped(letter)
        if not glyph.ink.any() or np.array_equal(glyph.ink, self._missing.ink):
            return None
        return glyph

    def _true_glyph(self, letter: str) -> Glyph | None:
        if letter.islower() and self.capitals_only:
            return None
        if letter not in SEGMENT_LETTERS and self.seven_segment:
            return None
        glyph = self._own_glyph(letter)
        # An accent that the font lacks may be left off in silence.
        parts = unicodedata.normalize("NFD", letter)
        if glyph and len(parts) > 1:
            plain = self.glyph(parts[0])
            if plain and np.array_equal(glyph.ink, plain.ink):
                return None
        return glyph


def find_fonts(paths: Iterable[Path]) -> list[Font]:
    """The fonts in these files and folders."""
    files = []
    for path in map(Path, paths):
        if path.is_dir():
            found = sorted(file for file in path.rglob("*") if file.suffix.lower() in SUFFIXES)
            if not found:
                raise CrfocrError(f"{path}: holds no fonts ({', '.join(SUFFIXES)})")
            files += found
        else:
            files.append(path)
    return [Font(file) for file in files]


def _open(path: Path, size: int) -> ImageFont.FreeTypeFont:
    # From bytes: forked workers would share an open file's position, and given a path that it
    # cannot open, Pillow quietly takes a system font of the same name.
    return ImageFont.truetype(io.BytesIO(path.read_bytes()), size)


_face = cache(_open)  # kept outside Font, which can then be pickled
