"""The chance that a line is unreadable, in training and in reading, against enumeration."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from support import enumerate_strings, printed

from crfocr import Scores
from crfocr.alphabet import UNREADABLE
from crfocr.reading.legibility import legibility
from crfocr.training.objective import in_any_frame, log_odds


@pytest.mark.parametrize("seed", range(5))
def test_both_agree_with_the_sum_over_strings(seed):
    emissions = np.random.default_rng(seed).normal(0, 2, (7, 4))
    expected = []
    for begin, length in ((0, 4), (4, 3)):
        totals = enumerate_strings(Scores(emissions), begin, length, "a?b")
        clear = sum(np.exp(score) for text, score in totals.items() if "?" not in text)
        expected.append(clear / np.exp(list(totals.values())).sum())
    assert legibility(emissions, np.array([4, 3]), 1) == pytest.approx(expected)
    said = in_any_frame(log_odds(torch.from_numpy(emissions[:4, None]), 1))
    assert said.exp().item() == pytest.approx(1 - expected[0])


class Flagging:
    """A scorer whose last frame, which is empty, says UNREADABLE with the given chance."""

    def __init__(self, recognizer, chance):
        self.scorer, self.label = recognizer.scorer, recognizer.alphabet.letters.index(UNREADABLE)
        self.odds = np.log(chance / (1 - chance)) / recognizer.checkpoint.calibration.letters

    def __getattr__(self, name):
        return getattr(self.scorer, name)

    def start(self, strings):
        scores = self.scorer.start(strings)()
        scores.emissions[-1, self.label] = scores.emissions[-1, -1] + self.odds
        return lambda: scores


@pytest.mark.parametrize("pattern", [None, r"\d+"])
def test_the_ngram_cannot_talk_a_doubt_away(base, pattern):
    def read(chance):
        return replace(base, scorer=Flagging(base, chance)).read(picture, pattern=pattern)[0]

    picture = printed("48213")
    assert read(1e-4).status == "ok"
    doubted = read(0.3)
    assert (doubted.status, doubted.text) == ("review", "48213")
    assert doubted.confidence == pytest.approx(0.7, abs=0.02)
