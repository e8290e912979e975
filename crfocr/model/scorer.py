"""What the reading path asks of a model, wherever that runs."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Protocol

from crfocr.crf.scores import Scores
from crfocr.files import BASE, CHECKPOINT, PADDLE
from crfocr.image.framer import FramePixels
from crfocr.language.automaton import Weights
from crfocr.model import onnx_scorer
from crfocr.model.checkpoint import SHIPPED, Checkpoint


class Scorer(Protocol):
    uses_torch: bool
    batch_values: int
    """How many pixels and scores make a batch."""
    values_a_frame: int

    def start(self, strings: Iterable[FramePixels]) -> Callable[[], Scores[Weights]]:
        """Begin to score, perhaps in the background. The result gives the scores, end to end."""


def open_model(
    name: str | os.PathLike[str], device: str, threads: int | None
) -> tuple[Checkpoint, Scorer]:
    if onnx_scorer.is_exported(Path(name)):
        return onnx_scorer.open_exported(Path(name), device, threads)
    checkpoint = load_checkpoint(name)
    if checkpoint.path == SHIPPED and device in ("auto", "cpu"):
        return checkpoint, onnx_scorer.with_int8_graph(checkpoint, threads)
    return ready(checkpoint, device, threads)


def load_checkpoint(name: str | os.PathLike[str]) -> Checkpoint:
    """One of ours, or one that stands for a PaddleOCR model."""
    path = Path(name)
    if name == BASE or (name != PADDLE and (path / CHECKPOINT).exists()):
        return Checkpoint.load(name)
    if name == PADDLE or path.suffix.lower() == ".onnx" or any(path.glob("*.onnx")):
        from crfocr.model.paddle_checkpoint import untuned

        return untuned(name)
    return Checkpoint.load(name)


def ready(checkpoint: Checkpoint, device: str, threads: int | None) -> tuple[Checkpoint, Scorer]:
    """The checkpoint with every letter that it can read, and its scorer."""
    if checkpoint.architecture.frozen:
        from crfocr.model.paddle_checkpoint import with_all_letters

        checkpoint = with_all_letters(checkpoint)
    return checkpoint, scorer_for(checkpoint, device, threads)


def scorer_for(checkpoint: Checkpoint, device: str, threads: int | None) -> Scorer:
    """ONNX Runtime takes what it can, since it starts at once. All else needs torch."""
    if checkpoint.architecture.frozen:
        from crfocr.model.paddle_scorer import PaddleScorer

        return PaddleScorer(checkpoint, threads)
    if device in ("auto", "cpu") and onnx_scorer.has_graph(checkpoint.architecture):
        return onnx_scorer.with_shipped_graph(checkpoint, threads)
    from crfocr.model.torch_scorer import TorchScorer

    return TorchScorer.of(checkpoint, device, threads)
