"""What a caller may ask of a reading."""

from dataclasses import dataclass

from crfocr import limits
from crfocr.errors import UsageError

MIN_CONFIDENCE = 0.9


@dataclass(frozen=True)
class Options:
    top: int = 1
    min_confidence: float = MIN_CONFIDENCE
    cells: int | None = None
    letters: bool = True
    """Give each letter's probability and box."""
    greedy: bool = False
    candidates: int = 1
    """Give this many strings, if it is more than `top`, as far as they have any weight."""
    beam: int | None = None
    """The width of the search, in place of the usual one."""
    isolated: bool = False
    """Each letter was written by itself, so only the constraint tells x from X, or O from 0."""

    @property
    def rivals(self) -> int:
        return max(self.top, self.candidates) - 1

    def __post_init__(self) -> None:
        if not 1 <= self.top <= limits.TOP:
            raise UsageError(f"top must be from 1 to {limits.TOP}")
        if not 0 <= self.min_confidence <= 1:
            raise UsageError("min_confidence must be from 0 to 1")
        if self.cells is not None and not 1 <= self.cells <= limits.STRING_LETTERS:
            raise UsageError(f"cells must be from 1 to {limits.STRING_LETTERS}")
