import pytest
from support import glyph_sample

from crfocr import Reading, Sample, evaluate
from crfocr.alphabet import differences
from crfocr.evaluation.metrics import Evaluation, wilson


def test_an_unknown_letter_is_an_error_and_is_named(linear_run, words):
    (reading,) = linear_run.recognizer.read(words[0])
    figures = evaluate(
        linear_run.recognizer, [glyph_sample(words[0].writing.ink, "Ж" + reading.text[1:])]
    ).to_dict()
    assert figures["unknown_letters"] == {"Ж": 1}
    assert (figures["letter_accuracy"], figures["word_accuracy"]) == (pytest.approx(8 / 9), 0)


def test_errors_count_by_edit_distance_unless_glyphs_line_up(base, linear_run):
    assert differences("abcd", "bcd", aligned=True) == [(0, "a", "")]
    assert differences("ab", "axb", aligned=True) == [(1, "", "x")]
    for recognizer, errors in ((base, 2), (linear_run.recognizer, 8)):
        evaluation = Evaluation(recognizer.checkpoint.architecture)
        evaluation.add(Reading(Sample("", text="12345678"), "ok", "23456789"))
        assert evaluation.overall.wrong_letters == errors


def test_calibration_and_thresholds_by_hand(linear_run):
    evaluation = Evaluation(linear_run.recognizer.checkpoint.architecture)
    for confidence, right, wrong in ((0.95, 99, 1), (0.55, 40, 60)):
        for text in "a" * right + "b" * wrong:
            evaluation.add(Reading(Sample("", text="a"), "ok", text, confidence))
    figures = evaluation.to_dict()
    assert figures["calibration_error"] == pytest.approx((0.04 + 0.15) / 2, abs=1e-3)
    rows = [(x["threshold"], x["accepted"], x["too_few"]) for x in figures["thresholds"]]
    assert rows == [(None, 0, True), (0.95, 0.5, True), (0.95, 0.5, True), (0.95, 0.5, False)]
    assert wilson(1, 100) == pytest.approx((0.0018, 0.0545), abs=1e-4)


def test_unreadable_is_right_only_where_the_label_says_so(base):
    evaluation = Evaluation(base.checkpoint.architecture)
    for label in ("\ufffd", "12"):
        evaluation.add(Reading(Sample("", text=label), "unreadable"))
    assert (evaluation.overall.wrong_words, evaluation.overall.wrong_letters) == (1, 2)


def test_no_threshold_accepts_what_goes_to_review_for_another_cause(base):
    evaluation = Evaluation(base.checkpoint.architecture)
    evaluation.add(Reading(Sample("", text="1,200"), "review", "1,200", 0.99, problem="ambiguous"))
    evaluation.add(Reading(Sample("", text="7"), "unreadable"))
    assert evaluation.coverage() == []
    evaluation.add(Reading(Sample("", text="12"), "review", "12", 0.5))
    assert evaluation.coverage() == [(0.5, 1, 0)]


def test_the_threshold_decides_what_is_accepted(linear_run, words):
    lax, strict = (evaluate(linear_run.recognizer, words[:50], min_confidence=x) for x in (0, 0.9))
    assert lax.accepted.words == 50 > strict.accepted.words
