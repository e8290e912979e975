"""How a label for each frame spells a string. All else is the same for glyphs and for lines."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import Tensor

    from crfocr.crf.packing import Packing
    from crfocr.crf.scores import Scores

Labels = NDArray[np.int64]
NO_LABEL = -1
"""What stands before the first frame."""


class Topology(ABC):
    blanks: int
    """Labels that come after the letters, and spell nothing."""
    aligned: bool
    """Letter i is frame i: a string has one path, and is as long as its sequence."""

    @abstractmethod
    def can_spell(self, string: Sequence[Any], frames: int) -> bool: ...

    @abstractmethod
    def spells(self, last: Labels, label: Labels, letters: int) -> NDArray[np.bool_]:
        """Whether each `label`, coming after `last`, adds a letter to the string."""

    @abstractmethod
    def silent(self, last: Labels, letters: int) -> tuple[Labels, Labels]:
        """All ways to add no letter: an index into `last`, and the label that follows it."""

    @abstractmethod
    def log_prob(
        self, scores: Scores[Tensor], packing: Packing, strings: Tensor, counts: list[int]
    ) -> Tensor:
        """log p of a string for each sequence. `strings` lie end to end, `counts` long."""


class OneLetterAFrame(Topology):
    blanks = 0
    aligned = True

    def can_spell(self, string: Sequence[Any], frames: int) -> bool:
        return len(string) == frames

    def spells(self, last: Labels, label: Labels, letters: int) -> NDArray[np.bool_]:
        return np.ones(len(label), bool)

    def silent(self, last: Labels, letters: int) -> tuple[Labels, Labels]:
        return last[:0], last[:0]

    def log_prob(
        self, scores: Scores[Tensor], packing: Packing, strings: Tensor, counts: list[int]
    ) -> Tensor:
        from crfocr.crf.likelihood import path_log_prob

        return path_log_prob(scores, packing, strings)


class Ctc(Topology):
    """A path spells the string that is left when repeats are merged and blanks dropped."""

    blanks = 1
    aligned = False

    def can_spell(self, string: Sequence[Any], frames: int) -> bool:
        doubled = sum(a == b for a, b in itertools.pairwise(string))
        return len(string) + doubled <= frames

    def spells(self, last: Labels, label: Labels, letters: int) -> NDArray[np.bool_]:
        spelt: NDArray[np.bool_] = (label != last) & (label < letters)
        return spelt

    def silent(self, last: Labels, letters: int) -> tuple[Labels, Labels]:
        in_letter = np.flatnonzero((last != NO_LABEL) & (last < letters))
        index = np.concatenate([np.arange(len(last)), in_letter])
        return index, np.concatenate([np.full(len(last), letters), last[in_letter]])

    def log_prob(
        self, scores: Scores[Tensor], packing: Packing, strings: Tensor, counts: list[int]
    ) -> Tensor:
        from crfocr.crf.likelihood import ctc_log_prob

        return ctc_log_prob(scores, packing, strings, counts)


ONE_LETTER_A_FRAME = OneLetterAFrame()
CTC = Ctc()
