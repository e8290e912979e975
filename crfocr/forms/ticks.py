"""Tick boxes, which are judged by their ink and need no model."""

import math

from crfocr.data.sample import Sample
from crfocr.reading.evidence import revised
from crfocr.reading.reading import Guess, Reading
from crfocr.reading.types import Meaning, Type

TICKED = "x"
_UNDECIDED = 0.05  # of the box's middle: the thinnest tick inks twice this, and a speck half
_STEEPNESS = 5  # so that from two thirds of that share to one and a half times it is for review
_SUREST = 0.999  # as a measure of ink can be


class _Tick(Type):
    def meaning(self, text: str) -> Meaning:
        return Meaning(bool(text))


TICK = _Tick("tick", bool)


def read_tick(sample: Sample, inked: float, min_confidence: float) -> Reading:
    odds = math.pow(inked / _UNDECIDED, _STEEPNESS)
    ticked = min(max(odds / (1 + odds), 1 - _SUREST), _SUREST)
    guesses = [Guess(TICKED, ticked), Guess("", 1 - ticked)]
    guesses.sort(key=lambda guess: -guess.confidence)
    return TICK.valued(revised(Reading(sample, "review"), guesses, min_confidence))
