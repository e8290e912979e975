"""What a recognizer says about a sample."""

from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from crfocr.data.sample import Sample
from crfocr.image.picture import Box

Status = Literal["ok", "review", "blank", "unreadable", "no_match", "error"]
Value = int | Decimal | date | str | bool


class Guess(NamedTuple):
    text: str
    confidence: float


class Letter(NamedTuple):
    text: str
    confidence: float
    runner_up: Guess | None
    """Its text is empty if the rival is that no letter stands here."""
    box: Box | None = None
    """Left, top, right and bottom in the upright picture. Glyph arrays have none."""


class Reading(NamedTuple):
    sample: Sample
    status: Status
    text: str = ""
    confidence: float = 0.0
    letters: Sequence[Letter] = ()
    rivals: Sequence[Guess] = ()
    """The next best strings."""
    free: Guess | None = None
    """Under a lexicon or pattern: the best string without them."""
    greedy: str = ""
    """On request: what the best label of each frame spells, with no context or constraint."""
    error: str | None = None
    value: Value | None = None
    """Under a type: what the text means. None if it is empty, or has a problem."""
    problem: str | None = None
    """Why it needs review however clear it is, such as a wrong check digit."""
    legibility: float = 1.0
    """The chance that the picture is not unreadable. It bounds any confidence of the reading."""

    def __repr__(self) -> str:
        return f"<Reading {self.source}: {self.status} {self.text!r} {self.confidence:.4f}>"

    @property
    def source(self) -> str:
        return self.sample.source

    @property
    def alternatives(self) -> list[Guess]:
        """The best strings, this one first."""
        if self.status in ("unreadable", "no_match", "error"):
            return []
        return [Guess(self.text, self.confidence), *self.rivals]

    def to_dict(self) -> dict[str, Any]:
        return {
            "source": self.source,
            "status": self.status,
            "text": self.text,
            "value": _as_json(self.value),
            "confidence": self.confidence,
            "letters": [
                {**letter._asdict(), "runner_up": letter.runner_up and letter.runner_up._asdict()}
                for letter in self.letters
            ],
            "alternatives": [guess._asdict() for guess in self.alternatives],
            "free": self.free and self.free._asdict(),
            "problem": self.problem,
            "error": self.error,
        }


def _as_json(value: Value | None) -> int | float | str | None:
    if isinstance(value, Decimal):
        return int(value) if value.as_tuple().exponent == 0 else float(value)
    return value.isoformat() if isinstance(value, date) else value
