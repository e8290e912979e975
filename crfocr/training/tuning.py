"""Starts a model from another one, so that it learns new data and keeps what it knew.

Data that lacks some letters would make a model forget them. So every checkpoint keeps a few
pictures of each letter, singly, and tuning rehearses random strings of those.
"""

import itertools
from collections import Counter, defaultdict

import numpy as np
import torch

from crfocr.checkpoint import Exemplars
from crfocr.data import Sample
from crfocr.data.preprocess import COLUMN, WIDTH_STEP
from crfocr.data.sample import Ink
from crfocr.model import Model
from crfocr.training.objective import in_batches, labelled

_EXEMPLAR_PIXELS = 1 << 18  # for all letters together, though each gets one exemplar at least
_MOST_EXEMPLARS = 16  # of one letter
_REHEARSED_LENGTH = 5


def inherit(model: Model, old: Model) -> None:
    """Copy the old weights in. New letters follow the old ones, and the blank stays last."""
    places = torch.arange(old.shape.labels)
    if not model.shape.cut:
        places[-1] = model.shape.labels - 1
    known = old.state_dict()
    for name, weights in model.state_dict().items():
        if weights.shape == known[name].shape:
            weights.copy_(known[name])
        else:  # only an axis of labels can have grown
            sizes = zip(weights.shape, known[name].shape, strict=True)
            axes = [torch.arange(size) if size == before else places for size, before in sizes]
            weights.zero_()[torch.meshgrid(*axes, indexing="ij")] = known[name]


@torch.no_grad()
def choose_exemplars(model: Model, samples: list[Sample]) -> Exemplars:
    frame = model.preprocess.height * (model.preprocess.width if model.shape.cut else 24)
    wanted = min(max(_EXEMPLAR_PIXELS // (frame * len(model.alphabet)), 1), _MOST_EXEMPLARS)
    random, chosen, counts = np.random.default_rng(0), [], Counter[str]()
    for index in random.permutation(len(samples)):
        if any(counts[letter] < wanted for letter in samples[index].text or ""):
            chosen.append(samples[index])
            counts.update(samples[index].text)

    found: dict[str, list[Ink]] = defaultdict(list)
    for batch in in_batches(model, chosen):
        for sample, edges in zip(batch, _letter_edges(model, batch), strict=True):
            for letter, (begin, end) in zip(
                sample.text or "", itertools.pairwise(edges), strict=False
            ):
                found[letter].append(sample.pixels[begin:end])
    # Shuffled within each letter, so that no training string can be put together again.
    return [
        (x, found[x][i]) for x in sorted(found) for i in random.permutation(len(found[x]))[:wanted]
    ]


def _letter_edges(model: Model, samples: list[Sample]) -> list[list[int]]:
    """The frame at which each letter begins, and the one after the last."""
    if model.shape.cut:
        return [list(range(len(sample.pixels) + 1)) for sample in samples]
    batch, labels, counts = labelled(model, samples)
    edges = []
    for states in model(batch).alignments(labels, counts).viterbi().cpu().numpy():
        states = states[states >= 0]
        centres = np.array(
            [np.flatnonzero(states == odd).mean() for odd in range(1, states[-1] + 1, 2)]
        )
        edges.append(
            [0, *((centres[:-1] + centres[1:]) // 2 + 1).astype(int).tolist(), len(states)]
        )
    return edges


def rehearsals(exemplars: Exemplars, samples: list[Sample], cut: bool, seed: int) -> list[Sample]:
    """Random strings of old letters, mostly of those that `samples` lack, if they lack any."""
    present = set("".join(sample.text or "" for sample in samples))
    odds = np.array([1.0 if letter in present else 3.0 for letter, _ in exemplars])
    if not (odds > 1).any():
        return []
    random, strings = np.random.default_rng(seed), []
    for _ in range(max(len(samples) // 2, len(exemplars) // 2)):
        picks = [
            exemplars[i] for i in random.choice(len(odds), _REHEARSED_LENGTH, p=odds / odds.sum())
        ]
        frames = np.concatenate([frames for _, frames in picks])
        if not cut:  # room for a blank after each letter, and one of the usual widths
            spare = _REHEARSED_LENGTH + -(len(frames) + _REHEARSED_LENGTH) % (WIDTH_STEP // COLUMN)
            frames = np.pad(frames, ((spare // 2, spare - spare // 2), (0, 0), (0, 0)))
        strings.append(Sample("<rehearsal>", frames, "".join(letter for letter, _ in picks)))
    return strings
