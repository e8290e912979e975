"""Fits, on validation data, how much letters, transitions and n-gram each count.

The weights maximise the probability of the true strings. That both keeps context from doing harm
and makes a confidence mean what it says.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
import torch

from crfocr.checkpoint import Checkpoint, Weights, digest
from crfocr.crf import Tables
from crfocr.data import Sample
from crfocr.language import search
from crfocr.training.objective import in_batches, labelled

Point = tuple[float, ...]

_SCORES = 200_000  # the search runs some fifty times, so on no more than this
_BEAM = 12
_SURPRISE = 7.0  # nats; a greater loss is most likely a wrong label, and counts only faintly
_STIFFNESS = 2.0  # the nats that it costs to move a weight by 1 from where it starts


@torch.no_grad()
def fit_weights(checkpoint: Checkpoint, samples: list[Sample]) -> Weights:
    model = checkpoint.model.eval()
    scores = sum(len(sample.pixels) for sample in samples) * model.shape.labels
    samples = samples[:: min(scores // _SCORES, len(samples) // 100) + 1]
    # A new text that recurs is still one example of the language that is to come.
    repeats = Counter(x.text for x in samples if digest(x.text or "") not in checkpoint.seen)
    losses = [_Loss(checkpoint, part, repeats) for part in in_batches(model, samples)]
    usual = np.array([weight for _, weight in checkpoint.weights])

    @cache
    def objective(point: Point) -> float:
        weights = Weights(**dict(zip(Weights.model_fields, point, strict=True)))
        return sum(loss(weights) for loss in losses) + _STIFFNESS * float(
            np.sum((point - usual) ** 2)
        )

    # Besides each weight alone: all together, and the n-gram with the prior that it replaces.
    ways = [(1, 0, 0, 0)]
    ways += [] if losses[0].tables.independent else [(0, 1, 0, 0), (1, 1, 0, 0)]
    ways += [(0, 0, 1, 1), (0, 0, 1, 0), (0, 0, 0, 1), (1, 0, 1, 1)] if checkpoint.context else []
    best = _descend(objective, tuple(usual.tolist()), np.array(ways))
    return Weights(**dict(zip(Weights.model_fields, best, strict=True)))


def _descend(objective: Callable[[Point], float], point: Point, ways: np.ndarray) -> Point:
    """Compass search: a beam's log Z has no gradient to follow."""
    lowest = np.array([0.1, 0, 0, 0])  # however poor the model, the picture has a say
    for size in (0.4, 0.2, 0.1, 0.05):
        for way in (*ways, *ways):
            for step in (size * way, -size * way):
                while objective(
                    trial := tuple((point + step).clip(lowest, 9).round(2).tolist())
                ) < objective(point):
                    point = trial
    return point


class _Loss:
    """Negative log-likelihood of a batch, as a function of the weights."""

    def __init__(
        self, checkpoint: Checkpoint, samples: list[Sample], repeats: Counter[str | None]
    ) -> None:
        batch, self.labels, self.counts = labelled(checkpoint.model, samples)
        self.checkpoint = checkpoint
        self.tables: Tables = checkpoint.model(batch)
        shares = [1 / max(repeats[sample.text], 1) for sample in samples]
        self.shares = torch.tensor(shares, device=self.labels.device)
        strings = self.labels.cpu().numpy(), np.array(self.counts)
        self.truths = {id(part): part.score(*strings) for part in checkpoint.context.values()}

    def __call__(self, weights: Weights) -> float:
        tables = self.tables.weighted(weights.letters, weights.transitions)
        log_p = tables.log_prob(self.labels, self.counts).double()
        if automata := replace(self.checkpoint, weights=weights).automata():
            log_p += sum(weight * self.truths[id(part)] for part, weight in automata)
            log_p += tables.log_partition() - search(tables, automata, _BEAM).log_z
        loss = -log_p.clamp(max=0)
        return float(
            self.shares.double() @ (loss.clamp(max=_SURPRISE) + (loss - _SURPRISE).relu().log1p())
        )
