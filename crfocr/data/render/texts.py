"""Sources of text: a mix of what forms, receipts and signs say, or the lines of a file."""

import string
import textwrap
from collections.abc import Callable, Sequence

import numpy as np

from crfocr.alphabet import UNREADABLE
from crfocr.data.render import vocabulary
from crfocr.data.render.chance import Chance
from crfocr.errors import CrfocrError

Texts = Callable[[np.random.Generator], str]

LONGEST = 40
TRIES = 20
KINDS = {
    "phrase": 54,
    "digits": 11,
    "amount": 11,
    "date": 5,
    "code": 13,
    "jumble": 4,
    "address": 0.8,
    "dash": 1.6,
    "sign": 0.8,
}
WORDS = {"listed": 62, "function": 18, "form": 6, "invented": 10, "place": 4}
WORD_LENGTHS = dict(enumerate([0.3, 2, 6, 9, 10, 9, 8, 7, 5, 4, 2, 1.5, 1, 0.5], start=1))
PHRASE_LENGTHS = {1: 64, 2: 20, 3: 9, 4: 4, 6: 3}
CASES: dict[Callable[[str], str], float] = {
    str.upper: 30,
    str.lower: 22,
    string.capwords: 20,
    str.capitalize: 10,
    str: 18,
}
PUNCTUATED = {"{}": 130, "{},": 8, "{}.": 8, "{}:": 5, "({})": 2, "{} :": 2} | dict.fromkeys(
    ["{} -", "{}-", '"{}"', "{}!", "{}?", "{};", "{}'s", "{} &", "[{}]", "{} =", "*{}*"], 0.7
)
PUNCTUATED |= dict.fromkeys(["{} /", "{} @", "{}#", "{} %", "{} +", "{} !"], 0.4)
AMOUNT_MARKS = {(",", "."): 3, (".", ","): 2.5, (" ", ","): 1, ("", "."): 4, ("", ","): 1.5}
"""What parts the thousands, and what the decimals."""
PREFIXES = {"": 30, "$": 3, "€": 1, "£": 1, "-": 2.5, "¥": 0.2, "+": 0.4, "#": 0.6, "*": 0.3}
SUFFIXES = {"": 30, " €": 1, "%": 1.5, ".-": 2, ",-": 0.6, "-": 1, ".": 1, "=": 2, "°": 0.4}
SEPARATORS = {"": 3, "-": 3, " ": 2, "/": 1, ".": 1, "_": 0.5, "<": 0.2, "<<<": 0.3}
LONE_SIGNS = "#$%&*+:=?@£€§"
"""Those that cannot be taken for dust or a rule when they stand alone."""


def mixed_texts(words: Sequence[str], letters: str) -> Texts:
    """Words, phrases, names, amounts, dates and codes, spelt with `letters` alone."""
    return _Mix(words, letters)


def lines_of(text: str) -> list[str]:
    """Long ones are cut at spaces."""
    return [
        piece
        for line in text.splitlines()
        for piece in textwrap.wrap(" ".join(line.split()), LONGEST, break_on_hyphens=False)
    ]


def any_of(lines: Sequence[str], random: np.random.Generator) -> str:
    return Chance(random).pick(lines)


class _Mix:
    def __init__(self, words: Sequence[str], letters: str) -> None:
        self._known = set(letters) - {UNREADABLE}
        self._visible = sorted(letter for letter in self._known if not letter.isspace())
        if not self._visible:
            raise CrfocrError("there are no letters to make texts of")
        # Codes and jumbles keep mostly to ASCII, if the letters are of the Latin script.
        self._plain = [letter for letter in self._visible if letter.isascii()]
        if not any(map(str.isalpha, self._plain)):
            self._plain = self._visible
        capitals = [letter for letter in self._plain if letter.isupper()]
        digits = [letter for letter in self._plain if letter.isdigit()]
        alphanumeric = [letter for letter in self._plain if letter.isalnum()]
        pools = [capitals, digits, digits, capitals + 2 * digits, capitals + digits, alphanumeric]
        self._code_pools = [pool for pool in pools if pool] or [self._visible]

        either_case = set(letters + letters.lower() + letters.upper())
        self._by_length: dict[int, list[str]] = {}
        for word in words:
            if word and "'" not in word and either_case.issuperset(word):
                self._by_length.setdefault(min(len(word), max(WORD_LENGTHS)), []).append(word)
        self._lengths = {length: WORD_LENGTHS[length] for length in sorted(self._by_length)}

    def __call__(self, random: np.random.Generator) -> str:
        chance = Chance(random)
        for _ in range(TRIES):
            text = self._text(chance)[:LONGEST].strip()
            if text and self._known.issuperset(text):
                return text
        return _run(self._visible, 1, 12, chance)

    def _text(self, chance: Chance) -> str:
        match chance.weighted(KINDS):
            case "phrase":
                return self._phrase(chance)
            case "digits":
                return _run(string.digits, 1, chance.pick((5, 6, 8, 16)), chance)
            case "amount":
                return _amount(chance)
            case "date":
                return _date(chance)
            case "code":
                return self._code(chance)
            case "jumble":
                text = _run(chance.pick((self._plain, self._plain, self._visible)), 1, 12, chance)
                return text if any(map(str.isalnum, text)) else ""
            case "address":
                name, host = self._word(chance), self._word(chance)
                start = chance.pick(("www.", f"{name}@", f"{name}_{self._word(chance)}@"))
                return f"{start}{host}.{chance.pick(('com', 'org', 'de'))}".lower()
            case "dash":
                return "-"
            case _:
                return chance.pick(LONE_SIGNS)

    def _phrase(self, chance: Chance) -> str:
        count = chance.weighted(PHRASE_LENGTHS)
        parts = []
        for _ in range(count):
            if count > 1 and chance.of(0.13):
                part = chance.pick((_amount, self._code))(chance)
            else:
                part = self._word(chance)
            parts.append(chance.weighted(PUNCTUATED).format(part))
        separator = chance.weighted({" ": 20, "-": 1.2, "/": 0.3})
        return chance.weighted(CASES)(separator.join(parts))

    def _word(self, chance: Chance) -> str:
        match chance.weighted(WORDS):
            case "function":
                return chance.pick(vocabulary.FUNCTION_WORDS)
            case "form":
                return chance.pick(vocabulary.FORM_WORDS)
            case "invented":  # a name or an abbreviation that no list has
                start, end = self._listed(chance), self._listed(chance)
                word = start[: chance.integer(1, 5)] + end[-chance.integer(1, 4) :]
            case "place":
                start = _with_accents(self._listed(chance)[:6].capitalize(), 0.15, chance)
                word = start + chance.pick(vocabulary.PLACE_ENDINGS)
            case _:
                word = self._listed(chance)
        return _with_accents(word, 0.35, chance) if chance.of(0.05) else word

    def _listed(self, chance: Chance) -> str:
        if not self._lengths:
            return _run(self._code_pools[-1], 2, 8, chance)
        return chance.pick(self._by_length[chance.weighted(self._lengths)])

    def _code(self, chance: Chance) -> str:
        count = chance.weighted({1: 4, 2: 4, 3: 2, 4: 1, 5: 0.5})
        parts = [_run(chance.pick(self._code_pools), 1, 6, chance) for _ in range(count)]
        return chance.weighted(SEPARATORS).join(parts)


def _run(letters: Sequence[str], fewest: int, most: int, chance: Chance) -> str:
    return "".join(chance.pick(letters) for _ in range(chance.integer(fewest, most)))


def _with_accents(word: str, odds: float, chance: Chance) -> str:
    return "".join(
        chance.pick(vocabulary.ACCENTED.get(letter, letter)) if chance.of(odds) else letter
        for letter in word
    )


def _amount(chance: Chance) -> str:
    whole = int(_run(string.digits, 1, chance.pick((3, 5, 7)), chance))
    if chance.of(0.2):  # round sums have runs of zeros, which are hard to count
        whole = int(str(whole)[:2]) * 10 ** chance.integer(1, 4)
    thousands, point = chance.weighted(AMOUNT_MARKS)
    text = f"{whole:,}".replace(",", thousands)
    if chance.of(0.6):
        cents = _run(string.digits, 2, 2, chance)
        text += point + chance.pick((cents, cents, "00", _run(string.digits, 1, 3, chance)))
    return chance.weighted(PREFIXES) + text + chance.weighted(SUFFIXES)


def _date(chance: Chance) -> str:
    digits = chance.pick((1, 2, 2))
    year = str(chance.integer(1900, 2060))[chance.pick((0, 2)) :]
    parts = [f"{chance.integer(1, 31):0{digits}}", f"{chance.integer(1, 12):0{digits}}", year]
    day = chance.pick("//--.. ").join(parts if chance.of(0.7) else reversed(parts))
    clock = f"{chance.integer(0, 23):02}:{chance.integer(0, 59):02}"
    if chance.of(0.4):
        clock += f":{chance.integer(0, 59):02}"
    return chance.pick((day, day, day, clock, f"{day} {clock}"))
