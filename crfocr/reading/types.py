"""A type: what a string means, and whether it is valid at all."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

from crfocr.alphabet import normalise
from crfocr.errors import UsageError
from crfocr.reading.evidence import candidates, revised, weights
from crfocr.reading.notation import Ambiguous, Notation, notation
from crfocr.reading.options import Options
from crfocr.reading.reading import Guess, Reading, Value


class Meaning(NamedTuple):
    value: Value | None
    """None if the string is empty, or has a problem."""
    problem: str | None = None
    valid: bool = True
    """An ambiguous string has a problem, but is no less likely to be what was written."""


@dataclass(frozen=True)
class Type:
    name: str
    parse: Callable[[str], Value]
    pattern: str | None = None
    """What the search is narrowed to. Its group `value`, if it has one, is the part to parse."""
    cells: int | None = None
    """The most letters and digits that there is room for."""

    @classmethod
    def of(cls, name: str | None, pattern: str | None = None, cells: int | None = None) -> Self:
        """Without a name, the value is the text. A pattern takes the place of the type's own."""
        own = Notation(None, str) if name is None else notation(name)
        if pattern is None:
            return cls(name or "text", own.parse, own.pattern, cells)
        try:
            return cls(name or "text", own.parse, re.compile(normalise(pattern)).pattern, cells)
        except (re.error, OverflowError, RecursionError) as error:
            raise UsageError(f"pattern {pattern[:80]!r}: {error}") from None

    def meaning(self, text: str) -> Meaning:
        if self.cells and sum(map(str.isalnum, text)) > self.cells:
            return Meaning(None, f"more letters than its {self.cells} cells", valid=False)
        if text and self.pattern:
            match = re.fullmatch(self.pattern, text)
            if not match:
                return Meaning(None, f"not a valid {self.name}", valid=False)
            text = match.groupdict(default="").get("value", text)
        try:
            return Meaning(self.parse(text) if text else None)
        except Ambiguous as error:
            return Meaning(None, str(error))
        except ValueError:
            return Meaning(None, f"not a valid {self.name}", valid=False)

    def checked(self, reading: Reading, options: Options) -> Reading:
        """The likeliest value. Strings of one value count together, under the best of them."""
        guesses = candidates(reading)
        if not guesses or reading.problem:
            return reading
        meanings = [self.meaning(guess.text) for guess in guesses]
        factors, unlisted = weights([meaning.valid for meaning in meanings])
        spellings: dict[object, str] = {}
        mass: dict[str, float] = defaultdict(float)
        for (text, p), meaning, factor in zip(guesses, meanings, factors, strict=True):
            mass[spellings.setdefault(text if meaning.problem else meaning, text)] += p * factor
        rest = max(1 - sum(guess.confidence for guess in guesses), 0)
        total = sum(mass.values()) + rest * unlisted
        ranked = sorted(mass, key=mass.__getitem__, reverse=True)[: options.top]
        best = [Guess(text, mass[text] / total) for text in ranked]
        return self.valued(revised(reading, best, options.min_confidence))

    def valued(self, reading: Reading) -> Reading:
        """With the value of its text, or else the reason why there is none."""
        value, problem, _ = self.meaning(reading.text)
        status = "review" if problem else reading.status
        return reading._replace(status=status, value=value, problem=problem)
