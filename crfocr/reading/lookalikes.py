"""Letters that have one shape. Alone in a cell, only a constraint can tell which is meant."""

from dataclasses import replace

import numpy as np

from crfocr.alphabet import Alphabet
from crfocr.crf.scores import Scores
from crfocr.language.automaton import Automaton, Weights

_SHAPES = ("0Oo", "1Il|", "Cc", "Ss", "Uu", "Vv", "Ww", "Xx", "Zz")


def merged(scores: Scores[Weights], alphabet: Alphabet, valid: Automaton) -> Scores[Weights]:
    """Where valid strings use just one letter of a shape, it gets the scores of them all."""
    emissions, used = scores.emissions.copy(), np.bincount(valid.label, minlength=len(alphabet))
    for shape in _SHAPES:
        labels = [alphabet.letters.index(letter) for letter in shape if letter in alphabet.letters]
        meant = [label for label in labels if used[label]]
        if len(meant) == 1:
            emissions[:, labels] = -np.inf
            emissions[:, meant[0]] = np.logaddexp.reduce(scores.emissions[:, labels], axis=1)
    return replace(scores, emissions=emissions)
