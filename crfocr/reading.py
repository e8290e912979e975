"""What a recognizer says about a sample."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from crfocr.data import Sample
from crfocr.data.boxes import Box

Status = Literal["ok", "review", "no_match", "blank", "error"]


class Guess(NamedTuple):
    text: str
    confidence: float


class Letter(NamedTuple):
    text: str
    confidence: float
    runner_up: Guess | None
    """Its text is empty if the rival is that no letter stands here."""
    box: Box | None
    """Left, top, right and bottom in the upright picture. Glyph arrays have none."""


@dataclass(slots=True)
class Reading:
    sample: Sample = field(repr=False)
    text: str = ""
    confidence: float = 0.0
    status: Status = "ok"
    letters: Sequence[Letter] = field(default=(), repr=False)
    rivals: Sequence[Guess] = ()
    """The next best strings."""
    free: Guess | None = None
    """Under a lexicon or pattern: the best string without them."""
    unaided: str = field(default="", repr=False)
    """On request: what the letters alone say, with no transitions, n-gram or constraint."""
    error: str | None = None

    @property
    def source(self) -> str:
        return self.sample.source

    @property
    def alternatives(self) -> list[Guess]:
        """The best strings, this one first."""
        if self.status in ("no_match", "error"):
            return []
        return [Guess(self.text, self.confidence), *self.rivals]

    def to_dict(self) -> dict[str, Any]:
        return {
            "source": self.source,
            "status": self.status,
            "text": self.text,
            "confidence": self.confidence,
            "letters": [
                {**letter._asdict(), "runner_up": letter.runner_up and letter.runner_up._asdict()}
                for letter in self.letters
            ],
            "alternatives": [guess._asdict() for guess in self.alternatives],
            "free": self.free and self.free._asdict(),
            "error": self.error,
        }
