"""New strings in the writers' own hands: the start of one labelled line, and the end of another.

On a hundred labels, a network otherwise learns the lines by heart instead of their letters.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch.nn import functional

from crfocr.alphabet import UNREADABLE, Labels
from crfocr.crf.topology import CTC
from crfocr.data.sample import Example
from crfocr.image.framer import FramePixels
from crfocr.language.automaton import Weights
from crfocr.model.model import Model
from crfocr.model.torch_scorer import TorchScorer
from crfocr.training.stream import Source

_MOST = 200  # an epoch, and lines to cut: more labels need less of this
_WORST_FIT = 4.0  # nats a letter; beyond, the model cannot tell where the letters lie


class _Line(NamedTuple):
    frames: FramePixels
    text: str
    cuts: list[int]
    """The frame at which each letter but the first begins."""


def spliced(examples: Sequence[Example], model: Model) -> list[Source]:
    """The `model` that is to be tuned says where the letters lie."""
    scorer, lines = TorchScorer(model), []
    cuttable = [x for x in examples if len(x.text) > 1 and UNREADABLE not in x.text]
    for frames, text in cuttable[:: len(cuttable) // (2 * _MOST) + 1]:
        labels, _ = model.alphabet.encode([text])
        centres, loss = _aligned(scorer.start([frames])().emissions, labels)
        if loss < _WORST_FIT * len(text):
            middles = (centres[:-1] + centres[1:]) / 2
            lines.append(_Line(frames, text, [int(x) + 1 for x in middles]))
    return [Source(partial(_joined, lines), min(len(lines), _MOST))] if len(lines) > 1 else []


@torch.enable_grad()
def _aligned(emissions: Weights, labels: Labels) -> tuple[Weights, float]:
    """The mean frame of each letter over all alignments, and the loss of the string."""
    # Each letter gets a column of its own, so that twins are told apart. The blank is the last.
    log_p = torch.from_numpy(emissions).log_softmax(1)[:, [*labels, -1]].requires_grad_()
    count = len(labels)
    loss = functional.ctc_loss(
        log_p, torch.arange(count), torch.tensor(len(log_p)), torch.tensor(count), count, "sum"
    )
    (gradient,) = torch.autograd.grad(loss, log_p)
    posterior = (log_p.detach().exp() - gradient)[:, :-1].numpy()
    return np.arange(len(posterior)) @ posterior / posterior.sum(0), loss.item()


def _joined(lines: Sequence[_Line], random: Generator) -> Example:
    left, right = (lines[index] for index in random.integers(len(lines), size=2))
    i, j = (int(random.integers(len(line.cuts))) for line in (left, right))
    frames = np.concatenate([left.frames[: left.cuts[i]], right.frames[right.cuts[j] :]])
    text = " ".join((left.text[: i + 1] + right.text[j + 1 :]).split())
    return Example(frames, text) if CTC.can_spell(text, len(frames)) else Example(*left[:2])
