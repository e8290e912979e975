import pytest

from crfocr import Reading, Sample
from crfocr.cli.render import print_tables
from crfocr.evaluation import plots, summary
from crfocr.evaluation.metrics import Evaluation


def evaluation_of(recognizer, *pairs):
    evaluation = Evaluation(recognizer.checkpoint.architecture)
    for label, text in pairs:
        evaluation.add(Reading(Sample("", text=label), "ok", text, 0.95))
    return evaluation


def test_a_confusion_of_digits_stands_apart_from_its_count(base, capsys):
    evaluation = evaluation_of(base, *[("71", "77")] * 12, ("305", "35"))
    print_tables(summary.tables(evaluation.to_dict()))
    printed = capsys.readouterr().out
    assert "true\tread as\ttimes\n1\t7\t12\n0\t∅\t1\n∅ is no letter" in printed
    assert "␣" not in printed
    assert "Calibration error is" in printed and "By letters alone," in printed


@pytest.mark.parametrize(
    ("pairs", "cells"),
    [
        ([("71", "77"), ("1", "x")], {(1, 0, "1"), (2, 0, "1")}),
        ([("1", "1")], set()),
        ([("", "")], set()),
    ],
)
def test_the_matrix_has_rows_for_true_letters_and_counts_in_its_cells(base, pairs, cells):
    figure = plots.confusion_figure(evaluation_of(base, *pairs))
    (axes,) = figure.axes
    assert "x" not in [label.get_text() for label in axes.get_yticklabels()]
    assert {(*text.get_position(), text.get_text()) for text in axes.texts} == cells
    assert plots.png(figure)
