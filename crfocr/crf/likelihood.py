"""The log-probability of strings under each topology, for training."""

import math

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from crfocr.crf import logspace
from crfocr.crf.chain import Chain
from crfocr.crf.packing import Packing
from crfocr.crf.scores import Scores


def log_partition(scores: Scores[Tensor], packing: Packing) -> Tensor:
    """log Z, which is the same under every topology."""
    if scores.independent:
        return packing.total(scores.emissions.logsumexp(1)[packing.source])
    return Chain.unpadded(scores, packing).log_partition()


def path_log_prob(scores: Scores[Tensor], packing: Packing, labels: Tensor) -> Tensor:
    if scores.independent:
        own = scores.emissions.log_softmax(1).gather(1, labels[:, None])[:, 0]
        return packing.total(own[packing.source]).float()
    return Chain.unpadded(scores, packing).log_prob(labels)


def ctc_log_prob(
    scores: Scores[Tensor], packing: Packing, strings: Tensor, counts: list[int]
) -> Tensor:
    """The last label is the blank."""
    if not scores.independent:
        return _sum_of_alignments(scores, packing, strings, counts) - log_partition(scores, packing)
    lengths = packing.lengths.tolist()
    columns = scores.emissions.log_softmax(1)
    if min(lengths) == max(lengths):
        columns = columns.unflatten(0, (len(lengths), -1)).transpose(0, 1)
    else:
        columns = pad_sequence(list(columns.split(lengths)))
    blank = columns.shape[2] - 1
    return -functional.ctc_loss(columns, strings, lengths, counts, blank, "none")  # type: ignore[arg-type]


def _sum_of_alignments(
    scores: Scores[Tensor], packing: Packing, strings: Tensor, counts: list[int]
) -> Tensor:
    """CTC's forward recursion with transitions. State 2i + 1 is letter i; even ones are blanks.

    alpha[t, s] = emissions[t, s] + log sum over d in 0, 1, 2 of
                  exp(alpha[t - 1, s - d] + transitions[s - d, s])
    """
    count, device = scores.emissions.shape[1], packing.device
    letters = pad_sequence(list(strings.split(counts)), batch_first=True, padding_value=count - 1)
    label = letters.new_full((len(counts), 2 * letters.shape[1] + 1), count - 1)
    label[:, 1::2] = letters
    before = _band(label, count - 1)
    # The blank between two letters may be skipped, unless it is all that keeps them apart.
    barred = torch.zeros_like(before, dtype=torch.bool)
    barred[:, 0] = before[:, 0] == label
    states = torch.arange(label.shape[1], device=device)
    lengths = torch.from_numpy(packing.lengths).to(device)
    first_row = lengths.cumsum(0) - lengths

    alpha = scores.emissions[first_row[:, None], label].masked_fill(states >= 2, -math.inf)
    if scores.start is not None:
        alpha = alpha + scores.start[label]
    for step in range(1, len(packing.sizes)):
        row = (first_row + lengths.clamp(max=step + 1) - 1)[:, None]
        ways = _band(alpha, -math.inf).masked_fill(barred, -math.inf)
        if scores.transitions is not None:
            place = (row[:, None],) if scores.transitions.ndim == 3 else ()
            ways = ways + scores.transitions[*place, before, label[:, None]]
        following = logspace.logsumexp(ways) + scores.emissions[row, label]
        alpha = torch.where((step < lengths)[:, None], following, alpha)
    if scores.stop is not None:
        alpha = alpha + scores.stop[label]
    final = 2 * torch.tensor(counts, device=device)[:, None]
    return logspace.logsumexp(alpha.masked_fill((states < final - 1) | (states > final), -math.inf))


def _band(values: Tensor, outside: float) -> Tensor:
    """(batch, 3, states): the values two states back, one back, and at each state."""
    return functional.pad(values, (2, 0), value=outside).unfold(1, values.shape[1], 1)
