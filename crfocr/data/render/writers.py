"""Chooses what a picture says, and finds glyphs for it in fonts or in real handwriting."""

import re
from collections.abc import Callable, Sequence

from crfocr.alphabet import UNREADABLE
from crfocr.data.render import numerals, pen
from crfocr.data.render.chance import Chance
from crfocr.data.render.fonts import Font
from crfocr.data.render.glyphs import SPACE, Glyph, Kind, Writing
from crfocr.data.render.samples import PenSamples, ScanSamples
from crfocr.data.render.texts import LONGEST, Texts
from crfocr.errors import CrfocrError

SHARES = {
    Kind.PRINT: 40,
    Kind.HAND_FONT: 19,
    Kind.PEN_LETTERS: 10,
    Kind.PEN_JOINED: 5,
    Kind.PEN_DIGITS: 13,
    Kind.SCAN_LETTERS: 5,
    Kind.PEN_WORDS: 13,
    Kind.SCAN_WORDS: 7,
}
"""Among the kinds that there are sources for."""
ODDS = {
    "quill": 0.4,
    "joined zeros": 0.3,
    "no capitals": 0.65,
    "shaped hand font": 0.45,
    "second word": 0.2,
}
TEXT_TRIES = 200
SUITED_TRIES = 12
NUMBER = re.compile(r"[\d.,:/ -]*\d[\d.,:/ =-]*")
SIMPLE_SCRIPTS = re.compile(r"[\0-\u02ff\u0370-\u058f\u1e00-\u2bff]*")
"""Latin, Greek, Cyrillic, Armenian and symbols, whose letters can be set one at a time."""


class Writers:
    def __init__(
        self,
        fonts: Sequence[Font],
        hands: Sequence[Font],
        samples: Sequence[PenSamples | ScanSamples],
        texts: Texts,
    ) -> None:
        self._fonts, self._hands, self._texts = fonts, hands, texts
        pens = [file for file in samples if isinstance(file, PenSamples)]
        scans = [file for file in samples if isinstance(file, ScanSamples)]
        self._pen_letters = [file for file in pens if file.letters]
        self._pen_words = [file for file in pens if file.words]
        self._scan_letters = [file for file in scans if file.letters]
        self._scan_words = [file for file in scans if file.words]
        sources = {
            Kind.PRINT: fonts,
            Kind.HAND_FONT: hands,
            Kind.PEN_LETTERS: self._pen_letters,
            Kind.PEN_JOINED: self._pen_letters,
            Kind.PEN_DIGITS: self._pen_letters,
            Kind.SCAN_LETTERS: self._scan_letters,
            Kind.PEN_WORDS: self._pen_words,
            Kind.SCAN_WORDS: self._scan_words,
        }
        self._shares = {kind: share for kind, share in SHARES.items() if sources[kind]}
        if not self._shares:
            raise CrfocrError("nothing to write with: give a font, or handwriting that can be used")

    def write(self, chance: Chance) -> Writing:
        refused = []
        for _ in range(TEXT_TRIES):
            kind = chance.weighted(self._shares)
            if kind is Kind.PEN_WORDS:
                return self._written_words(chance)
            if kind is Kind.SCAN_WORDS:
                return self._scanned_words(chance)
            text = self._text(kind, chance)
            if UNREADABLE not in text and (glyphs := self._spell(text, kind, chance)) is not None:
                return Writing(text, glyphs, kind)
            refused.append(text)
        raise CrfocrError(self._explain(refused))

    def _text(self, kind: Kind, chance: Chance) -> str:
        """Prefers a text that suits the kind, but takes any from a source that has none such."""
        for _ in range(SUITED_TRIES):
            text = " ".join(self._texts(chance.random).split())
            if kind in (Kind.PEN_DIGITS, Kind.SCAN_LETTERS) and not NUMBER.fullmatch(text):
                continue
            # Hands write mostly in small letters, and only those are joined.
            if kind is Kind.HAND_FONT and text.isupper() and chance.of(ODDS["no capitals"]):
                continue
            if kind is not Kind.PEN_JOINED or text[1:].islower():
                break
        return text

    def _spell(self, text: str, kind: Kind, chance: Chance) -> list[Glyph] | None:
        if kind is Kind.PRINT:
            return _in_font(text, self._fonts, False, chance)
        if kind is Kind.HAND_FONT:
            return _in_font(text, self._hands, chance.of(ODDS["shaped hand font"]), chance)
        nib = pen.Nib.random(chance, kind is Kind.PEN_JOINED and chance.of(ODDS["quill"]))
        joins_zeros = kind is Kind.PEN_DIGITS and "00" in text and chance.of(ODDS["joined zeros"])
        if kind is Kind.PEN_JOINED or joins_zeros:
            return _by_word(text, lambda word: self._joined(word, nib, chance))
        glyphs = [self._letter(letter, kind, nib, chance) for letter in text]
        return None if None in glyphs else [glyph for glyph in glyphs if glyph]

    def _letter(self, letter: str, kind: Kind, nib: pen.Nib, chance: Chance) -> Glyph | None:
        if letter == " ":
            return SPACE
        if kind is Kind.SCAN_LETTERS:
            file = chance.pick(self._scan_letters)
            if letter in file.letters:
                return file.glyph(chance.pick(file.letters[letter]))
            nib = pen.Nib(3.5)  # scanned letters are small, so their strokes come out broad
        if strokes := self._strokes(letter, chance):
            return nib.draw(strokes)
        return chance.pick(self._hands).glyph(letter) if self._hands else None

    def _strokes(self, letter: str, chance: Chance) -> list[pen.Stroke] | None:
        if self._pen_letters:
            file = chance.pick(self._pen_letters)
            base, accent = (letter, "") if letter in file.letters else pen.split_accent(letter)
            if base in file.letters:
                sample = file.strokes(chance.pick(file.letters[base]))
                strokes = numerals.varied(base, sample, chance)
                return pen.accented(strokes, accent, chance) if accent else strokes
        return pen.punctuation(letter, chance) if letter in pen.PUNCTUATION else None

    def _joined(self, word: str, nib: pen.Nib, chance: Chance) -> Glyph | None:
        letters = [self._strokes(letter, chance) or [] for letter in word]
        return nib.draw(pen.joined(letters, word, chance)) if all(letters) else None

    def _written_words(self, chance: Chance) -> Writing:
        nib = pen.Nib.random(chance, chance.of(ODDS["quill"]))
        file = chance.pick(self._pen_words)
        labels: list[str] = []
        glyphs = []
        for _ in range(2 if chance.of(ODDS["second word"]) else 1):
            index = chance.pick(file.words)
            label = file.label(index)
            if labels and len(labels[0] + label) >= LONGEST:
                break
            labels.append(label)
            glyphs += [SPACE, nib.draw(pen.uncramped(file.strokes(index), len(label)))]
        return Writing(" ".join(labels), glyphs[1:], Kind.PEN_WORDS)

    def _scanned_words(self, chance: Chance) -> Writing:
        file = chance.pick(self._scan_words)
        index = chance.pick(file.words)
        return Writing(file.label(index), [file.glyph(index)], Kind.SCAN_WORDS)

    def _explain(self, refused: list[str]) -> str:
        fonts = [*self._fonts, *self._hands]
        files = [*self._pen_letters, *self._scan_letters]
        missing = {
            letter
            for letter in set("".join(refused)) - {" "}
            if not any(font.glyph(letter) for font in fonts)
            and not any(letter in file.letters for file in files)
        }
        if not missing:
            return f"no one font has all the letters of texts such as {refused[-1]!r}"
        message = f"no font has these letters of the texts: {''.join(sorted(missing))!r}"
        if any(map(str.islower, missing)) and any(font.capitals_only for font in fonts):
            message += "; a font of capitals is used only for texts in capitals"
        return message


def _in_font(text: str, fonts: Sequence[Font], shaped: bool, chance: Chance) -> list[Glyph] | None:
    font = chance.pick(fonts)
    if not font.spells(text):
        shuffled = (fonts[index] for index in chance.random.permutation(len(fonts)).tolist())
        able = next((font for font in shuffled if font.spells(text)), None)
        if able is None:
            return None
        font = able
    if shaped or not SIMPLE_SCRIPTS.fullmatch(text):
        return _by_word(text, font.shaped)
    return [glyph for glyph in map(font.glyph, text) if glyph]


def _by_word(text: str, write: Callable[[str], Glyph | None]) -> list[Glyph] | None:
    glyphs = []
    for word in text.split():
        glyph = write(word)
        if glyph is None:
            return None
        glyphs += [SPACE, glyph]
    return glyphs[1:]
