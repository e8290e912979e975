"""How likely it is that no frame of a line says UNREADABLE, which bounds any reading of it.

The search cannot be left to find out: it sees that chance split among many strings, and an n-gram
talks it out of them all.
"""

import numpy as np

from crfocr.alphabet import UNREADABLE
from crfocr.language.automaton import Indices, Weights
from crfocr.reading.decoding import Decoded
from crfocr.reading.evidence import capped
from crfocr.reading.reading import Guess


def legibility(emissions: Weights, lengths: Indices, label: int) -> list[float]:
    """Of each string. `label` is that of UNREADABLE."""
    odds = np.exp(emissions - emissions.max(1, keepdims=True))
    clear = 1 - odds[:, label] / odds.sum(1)
    return list(map(float, np.multiply.reduceat(clear, lengths.cumsum() - lengths)))


def bounded(decoded: Decoded, legible: float) -> Decoded:
    if legible < 0.5:
        return Decoded(UNREADABLE, 1 - legible, legibility=legible)
    best, *rivals = capped([Guess("", decoded.confidence), *decoded.rivals], legible)
    return decoded._replace(confidence=best.confidence, rivals=rivals, legibility=legible)
