"""Files in, samples out; and samples in, frames for a model out."""

from crfocr.data.preprocess import Prepared, Preprocess
from crfocr.data.sample import Sample
from crfocr.data.sources import Input, read_labelled, read_samples

__all__ = ["Input", "Prepared", "Preprocess", "Sample", "read_labelled", "read_samples"]
