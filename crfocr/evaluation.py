"""Scores a recognizer on labelled data."""

import os
from collections.abc import Iterable

from crfocr.data import Sample, read_labelled
from crfocr.data.splits import with_folds
from crfocr.errors import CrfocrError, UsageError
from crfocr.metrics import Evaluation
from crfocr.recognizer import Recognizer, Request


def evaluate(
    recognizer: Recognizer,
    data: str | os.PathLike[str] | Iterable[Sample] | None = None,
    cells: int | None = None,
) -> Evaluation:
    """Without `data`, use the test data of the run that trained the model."""
    checkpoint = recognizer.checkpoint
    folds = checkpoint.provenance.test_folds if data is None else []
    data = checkpoint.provenance.test if data is None else data
    if data is None:
        raise UsageError("this model was trained without test data: name the data to score it on")
    if isinstance(data, str | os.PathLike):
        data = read_labelled(data, cut=checkpoint.model.shape.cut)
    if folds:
        data = (sample for sample in with_folds(data) if sample.fold in folds)
    evaluation = Evaluation(checkpoint)
    for reading in recognizer.stream(data, Request(cells=cells, letters=False, unaided=True)):
        evaluation.add(reading)
    if not evaluation.overall.words:
        raise CrfocrError("there are no samples to score")
    return evaluation
