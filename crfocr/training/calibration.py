"""Fits, on validation data, how much letters, transitions and n-gram each count.

The weights maximise the probability of the true strings. That both keeps context from doing harm
and makes a confidence mean what it says.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray

from crfocr.alphabet import UNREADABLE
from crfocr.crf.likelihood import log_partition
from crfocr.crf.packing import Packing
from crfocr.data.sample import Example
from crfocr.data.splits import digest
from crfocr.language.lattice import Beam, Graph, build_lattice, in_parts
from crfocr.language.search import search
from crfocr.model.checkpoint import Calibration, Checkpoint
from crfocr.model.torch_scorer import TorchScorer
from crfocr.reading.recognizer import Framed
from crfocr.training.objective import in_batches

Point = tuple[float, ...]
Losses = NDArray[np.float64]

_SCORES = 200_000  # the search runs some fifty times, so on no more than this
_FEWEST_EXAMPLES = 100  # however long they are
_BEAM = Beam(width=12, margin=9.0)
_SURPRISE = 7.0  # nats; a greater loss is most likely a wrong label, and counts only faintly
# The nats that it costs to move a weight by 1. A tuned model starts from weights that were fitted.
_STIFFNESS, _TUNED_STIFFNESS = 2.0, 20.0
_LOWEST, _HIGHEST = np.array([0.1, 0, 0, 0]), 9  # however poor the model, the picture has a say


def calibrate(
    checkpoint: Checkpoint,
    scorer: TorchScorer,
    validation: Sequence[Framed],
    seen: Collection[int],
    tuned: bool,
) -> Calibration:
    """`seen` has the digest of each training text."""
    examples = [
        Example(frames.pixels, text.replace(" ", "") if frames.spaces else text)
        for sample, frames in validation
        # No one string is true of an unreadable picture.
        if (text := sample.text) is not None and text != UNREADABLE and len(frames.pixels)
    ]
    scores = sum(len(x.frames) for x in examples) * checkpoint.architecture.labels
    examples = examples[:: min(scores // _SCORES, len(examples) // _FEWEST_EXAMPLES) + 1]
    # A new text that recurs is still one example of the language that is to come.
    repeats = Counter(x.text for x in examples if digest(x.text) not in seen)
    batches = [
        (_Batch(checkpoint, scorer, part), np.array([1 / (repeats[x.text] or 1) for x in part]))
        for fits in (True, False)
        for part in in_batches(scorer.model, (x for x in examples if _fits(x, scorer) == fits))
    ]
    usual = np.array([weight for _, weight in checkpoint.calibration])
    stiffness = _TUNED_STIFFNESS if tuned else _STIFFNESS

    @cache
    def objective(point: Point) -> float:
        total = stiffness * np.sum((point - usual) ** 2)
        for batch, shares in batches:
            losses = batch.losses(_calibration(point))
            total += shares @ (losses.clip(max=_SURPRISE) + np.log1p((losses - _SURPRISE).clip(0)))
        return float(total)

    # Besides each weight alone: all together, and the n-gram with the prior that it replaces.
    ways = [(1, 0, 0, 0)]
    if not all(batch.scores.independent for batch, _ in batches):
        ways += [(0, 1, 0, 0), (1, 1, 0, 0)]
    if checkpoint.context:
        ways += [(0, 0, 1, 1), (0, 0, 1, 0), (0, 0, 0, 1), (1, 0, 1, 1)]
    return _calibration(_descend(objective, tuple(usual.tolist()), np.array(ways)))


def _calibration(point: Point) -> Calibration:
    return Calibration(**dict(zip(Calibration.model_fields, point, strict=True)))


def _fits(example: Example, scorer: TorchScorer) -> bool:
    model = scorer.model
    known = set(example.text).issubset(model.alphabet.letters)
    return known and model.topology.can_spell(example.text, len(example.frames))


def _descend(objective: Callable[[Point], float], point: Point, ways: np.ndarray) -> Point:
    """Compass search: a beam's log Z has no gradient to follow."""
    for size in (0.4, 0.2, 0.1, 0.05):
        for way in (*ways, *ways):
            for step in (size * way, -size * way):
                while True:
                    trial = tuple((point + step).clip(_LOWEST, _HIGHEST).round(2).tolist())
                    if objective(trial) >= objective(point):
                        break
                    point = trial
    return point


class _Batch:
    """Examples that the model can all spell, or none of which it can."""

    def __init__(self, checkpoint: Checkpoint, scorer: TorchScorer, part: list[Example]) -> None:
        self.checkpoint, self.fit = checkpoint, _fits(part[0], scorer)
        self.alphabet, self.topology = scorer.model.alphabet, scorer.model.topology
        self.scores = scorer.start([example.frames for example in part])()
        self.lengths = np.array([len(example.frames) for example in part])
        self.packing = Packing(self.lengths, torch.device("cpu"))
        self.strings = self.alphabet.encode([example.text for example in part])
        self.truth_under = cache(lambda automaton: automaton.score(*self.strings))

    def losses(self, calibration: Calibration) -> Losses:
        scores = self.scores.weighted(calibration.letters, calibration.transitions)
        context = replace(self.checkpoint, calibration=calibration).weighted_context()
        graph = Graph(self.topology, context)
        if not self.fit:  # as when a letter was cut in two: all that can be asked for is doubt
            found = search(scores, self.lengths, self.alphabet, graph, _BEAM)
            confidence = np.exp([x.best[0].score - x.log_z for x in found])
            return np.asarray(-np.log((1 - confidence).clip(min=1e-9)))
        tables, (labels, counts) = scores.map(torch.from_numpy), self.strings
        strings = torch.from_numpy(labels)
        log_p = self.topology.log_prob(tables, self.packing, strings, counts.tolist()).double()
        losses: Losses = -log_p.numpy()
        if context:
            parts = in_parts(scores, self.lengths, _BEAM)
            losses += np.concatenate([build_lattice(*part, graph, _BEAM).log_z for part in parts])
            losses -= log_partition(tables, self.packing).numpy()
            losses -= sum(weight * self.truth_under(automaton) for automaton, weight in context)
        return losses.clip(min=0)
