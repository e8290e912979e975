"""All the ways a string can lie over more columns than it has letters.

The last label is the blank. A labelling of the columns spells the string that is left when
repeats are merged and blanks dropped.
"""

import math

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from crfocr.crf.chain import Chain


def alignments(
    emissions: Tensor,
    lengths: Tensor,
    strings: list[Tensor],
    transitions: Tensor,
    start: Tensor | None = None,
    stop: Tensor | None = None,
) -> Chain:
    """A chain whose paths are the alignments of `strings`, with the scores of those labellings.

    Emissions are (batch, columns, labels). State 2i + 1 is letter i; even states are the blanks
    around the letters. So log Z sums the alignments, and Viterbi places the letters.
    """
    size, columns, count = emissions.shape
    letters = pad_sequence(strings, batch_first=True, padding_value=count - 1)
    labels = letters.new_full((size, 2 * letters.shape[1] + 1), count - 1)
    labels[:, 1::2] = letters
    states = torch.arange(labels.shape[1], device=labels.device)
    jump = states - states[:, None]
    # The blank between two letters may be skipped, unless it is all that keeps them apart.
    allowed = (jump == 0) | (jump == 1) | ((jump == 2) & (labels[:, :, None] != labels[:, None]))
    links = transitions[labels[:, :, None], labels[:, None]].masked_fill(~allowed, -math.inf)

    def ends(scores: Tensor | None, possible: Tensor) -> Tensor:
        scores = emissions.new_zeros(count) if scores is None else scores
        return scores[labels].masked_fill(~possible, -math.inf)

    final = labels.new_tensor([2 * len(string) for string in strings])[:, None]
    scores = emissions.gather(2, labels[:, None].expand(-1, columns, -1))
    scores[:, 0] += ends(start, states < 2)
    scores[torch.arange(size), lengths - 1] += ends(stop, (states == final) | (states == final - 1))
    return Chain(scores, links[:, None], lengths)
