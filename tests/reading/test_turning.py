import numpy as np
import pytest

from crfocr.data.sample import Sample
from crfocr.image.picture import Picture
from crfocr.reading.options import Options
from crfocr.reading.reading import Reading
from crfocr.reading.turning import may_be_turned, reconsidered
from crfocr.reading.types import Type

SAMPLE = Sample("amount.png", Picture(np.zeros((20, 60), np.uint8)))
UNREADABLE = Reading(SAMPLE, "unreadable", legibility=0.1)


def read_as(text, confidence, legibility=1.0):
    status = "ok" if confidence >= 0.9 else "review"
    return Reading(SAMPLE, status, text, confidence, legibility=legibility)


def test_a_clear_reading_is_not_read_again():
    assert not may_be_turned(read_as("6000", 0.92, 0.999))
    assert may_be_turned(read_as("0009", 0.92, 0.95))
    assert may_be_turned(read_as("0009", 0.7, 0.95))  # a lower threshold, or a rule, may accept it
    assert may_be_turned(UNREADABLE)


def test_a_reading_goes_to_review_if_it_is_clearer_upside_down():
    turns = [UNREADABLE, read_as("6000", 0.8), UNREADABLE]
    reading = reconsidered(read_as("0009", 0.94, 0.95), turns)
    assert (reading.status, reading.text, reading.confidence) == ("review", "0009", 0)
    assert "6000" in reading.problem
    assert Type.of("integer").checked(reading, Options(min_confidence=0)) == reading


@pytest.mark.parametrize(
    "turn",
    [read_as("1961", 0.99), read_as("1691", 0.9, 0.96), read_as("1691", 0.2), read_as("8", 0.99)],
    ids=["the same", "hardly clearer", "a mere guess", "one letter"],
)
def test_other_turns_leave_it_alone(turn):
    upright = read_as("1961", 0.94, 0.95)
    assert reconsidered(upright, [UNREADABLE, turn, UNREADABLE]) is upright


@pytest.mark.parametrize(
    ("confidences", "text"), [((0.99, 0.6), "6000"), ((0.92, 0.6), ""), ((0.99, 0.99), "")]
)
def test_an_unreadable_picture_needs_just_one_sure_turn(confidences, text):
    turns = [read_as("6000", confidences[0]), UNREADABLE, read_as("0009", confidences[1])]
    assert reconsidered(UNREADABLE, turns).text == text
