"""Examples that nobody labelled: rendered text, and labelled pictures made unreadable."""

import logging
import re
import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from crfocr.alphabet import UNREADABLE, Alphabet, normalise
from crfocr.config import RenderConfig
from crfocr.data.render.fonts import find_fonts
from crfocr.data.render.renderer import Renderer
from crfocr.data.render.spoiling import WAYS, spoil
from crfocr.data.render.texts import Texts, any_of, lines_of, mixed_texts
from crfocr.data.sample import Example
from crfocr.errors import CrfocrError
from crfocr.files import BUNDLE, read_text
from crfocr.image.framer import Framer, Frames
from crfocr.image.picture import Greys, Picture
from crfocr.language.pattern import pattern_automaton
from crfocr.language.sampling import random_strings
from crfocr.training.stream import Source

log = logging.getLogger("crfocr")
Draw = Callable[[Generator], tuple[Greys, str]]
ASCII = string.digits + string.ascii_letters + string.punctuation + " "
WORD_LIST = BUNDLE / "data" / "american-english.txt"
_PATTERN_STRINGS = 10_000
_TRIES = 100
# For each labelled picture of an epoch:
_SPOILED, _REHEARSED, _BLANK = 0.25, 0.12, 0.03
_WAYS = WAYS | {"struck": 90, "hairline": 55}  # rules and patterns on real paper cross letters too
# Short and clean, so that they teach nothing unless it is being forgotten. With long, cluttered
# ones, tuning on 100 cheques ends five points lower.
_REHEARSED_LETTERS, _REHEARSED_CLUTTER = 5, 0.0
_COMMON_FONTS = "DejaVuS*.ttf", "STIXGeneral*.ttf"  # those that come with matplotlib


@dataclass(frozen=True)
class Framing:
    """Turns a maker of labelled pictures into one of examples."""

    draw: Draw
    framer: Framer

    def __call__(self, random: Generator) -> Example:
        for _ in range(_TRIES):
            greys, text = self.draw(random)
            frames = self.framer.frames(Picture(greys)).pixels
            if len(frames) and self.framer.topology.can_spell(text, len(frames)):
                return Example(frames, text)
        raise CrfocrError(f"data.render: the pictures of texts such as {text!r} are too narrow")


def texts_to_render(settings: RenderConfig, letters: str | None) -> list[str]:
    """None if the settings name none. `letters` are the only ones allowed, if given."""
    if settings.text:
        texts = lines_of(normalise(read_text(settings.text)))
        usable = set(letters or "".join(texts)) & _drawable(settings, set("".join(texts)))
        texts, given = [text for text in texts if usable.issuperset(text)], texts
        if not texts:
            raise CrfocrError(f"{settings.text}: holds no line that the fonts and alphabet spell")
        if lost := [text for text in given if not usable.issuperset(text)]:
            log.warning(
                f"{len(lost):,} of {len(given):,} lines of {settings.text} have letters that the "
                f"fonts or the alphabet lack and are left out, such as {lost[0]!r}."
            )
        return texts
    if not settings.pattern:
        return []
    alphabet = Alphabet(letters or _letters_named(normalise(settings.pattern)))
    automaton = pattern_automaton(settings.pattern, alphabet)
    texts = alphabet.decode(random_strings(automaton, _PATTERN_STRINGS, np.random.default_rng(0)))
    if not any(map(str.strip, texts)):
        raise CrfocrError(f"data.render.pattern matches no short string of {alphabet.letters!r}")
    return [" ".join(text.split()) for text in texts]


def _drawable(settings: RenderConfig, letters: set[str]) -> set[str]:
    fonts = find_fonts([*settings.fonts, *settings.hands])
    return {x for x in letters if settings.ink or any(font.spells(x) for font in fonts)}


def _letters_named(pattern: str) -> str:
    """ASCII, and the letters and ranges that the pattern spells out."""
    ranges = (range(ord(low), ord(high)) for low, high in re.findall(r"(\w)-(\w)", pattern))
    named = ASCII + pattern + "".join(chr(point) for points in ranges for point in points)
    return "".join(sorted(filter(str.isprintable, set(named))))


def rendered(settings: RenderConfig, texts: list[str], letters: str, framer: Framer) -> Source:
    renderer = Renderer(
        fonts=settings.fonts,
        hands=settings.hands,
        ink=settings.ink,
        texts=partial(any_of, texts) if texts else mixed_texts(words(settings.words), letters),
        letters=letters,
        clutter=settings.clutter,
    )
    return Source(Framing(renderer, framer), settings.pictures)


def reminders(examples: Sequence[Example], known: str, framer: Framer) -> list[Source]:
    """What labels do not teach: blank and unreadable pictures, and the `known` letters."""
    import matplotlib

    folder = Path(matplotlib.get_data_path(), "fonts", "ttf")
    found = sorted(path for name in _COMMON_FONTS for path in folder.glob(name))
    fonts = [path for path in found if "Display" not in path.name]  # those have only symbols
    (widest,) = find_fonts([folder / "DejaVuSans.ttf"])
    known = "".join(filter(widest.spells, known.replace(UNREADABLE, "")))
    written = [example for example in examples if example.text]
    shares: list[tuple[Draw, float]] = [
        (partial(_spoiled, written, framer), _SPOILED),
        (Renderer(fonts=fonts, texts=partial(any_of, [""])), _BLANK),
    ]
    if known.strip():
        texts = partial(_shortened, mixed_texts(words(), known))
        shares.append((Renderer(fonts=fonts, texts=texts, clutter=_REHEARSED_CLUTTER), _REHEARSED))
    return [Source(Framing(x, framer), max(round(share * len(written)), 1)) for x, share in shares]


def _shortened(texts: Texts, random: Generator) -> str:
    return texts(random)[:_REHEARSED_LETTERS].strip()


def _spoiled(examples: Sequence[Example], framer: Framer, random: Generator) -> tuple[Greys, str]:
    frames, text = examples[int(random.integers(len(examples)))]
    return spoil(framer.picture(Frames(frames)), random, text, _WAYS), UNREADABLE


def words(path: Path | None = None) -> list[str]:
    return normalise(read_text(path or WORD_LIST)).split()
