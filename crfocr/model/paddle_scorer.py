"""Scores from PaddleOCR's network and from what tuning has added to it, without torch."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from crfocr.crf.scores import Scores
from crfocr.files import PADDLE
from crfocr.image.framer import FramePixels
from crfocr.image.paddle_framer import new_paddle_framer
from crfocr.language.automaton import Weights
from crfocr.model.architecture import Architecture, Frozen
from crfocr.model.checkpoint import Calibration, Checkpoint
from crfocr.model.paddle_files import graph_path
from crfocr.model.paddle_network import network_of, open_network
from crfocr.model.workers import Workers

_UNTUNED = Calibration(letters=0.8)
"""At 1, 7% of the `ok` readings of cursive words are wrong."""


class PaddleScorer:
    uses_torch = False
    batch_values = 1 << 24  # some thirty words, for which the search takes one pass

    def __init__(self, checkpoint: Checkpoint, threads: int | None) -> None:
        architecture = checkpoint.architecture
        assert architecture.frozen
        self.network, self.values_a_frame = network_of(architecture.frozen), architecture.labels
        self.head = self.network.head(architecture.alphabet)
        self.workers = Workers(threads)

    def start(self, strings: Sequence[FramePixels]) -> Callable[[], Scores[Weights]]:
        running = self.workers.start(self._hidden, strings)
        return lambda: Scores(np.concatenate(running()) @ self.head.T)

    def _hidden(self, frames: FramePixels) -> Weights:
        """With a last value of 1, for the bias."""
        columns = self.network.columns(frames)
        hidden = columns[:, 1 - self.head.shape[1] :]
        return np.pad(hidden, ((0, 0), (0, 1)), constant_values=1)


def untuned(name: str | os.PathLike[str]) -> Checkpoint:
    """The model as its makers left it."""
    path, network = graph_path(name), open_network(name)
    source = PADDLE if name == PADDLE else os.path.abspath(path)
    architecture = Architecture(
        alphabet="".join(filter(str.isascii, network.letters)) or network.letters[0],
        framer=new_paddle_framer(),
        features=(PADDLE,),
        frozen=Frozen(source=source, digest=network.digest),
        pool=False,
    )
    return Checkpoint(architecture, {}, _UNTUNED, {})


def with_all_letters(checkpoint: Checkpoint) -> Checkpoint:
    """A checkpoint lists the letters that it was tuned with. The network's others follow them."""
    architecture, frozen = checkpoint.architecture, checkpoint.architecture.frozen
    if not frozen or not frozen.other_letters:
        return checkpoint
    letters = "".join(dict.fromkeys(architecture.alphabet + network_of(frozen).letters))
    return replace(
        checkpoint,
        architecture=architecture.model_copy(update={"alphabet": letters}),
        context={name: replace(x, labels=len(letters)) for name, x in checkpoint.context.items()},
    )
