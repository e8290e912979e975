"""A cheap guess at the inverse Hessian of the objective. It speeds L-BFGS up about fourfold.

The indicator weights of one label, or of one pair, form a block. Its curvature is guessed from the
second moments of the inputs: at the label's own positions, and at all others, which it must reject.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from crfocr.model.indicators import Indicator
from crfocr.training.objective import Labelled, Objective, labelled

_OWN, _RIVAL, _PAIR = 0.1, 0.05, 0.3  # typical values of p(1 - p), for each true occurrence
_LARGEST = 1 << 25  # values in all blocks; past this, one block serves every label


class _Blocks(NamedTuple):
    places: Tensor
    """(labels or pairs, inputs): where each weight lies in the vector of all weights."""
    inverses: Tensor


class Preconditioner:
    def __init__(self, objective: Objective, batches: list[Labelled]) -> None:
        model = objective.model
        examples = (
            batches[0] if len(batches) == objective.processes.count == 1 else _some(objective)
        )
        share = len(examples.labels) / objective.letters
        ridge = max(2 * objective.l2, 0.01)
        self.otherwise = 1 / ((_OWN + _RIVAL) * objective.letters / model.shape.labels + ridge)
        self.centred = not objective.absent
        sizes = [weights.numel() for weights in objective.parameters]
        spans = torch.arange(sum(sizes), device=model.device).split(sizes)
        places = dict(zip(objective.parameters, spans, strict=True))

        self.blocks = []
        batch, labels, count = model.view(examples.batch), examples.labels, model.shape.labels
        for order in (1, 2) if model.topology.aligned else ():
            members = [
                feature
                for feature in model.features.values()
                if isinstance(feature, Indicator) and feature.order == order
            ]
            spread = [places[feature.weight].view(count**order, -1) for feature in members]
            if not 0 < sum(part.shape[1] for part in spread) <= 2048:
                continue
            inputs, owner = torch.cat([feature.inputs(batch) for feature in members], 1), labels
            if order == 2:
                later = batch.positions > 0
                inputs, owner = inputs[later], (labels.roll(1) * count + labels)[later]
            curvature = _curvature(inputs, owner, count**order) / share
            curvature.diagonal(dim1=1, dim2=2).add_(ridge)
            self.blocks.append(_Blocks(torch.cat(spread, 1), torch.linalg.inv(curvature)))

    def __call__(self, vector: Tensor) -> Tensor:
        result = vector * self.otherwise
        for places, inverses in self.blocks:
            solved = self._centre(vector.take(places)).unsqueeze(1) @ inverses
            result.put_(places, self._centre(solved.squeeze(1)))
        return result

    def _centre(self, weights: Tensor) -> Tensor:
        """Adding the same to all labels changes only the penalty, so is never worth a step."""
        return weights - weights.mean(0) if self.centred else weights


def _some(objective: Objective) -> Labelled:
    """A sample of the data that is the same in every process."""
    pixels = sum(example.frames.size for example in objective.examples)
    return labelled(objective.model, objective.examples[:: pixels // (1 << 23) + 1])


def _curvature(inputs: Tensor, owner: Tensor, count: int) -> Tensor:
    sizes = owner.bincount(minlength=count)
    if count * inputs.shape[1] ** 2 > _LARGEST:
        return ((_OWN + _RIVAL) / count * inputs.T @ inputs)[None]
    if inputs.shape[1] == 1:
        return _PAIR * inputs.new_zeros(count, 1).index_add_(0, owner, inputs**2)[..., None]
    groups = inputs.index_select(0, owner.argsort()).split(sizes.tolist())
    own = torch.stack([group.T @ group for group in groups])
    # Rare labels compete at more positions than their share.
    rivalry: Tensor = (sizes / max(len(owner), 1)) ** 0.7 * count**-0.3
    return _OWN * own + _RIVAL * rivalry[:, None, None] * own.sum(0)
