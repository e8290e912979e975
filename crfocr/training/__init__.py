"""A config in, a run folder out."""

from crfocr.training.loop import Progress
from crfocr.training.trainer import Result, train

__all__ = ["Progress", "Result", "train"]
