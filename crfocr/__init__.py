"""Train conditional random fields to read short strings from pictures."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from crfocr.crf.chain import CRF as CRF
    from crfocr.crf.chain import Chain as Chain
    from crfocr.crf.scores import Scores as Scores
    from crfocr.data.sample import Sample as Sample
    from crfocr.data.sources import read_samples as read_samples
    from crfocr.errors import CrfocrError as CrfocrError
    from crfocr.evaluation.evaluate import evaluate as evaluate
    from crfocr.forms.form import Form as Form
    from crfocr.model.feature import Batch as Batch
    from crfocr.model.feature import Feature as Feature
    from crfocr.model.feature import register as register
    from crfocr.reading.reading import Reading as Reading
    from crfocr.reading.recognizer import Recognizer as Recognizer
    from crfocr.training.run import train as train

# Imported on first use, so that reading does not wait for torch.
_HOMES = {
    "CRF": "crf.chain",
    "Chain": "crf.chain",
    "Scores": "crf.scores",
    "Sample": "data.sample",
    "read_samples": "data.sources",
    "CrfocrError": "errors",
    "evaluate": "evaluation.evaluate",
    "Form": "forms.form",
    "Batch": "model.feature",
    "Feature": "model.feature",
    "register": "model.feature",
    "Reading": "reading.reading",
    "Recognizer": "reading.recognizer",
    "train": "training.run",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'crfocr' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"crfocr.{_HOMES[name]}"), name)
    return globals()[name]
