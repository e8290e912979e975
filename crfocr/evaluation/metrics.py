"""Counts how right readings are, in memory that does not grow with their number."""

import heapq
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

from crfocr.alphabet import UNREADABLE, differences
from crfocr.data.splits import digest
from crfocr.errors import CrfocrError
from crfocr.model.architecture import Architecture
from crfocr.reading.reading import Reading

ERROR_RATES = (0.001, 0.01, 0.02, 0.05)
_STEPS = 10_000  # confidences are rounded down to these
_MISTAKES = 40


def wilson(events: int, trials: int) -> tuple[float, float]:
    """The 95% interval of a rate."""
    z = 1.96
    centre = (events + z * z / 2) / (trials + z * z)
    half = z * math.sqrt(events * (trials - events) / trials + z * z / 4) / (trials + z * z)
    return max(centre - half, 0), min(centre + half, 1)


def _answer(reading: Reading) -> str:
    """`unreadable` is the right answer for a picture that is labelled so."""
    as_labelled = reading.status == "unreadable" and reading.sample.text == UNREADABLE
    return UNREADABLE if as_labelled else reading.text


@dataclass
class Accuracy:
    words: int = 0
    letters: int = 0
    wrong_words: int = 0
    wrong_letters: int = 0

    @classmethod
    def of(cls, readings: Iterable[Reading], aligned: bool) -> Self:
        accuracy = cls()
        for reading in readings:
            truth = reading.sample.text or ""
            accuracy.add(len(truth), len(differences(truth, _answer(reading), aligned)))
        return accuracy

    def add(self, letters: int, errors: int) -> None:
        self.words += 1
        self.letters += letters
        self.wrong_words += errors > 0
        self.wrong_letters += errors

    @property
    def errors(self) -> tuple[int, int]:
        """To compare by: wrong strings first."""
        return self.wrong_words, self.wrong_letters

    @property
    def of_letters(self) -> float | None:
        return max(1 - self.wrong_letters / self.letters, 0) if self.letters else None

    @property
    def of_words(self) -> float | None:
        return 1 - self.wrong_words / self.words if self.words else None

    def to_dict(self) -> dict[str, Any]:
        return {
            "words": self.words,
            "letters": self.letters,
            "letter_accuracy": self.of_letters,
            "word_accuracy": self.of_words,
        }


@dataclass
class Evaluation:
    architecture: Architecture = field(repr=False)
    trained_on: frozenset[int] = field(default=frozenset(), repr=False)
    """The `digest` of each training text, if they are known."""
    overall: Accuracy = field(default_factory=Accuracy)
    seen: Accuracy = field(default_factory=Accuracy)
    new: Accuracy = field(default_factory=Accuracy)
    greedy: Accuracy = field(default_factory=Accuracy)
    accepted: Accuracy = field(default_factory=Accuracy)
    """Those with the status `ok` or `blank`."""
    statuses: Counter[str] = field(default_factory=Counter)
    letters: Counter[str] = field(default_factory=Counter)
    confusions: Counter[tuple[str, str]] = field(default_factory=Counter)
    _readings: Counter[int] = field(default_factory=Counter)  # by step of confidence
    _wrong: Counter[int] = field(default_factory=Counter)
    # By step, and by whether they are wrong: those that a low enough threshold would accept.
    _acceptable: Counter[tuple[int, bool]] = field(default_factory=Counter)
    _mistakes: list[tuple[float, int, Reading]] = field(default_factory=list)

    def add(self, reading: Reading) -> None:
        if reading.error:
            raise CrfocrError(reading.error)
        truth = reading.sample.text or ""
        aligned = self.architecture.framer.topology.aligned
        errors = differences(truth, _answer(reading), aligned)
        self.overall.add(len(truth), len(errors))
        if self.trained_on:
            group = self.seen if digest(truth) in self.trained_on else self.new
            group.add(len(truth), len(errors))
        if reading.status in ("ok", "blank"):
            self.accepted.add(len(truth), len(errors))
        self.greedy.add(len(truth), len(differences(truth, reading.greedy, aligned)))
        self.statuses[reading.status] += 1
        self.letters.update(truth)
        step = int(reading.confidence * _STEPS)
        self._readings[step] += 1
        if reading.confidence and not reading.problem:
            self._acceptable[step, bool(errors)] += 1
        if errors:
            self.confusions.update((true, read) for _, true, read in errors)
            self._wrong[step] += 1
            keep = heapq.heappush if len(self._mistakes) < _MISTAKES else heapq.heappushpop
            keep(self._mistakes, (reading.confidence, self.overall.words, reading))

    def mistakes(self) -> list[Reading]:
        """The most confident ones first."""
        return [reading for *_, reading in sorted(self._mistakes, reverse=True)]

    def coverage(self) -> list[tuple[float, int, int]]:
        """For each threshold, highest first: the readings that it accepts, and the wrong ones."""
        curve, accepted, wrong = [], 0, 0
        for step in sorted({step for step, _ in self._acceptable}, reverse=True):
            wrong += self._acceptable[step, True]
            accepted += self._acceptable[step, True] + self._acceptable[step, False]
            curve.append((step / _STEPS, accepted, wrong))
        return curve

    def reliability(self) -> list[tuple[int, float, float]]:
        """For each tenth of confidence that occurs: readings, mean confidence and accuracy."""
        rows = []
        for tenth in range(10):
            steps = [step for step in self._readings if min(step * 10 // _STEPS, 9) == tenth]
            if count := sum(self._readings[step] for step in steps):
                confidence = sum(step * self._readings[step] for step in steps) / _STEPS
                wrong = sum(self._wrong[step] for step in steps)
                rows.append((count, confidence / count, 1 - wrong / count))
        return rows

    def to_dict(self) -> dict[str, Any]:
        missed: Counter[str] = Counter()
        for (truth, _), count in self.confusions.items():
            missed[truth] += count
        gaps = sum(count * abs(claimed - right) for count, claimed, right in self.reliability())
        curve, readable = self.coverage(), set(self.architecture.alphabet)
        if self.architecture.framer.cuts_letters:
            readable.add(" ")
        return {
            **self.overall.to_dict(),
            "seen": self.seen.to_dict(),
            "new": self.new.to_dict(),
            "letters_alone": self.greedy.to_dict(),
            "accepted": self.accepted.to_dict(),
            "no_match": self.statuses["no_match"],
            "unreadable": self.statuses["unreadable"],
            "unknown_letters": {x: n for x, n in sorted(self.letters.items()) if x not in readable},
            "calibration_error": gaps / self.overall.words,
            "thresholds": [self._threshold(curve, rate) for rate in ERROR_RATES],
            "per_letter": {
                letter: {"count": count, "accuracy": 1 - missed[letter] / count}
                for letter, count in sorted(self.letters.items())
            },
            "confusions": [
                {"truth": truth, "read": read, "count": count}
                for (truth, read), count in self.confusions.most_common(20)
            ],
        }

    def _threshold(self, curve: list[tuple[float, int, int]], rate: float) -> dict[str, Any]:
        """The lowest threshold at which the accepted readings are wrong at most this often."""
        fitting = [point for point in curve if point[2] <= rate * point[1]]
        threshold, accepted, wrong = fitting[-1] if fitting else (None, 0, 0)
        return {
            "error_rate": rate,
            "threshold": threshold,
            "accepted": accepted / self.overall.words,
            "error_interval": wilson(wrong, accepted) if accepted else None,
            # So few that even no error among them would not show the rate.
            "too_few": wilson(0, accepted or self.overall.words)[1] > rate,
        }
