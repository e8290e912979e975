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
_DASH = "一"  # the Chinese for one, as which a dash is often read
_DROPPED = 3.0  # nats against a string with a dropped letter, as against one that breaks a pattern
_MARK = 6.0  # more, if that is a mark or a space: labels leave out the dash after an amount


class PaddleScorer:
    uses_torch = False
    batch_values = 1 << 24  # some forty words

    def __init__(self, checkpoint: Checkpoint, threads: int | None) -> None:
        architecture, framer = checkpoint.architecture, checkpoint.architecture.framer
        assert architecture.frozen
        self.network, self.values_a_frame = network_of(architecture.frozen), architecture.labels
        self.head = self.network.head(architecture.alphabet)
        self.dropped = None
        if not architecture.frozen.other_letters:
            others = "".join(x for x in self.network.letters if x not in architecture.alphabet)
            self.dropped = self.network.head(others)[:-1]
            self.dropped[:, -1] -= [0 if x.isalnum() and x != _DASH else _MARK for x in others]
        self.unreadable = architecture.alphabet.find(UNREADABLE)
        weights = {name: x.astype(np.float32) for name, x in checkpoint.weights.items()}
        self.correction = under(f"{PADDLE}.correction", weights)
        self._is_tuned = bool(self.correction and self.correction["out"].any())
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
        doubt = self._doubt(emissions, each)
        if self._is_tuned:
            self._correct(emissions, columns, lengths)
        if self.guard and self.guard["out"].any():
            inputs = np.concatenate(list(map(guard_input, each, strings, strict=True)))
            self._guard(emissions, inputs, lengths)
        if doubt is not None:  # in the last frame, as the guard's is
            last = lengths.cumsum() - 1
            guarded, blank = emissions[last, self.unreadable], emissions[last, -1]
            doubted = np.minimum(np.logaddexp(guarded, blank + doubt), blank + _NEARLY_EVEN)
            emissions[last, self.unreadable] = np.maximum(guarded, doubted)
        return emissions

    def _doubt(self, emissions: Weights, each: list[Weights]) -> Weights | None:
        """For each string, the log-odds that it has a letter which `data.alphabet` dropped."""
        if self.dropped is None or not len(self.dropped):
            return None
        matrix, bias = self.dropped[:, :-1].T, self.dropped[:, -1]
        # String by string, since a batch is sized for the few letters that are kept.
        others = np.concatenate([_log_total(x[:, -len(matrix) :] @ matrix + bias) for x in each])
        own = _log_total(emissions) + (_UNMET if self._is_tuned else 0)
        starts = np.cumsum([0, *map(len, each[:-1])])
        surprise = np.add.reduceat(np.logaddexp(others - own, 0)[:, 0], starts).clip(min=1e-9)
        odds: Weights = surprise + np.log(-np.expm1(-surprise)) - _DROPPED
        return odds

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
