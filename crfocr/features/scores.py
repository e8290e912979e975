"""What a feature gives back."""

from dataclasses import dataclass

from torch import Tensor


@dataclass
class Scores:
    """What one feature adds. Any table may be left out."""

    emissions: Tensor | None = None
    """(positions, labels), or (labels,) for all positions."""
    transitions: Tensor | None = None
    """[previous, next]: (labels, labels), or (positions, labels, labels) into each position."""
    start: Tensor | None = None
    """(labels,)"""
    stop: Tensor | None = None
    """(labels,)"""

    def __add__(self, other: "Scores") -> "Scores":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Scores(*(a if b is None else b if a is None else a + b for a, b in pairs))
