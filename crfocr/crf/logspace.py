"""The forward recursion in float64 logarithms: slow, but right for any scores.

Autograd differentiates it, to any order.
"""

import math

import torch
from torch import Tensor

from crfocr.crf.arrays import peaks
from crfocr.crf.packed import PackedScores

_FLOAT64_RANGE = 700  # exp(-700) is still a normal float64


def evaluate(packed: PackedScores, labels: Tensor | None) -> Tensor:
    """log Z of each sequence or, given packed labels, their log-probability."""
    dtype, packing = packed.scores.emissions.dtype, packed.packing
    packed = packed._replace(scores=packed.scores.map(Tensor.double))
    rows: Tensor = packed.packed_emissions()
    shifts: Tensor = peaks(rows)
    rows -= shifts
    packed.add_ends(rows)
    transitions, picks = packed.transitions, packed.picks()
    if shared := packed.matrix is None:
        headroom = _FLOAT64_RANGE - _spread(transitions.flatten())
        shift = _peak(transitions.flatten(), 0)
        factors = (transitions - shift).exp()

    # alpha[t, k] = emissions[t, k] + log sum over j of exp(alpha[t - 1, j] + transitions[j, k])
    alpha, *later = rows.split(packing.sizes)
    alphas = [alpha]
    for step, emissions in enumerate(later):
        alpha = alpha[: len(emissions)]
        if shared and _spread(alpha) < headroom:
            # Nothing underflows here, as when -inf rules out some pairs among modest scores.
            peak = _peak(alpha, 1)
            alpha = _log((alpha - peak).exp() @ factors) + peak + shift
        else:
            matrices = transitions if picks is None else transitions[picks[step]]
            alpha = logsumexp(alpha.unsqueeze(2) + matrices)
        alpha = alpha + emissions
        alphas.append(alpha)

    ends = logsumexp(torch.cat(alphas)[packing.last])
    log_z = rows.new_zeros(len(packing.lengths)).index_add(0, packing.order[: packing.filled], ends)
    if labels is None:
        return (log_z + packing.total(shifts[:, 0])).to(dtype)
    score: Tensor = packing.total(packed.path_scores(rows, packed.path(labels)))
    log_p = score - log_z.masked_fill(log_z == -math.inf, 0)
    return (log_p - log_p.detach().clamp(min=0)).to(dtype)  # rounding must not lift it above 0


def _peak(scores: Tensor, dim: int) -> Tensor:
    peak = scores.detach().amax(dim, keepdim=True)
    return peak.masked_fill(peak == -math.inf, 0)


def _spread(scores: Tensor) -> float:
    """The widest gap between two possible scores of one row."""
    gaps = _peak(scores, -1) - scores.detach()
    return float(gaps.masked_fill(gaps == math.inf, 0).max())


def _log(values: Tensor) -> Tensor:
    """log, with gradient 0 instead of NaN where the value is 0."""
    impossible = values == 0
    return values.masked_fill(impossible, 1).log().masked_fill(impossible, -math.inf)


def logsumexp(scores: Tensor) -> Tensor:
    """Over axis 1. Unlike torch's, it has a gradient where all scores are -inf."""
    peak = _peak(scores, 1)
    return _log((scores - peak).exp().sum(1)) + peak.squeeze(1)
