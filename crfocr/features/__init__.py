"""Frames in, scores out. A model adds up the scores of its features."""

from crfocr.features import conv, indicators
from crfocr.features.base import Batch, Feature, Shape, build, register
from crfocr.features.scores import Scores

__all__ = ["Batch", "Feature", "Scores", "Shape", "build", "conv", "indicators", "register"]
