"""A cheap guess at the inverse Hessian of the objective, at the weights that the model has.

The indicator weights of one label, or of one pair, form a block. Its curvature is the second
moment of the inputs, each position counting by how much the model doubts that label there.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from crfocr.crf.chain import Chain
from crfocr.model.indicators import Label, Pair
from crfocr.training.design import Design, design, places_of
from crfocr.training.objective import Labelled, Objective

# Typical sums of p(1 - p), for each true occurrence: where it is true, and where it is a rival.
_OWN, _RIVAL = 0.1, 0.05
_DOUBT = _OWN + _RIVAL
_PAIR_DOUBT = 2 * _DOUBT  # either label of a pair may be in doubt
_LEAST_DOUBT = 0.02  # so that what the model is sure of, rightly or not, still has curvature
_DRAWS_AN_INPUT = 16  # positions from which a block is estimated; more do not help
_DRAWS_A_POSITION = 2  # in all blocks together, so that wide inputs cost no more than they save
_CHEAP = 1 << 29  # multiplications, which may be spent however few the positions are
_LARGEST = 1 << 25  # values in all blocks; past this, one block serves every label


class _Blocks(NamedTuple):
    places: Tensor
    """(labels or pairs, inputs): where each weight lies in the vector of all weights."""
    inverses: Tensor


class _Trades(NamedTuple):
    """Raising all transitions into a label and lowering its bias changes the score only where a
    string begins; likewise out of a label, where one ends. Blocks cannot see how flat that is."""

    places: Tensor
    """(trades, labels + 1): the transitions of each, then the bias."""
    signs: Tensor
    curvatures: Tensor


class Preconditioner:
    @torch.no_grad()
    def __init__(self, objective: Objective, sample: Labelled) -> None:
        model = objective.model
        self.share = len(sample.labels) / objective.letters
        self.ridge = max(2 * objective.l2, 0.01)
        self.otherwise = 1 / (_DOUBT * objective.letters / model.shape.labels + self.ridge)
        self.centred = not objective.absent
        self.blocks = []
        if labels := design(objective, sample, order=1):
            p = Chain.unpadded(model(sample.batch), sample.batch.packing).marginals()
            doubts = p * (1 - p)
            doubts[torch.arange(len(p), device=p.device), labels.owner] += _LEAST_DOUBT
            self.blocks.append(self._inverted(labels, _label_curvature(labels.inputs, doubts)))
        if pairs := design(objective, sample, order=2):
            self.blocks.append(self._inverted(pairs, _pair_curvature(pairs)))
        self.trades = self._trades(objective, sample) if self.blocks and self.centred else None

    def __call__(self, vector: Tensor) -> Tensor:
        result = vector * self.otherwise
        for places, inverses in self.blocks:
            solved = self._centre(vector.take(places)).unsqueeze(1) @ inverses
            result.put_(places, self._centre(solved.squeeze(1)))
        if self.trades:
            places, signs, curvatures = self.trades
            amounts = vector.take(places) @ signs / curvatures
            result.index_add_(0, places.flatten(), amounts.outer(signs).flatten())
        return result

    def _centre(self, weights: Tensor) -> Tensor:
        """Adding the same to all labels changes only the penalty, so is never worth a step."""
        return weights - weights.mean(0) if self.centred else weights

    def _inverted(self, design: Design, curvature: Tensor) -> _Blocks:
        curvature = curvature / self.share
        curvature.diagonal(dim1=1, dim2=2).add_(self.ridge)
        return _Blocks(design.places, torch.linalg.inv(curvature))

    def _trades(self, objective: Objective, sample: Labelled) -> _Trades | None:
        label, pair = map(objective.model.features.get, ("label", "pair"))
        if not (isinstance(label, Label) and isinstance(pair, Pair)):
            return None
        biases = places_of(objective, label)
        count = len(biases)
        pairs = places_of(objective, pair).view(count, count)
        places = torch.cat([torch.cat([lines, biases], 1) for lines in (pairs.T, pairs)])
        signs = torch.ones(count + 1, device=places.device)
        signs[-1] = -1
        first = sample.batch.positions == 0
        ends = [sample.labels[at].bincount(minlength=count) for at in (first, first.roll(-1))]
        curvatures = _DOUBT * torch.cat(ends) / self.share + (count + 1) * self.ridge
        return _Trades(places, signs, 2 * curvatures)  # a label's two trades overlap


def _label_curvature(inputs: Tensor, doubts: Tensor) -> Tensor:
    count, width = doubts.shape[1], inputs.shape[1]
    if count * width**2 > _LARGEST:
        return ((inputs.T * doubts.mean(1)) @ inputs)[None]
    # Most positions hardly count for a label, so draw some at equal steps of the summed doubt.
    affordable = max(_DRAWS_A_POSITION * len(inputs), _CHEAP // width**2)
    draws = min(_DRAWS_AN_INPUT * width, affordable // count + 1)
    sums = doubts.T.contiguous().cumsum(1)
    steps = sums[:, -1:] / draws
    drawn = torch.searchsorted(sums, steps * (torch.arange(draws, device=sums.device) + 0.5))
    groups = (inputs.index_select(0, rows) for rows in drawn)
    return steps[:, None] * torch.stack([group.T @ group for group in groups])


def _pair_curvature(pairs: Design) -> Tensor:
    """From the true pairs, since the marginals of all pairs would fill the memory."""
    places, inputs, owner = pairs
    count, width = places.shape
    if count * width**2 > _LARGEST:
        return (_DOUBT / count * inputs.T @ inputs)[None]
    if width == 1:
        return _PAIR_DOUBT * inputs.new_zeros(count, 1).index_add_(0, owner, inputs**2)[..., None]
    sizes = owner.bincount(minlength=count)
    groups = inputs.index_select(0, owner.argsort()).split(sizes.tolist())
    own = torch.stack([group.T @ group for group in groups])
    # Rare pairs compete at more positions than their share.
    rivalry: Tensor = (sizes / max(len(owner), 1)) ** 0.7 * count**-0.3
    return _OWN * own + _RIVAL * rivalry[:, None, None] * own.sum(0)
