"""Scores a recognizer on labelled data."""

import os
from collections.abc import Callable, Iterable, Iterator

from crfocr.data.sample import Sample
from crfocr.data.sources import read_labelled
from crfocr.data.splits import FOLDS, fold_of
from crfocr.errors import CrfocrError, UsageError
from crfocr.evaluation.metrics import Evaluation
from crfocr.image.framer import Framer
from crfocr.model.provenance import Provenance, TestData
from crfocr.reading.options import MIN_CONFIDENCE, Options
from crfocr.reading.recognizer import Recognizer


def evaluate(
    recognizer: Recognizer,
    data: str | os.PathLike[str] | Iterable[Sample] | None = None,
    cells: int | None = None,
    on_progress: Callable[[int], None] = lambda done: None,
    min_confidence: float = MIN_CONFIDENCE,
) -> Evaluation:
    """Without `data`, use the test data of the run that trained the model."""
    provenance = Provenance.of(recognizer.checkpoint)
    if data is None:
        if provenance.test is None:
            raise UsageError(
                "this model has no test data, or has left the run folder that names it: "
                "name the data to score it on"
            )
        data = _test_samples(provenance.test, recognizer.framer)
    elif isinstance(data, str | os.PathLike):
        data = read_labelled(data, letter_folders=recognizer.framer.cuts_letters)
    evaluation = Evaluation(recognizer.checkpoint.architecture, provenance.seen)
    options = Options(min_confidence=min_confidence, cells=cells, letters=False, greedy=True)
    for batch in recognizer.batches(data, options):
        for reading in batch:
            evaluation.add(reading)
        on_progress(evaluation.overall.words)
    if not evaluation.overall.words:
        raise CrfocrError("there are no samples to score")
    return evaluation


def _test_samples(test: TestData, framer: Framer) -> Iterator[Sample]:
    for path in test.paths:
        for place, sample in enumerate(read_labelled(path, letter_folders=framer.cuts_letters)):
            if test.dealt_in_turn and sample.fold is None:
                sample = sample._replace(fold=place % FOLDS)
            if not test.folds or fold_of(sample) in test.folds:
                yield sample
