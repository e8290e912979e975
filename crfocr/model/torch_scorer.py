"""Scores from the torch module itself: for training, GPUs, and models that have no graph."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Self

import numpy as np
import torch

from crfocr.crf.scores import Scores
from crfocr.image.framer import FramePixels
from crfocr.language.automaton import Weights, spans
from crfocr.model.checkpoint import Checkpoint, damage_reported
from crfocr.model.model import Model, choose_device


class TorchScorer:
    uses_torch = True
    batch_values = 1 << 23

    def __init__(self, model: Model) -> None:
        self.model = model
        framer, labels = model.architecture.framer, model.shape.labels
        trial = self._scores([np.zeros((2, framer.height, framer.width), np.uint8)])
        if trial.emissions.shape != (2, labels):
            raise ValueError("the features do not give a score for each frame and label")
        stacked = trial.transitions is not None and trial.transitions.ndim == 3
        self.values_a_frame = labels * labels if stacked else labels

    @classmethod
    def of(cls, checkpoint: Checkpoint, device: str, threads: int | None = None) -> Self:
        if threads:
            torch.set_num_threads(threads)
        place = choose_device(device)
        with damage_reported(checkpoint.path):
            return cls(model_of(checkpoint).to(place))

    def start(self, strings: Iterable[FramePixels]) -> Callable[[], Scores[Weights]]:
        network = self.model.shape.network
        score = self._by_length if network and network.sees == "line" else self._scores
        return partial(score, list(strings))

    @torch.no_grad()
    def _scores(self, strings: Sequence[FramePixels]) -> Scores[Weights]:
        scores: Scores[torch.Tensor] = self.model.eval()(self.model.batch(strings))
        return scores.map(lambda table: table.detach().cpu().numpy())

    def _by_length(self, strings: Sequence[FramePixels]) -> Scores[Weights]:
        """Lines go through a network together only if they are neighbours of one length."""
        lengths = np.array(list(map(len, strings)))
        order = lengths.argsort(kind="stable")
        scores = self._scores([strings[index] for index in order.tolist()])
        _, rows = spans(np.append(0, lengths[order].cumsum()), order.argsort())
        return scores.at(rows)


def model_of(checkpoint: Checkpoint) -> Model:
    with damage_reported(checkpoint.path), torch.random.fork_rng(devices=[]):
        model = Model(checkpoint.architecture)
        model.load_arrays(checkpoint.weights)
    return model.eval()
