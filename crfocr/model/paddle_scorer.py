"""Scores from PaddleOCR's network and from what stands on top of it, without torch."""

import itertools
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from crfocr.alphabet import UNREADABLE
from crfocr.crf.scores import Scores
from crfocr.files import PADDLE
from crfocr.image.framer import FramePixels
from crfocr.language.automaton import Indices, Weights
from crfocr.model.checkpoint import Checkpoint, damage_reported
from crfocr.model.paddle_layers import (
    EMPTY,
    KEPT,
    SPOILED,
    TEXT,
    corrected,
    guard_input,
    guard_scores,
)
from crfocr.model.paddle_network import network_of
from crfocr.model.tensor_file import under
from crfocr.model.workers import Workers

_UNMET = 3.0  # nats against a letter that tuning met in no label and no misreading
_SURELY_SPOILED = 4.0  # log-odds, below which the guard casts doubt but leaves the text
_NEARLY_EVEN = -0.2


class PaddleScorer:
    uses_torch = False
    batch_values = 1 << 24  # some forty words

    def __init__(self, checkpoint: Checkpoint, threads: int | None) -> None:
        architecture, framer = checkpoint.architecture, checkpoint.architecture.framer
        assert architecture.frozen
        self.network, self.values_a_frame = network_of(architecture.frozen), architecture.labels
        self.head = self.network.head(architecture.alphabet)
        self.unreadable = architecture.alphabet.find(UNREADABLE)
        weights = {name: x.astype(np.float32) for name, x in checkpoint.weights.items()}
        self.correction = under(f"{PADDLE}.correction", weights)
        self.guard = under(f"{PADDLE}.guard", weights)
        self.workers = Workers(threads)
        with damage_reported(checkpoint.path):
            self.start([np.zeros((2, framer.height, framer.width))])()

    def start(self, strings: Iterable[FramePixels]) -> Callable[[], Scores[Weights]]:
        ahead, behind = itertools.tee(strings)
        running, each = self.workers.start(self.network.columns, ahead), list(behind)
        return lambda: Scores(self._emissions(running(), each))

    def _emissions(self, each: list[Weights], strings: Sequence[FramePixels]) -> Weights:
        columns, lengths = np.concatenate(each), np.array(list(map(len, strings)))
        hidden = columns[:, self.network.pooled :]
        emissions: Weights = np.pad(hidden, ((0, 0), (0, 1)), constant_values=1) @ self.head.T
        if self.correction and self.correction["out"].any():
            self._correct(emissions, columns, lengths)
        if self.guard and self.guard["out"].any():
            self._guard(emissions, np.concatenate(list(map(guard_input, each, strings))), lengths)
        return emissions

    def _correct(self, emissions: Weights, columns: Weights, lengths: Indices) -> None:
        """Tuning shares out anew the probability of its own labels. It knows nothing of others."""
        own = [*range(len(self.correction["head"]) - 1), -1]
        hidden = columns[:, self.network.pooled :]
        tuned = corrected(hidden, self.head[own], columns, lengths, self.correction, KEPT)
        emissions[:, own] = tuned + _log_total(emissions[:, own]) - _log_total(tuned) + _UNMET

    def _guard(self, emissions: Weights, inputs: Weights, lengths: Indices) -> None:
        ends = lengths.cumsum()
        sums = np.add.reduceat(guard_scores(inputs, self.guard), ends - lengths)
        kinds = (sums / lengths[:, None]).T
        emissions[:, -1] += np.logaddexp(kinds[EMPTY] - kinds[TEXT], 0).repeat(lengths)
        odds = kinds[SPOILED] - np.logaddexp(kinds[TEXT], kinds[EMPTY])
        odds = odds.clip(max=_NEARLY_EVEN) + (odds - _SURELY_SPOILED).clip(min=0)
        # The last frame is padding, so this one label there has just these odds against the blank.
        emissions[ends - 1, self.unreadable] = emissions[ends - 1, -1] + odds


def _log_total(scores: Weights) -> Weights:
    best = scores.max(1, keepdims=True)
    total: Weights = best + np.log(np.exp(scores - best).sum(1, keepdims=True))
    return total
