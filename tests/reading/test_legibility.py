"""The chance that a line is unreadable, in training and in reading, against enumeration."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from support import enumerate_strings, printed

from crfocr import Scores
from crfocr.alphabet import UNREADABLE
from crfocr.data.sample import Example
from crfocr.image.picture import Picture
from crfocr.model.torch_scorer import model_of
from crfocr.reading.legibility import legibility
from crfocr.training.objective import Objective, in_any_frame, labelled, log_odds
from crfocr.training.processes import Processes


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


@pytest.mark.parametrize("rule", [{}, {"pattern": r"\d+"}, {"type": "ean"}], ids=str)
def test_no_ngram_pattern_or_check_digit_talks_a_doubt_away(base, rule):
    def read(chance):
        flagging = replace(base, scorer=Flagging(base, chance))
        return flagging.read(printed("4006381333931"), top=2, **rule)[0]

    assert read(1e-4).status == "ok" and read(0.6).status == "unreadable"
    assert read(0.6).legibility == pytest.approx(0.4, abs=0.02)
    doubted = read(0.3)
    assert (doubted.status, doubted.text) == ("review", "4006381333931")
    assert doubted.confidence == pytest.approx(0.7, abs=0.02)


@pytest.mark.parametrize("rule", [{}, {"type": "amount"}], ids=str)
def test_a_slight_doubt_stops_a_short_text_alone(base, rule):
    flagging = replace(base, scorer=Flagging(base, 0.05))
    short, long = (flagging.read(printed(x), **rule)[0] for x in ("73452", "4006381333931"))
    assert (short.status, short.text, long.status) == ("review", "73452", "ok")
    assert short.confidence == pytest.approx(0.95**3, abs=0.02)


def test_a_slight_doubt_does_not_stop_a_picture_from_being_turned_back(base):
    flagging = replace(base, scorer=Flagging(base, 0.008))
    (reading,) = flagging.read(printed("73452").rotate(90, expand=True))
    assert (reading.status, reading.text) == ("ok", "73452")
    assert reading.confidence == pytest.approx(reading.legibility**3)
    assert reading.confidence < 0.98  # which a turn must reach before the doubt is cubed


def test_the_doubt_of_a_guard_bounds_a_reading_too(paddle):
    flagging = Flagging(paddle, 0.05)
    flagging.odds = np.log(0.05 / 0.95)  # a guard's odds are taken as they are
    (reading,) = replace(paddle, scorer=flagging).read(printed("73452"))
    assert (reading.status, reading.text) == ("review", "73452")
    assert reading.legibility == pytest.approx(0.95, abs=0.01)


def test_the_loss_of_a_batch_is_that_of_its_lines(base):
    """Though they differ in length, and only some are unreadable."""
    model, texts = model_of(base.checkpoint).eval(), [UNREADABLE, "4821", UNREADABLE]
    pictures = (Picture(np.asarray(printed(x))) for x in ("48213 77", "4821", "48"))
    lines = [base.framer.frames(picture).pixels for picture in pictures]
    objective = Objective(model, [], 0, Processes(torch.device("cpu")), False)
    expected = objective.loss(labelled(model, [Example(lines[1], texts[1])])).item()
    for line in lines[::2]:
        p = model(model.batch([line])).emissions.double().softmax(1)
        expected -= (1 - (1 - p[:, base.alphabet.letters.index(UNREADABLE)]).prod()).log().item()
    found = objective.loss(labelled(model, list(map(Example, lines, texts, strict=True))))
    assert found.item() == pytest.approx(expected, rel=1e-4)
