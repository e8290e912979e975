"""Train conditional random fields to read short strings from pictures."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from crfocr.crf import CRF as CRF
    from crfocr.crf import Chain as Chain
    from crfocr.data import Sample as Sample
    from crfocr.data import read_samples as read_samples
    from crfocr.errors import CrfocrError as CrfocrError
    from crfocr.evaluation import evaluate as evaluate
    from crfocr.features import Batch as Batch
    from crfocr.features import Feature as Feature
    from crfocr.features import Scores as Scores
    from crfocr.features import register as register
    from crfocr.reading import Reading as Reading
    from crfocr.recognizer import Recognizer as Recognizer
    from crfocr.training import train as train

# Imported on first use, so that `crfocr --help` does not wait for torch.
_HOMES = {
    "CRF": "crf",
    "Chain": "crf",
    "Sample": "data",
    "read_samples": "data",
    "CrfocrError": "errors",
    "evaluate": "evaluation",
    "Batch": "features",
    "Feature": "features",
    "Scores": "features",
    "register": "features",
    "Reading": "reading",
    "Recognizer": "recognizer",
    "train": "training",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'crfocr' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"crfocr.{_HOMES[name]}"), name)
    return globals()[name]
