"""The indicator features of a model as tables of inputs, from which L-BFGS gets its head start."""

from typing import NamedTuple

import torch
from torch import Tensor

from crfocr.model.indicators import Indicator
from crfocr.training.objective import Labelled, Objective

_MOST_INPUTS = 2048  # past this, a matrix of their products takes too long to invert


class Design(NamedTuple):
    """The weights of each label, or those of each pair of labels, and what multiplies them."""

    places: Tensor
    """(labels or pairs, inputs): where each weight lies in the vector of all weights."""
    inputs: Tensor
    """(positions, inputs)"""
    owner: Tensor
    """(positions,): the true label or pair."""


def places_of(objective: Objective, feature: Indicator) -> Tensor:
    """(labels or pairs, inputs): where its weights lie in the vector of all weights."""
    begin = 0
    for weights in objective.parameters:
        if weights is feature.weight:
            break
        begin += weights.numel()
    places = torch.arange(begin, begin + feature.weight.numel(), device=objective.model.device)
    return places.view(objective.model.shape.labels**feature.order, -1)


def design(objective: Objective, examples: Labelled, order: int) -> Design | None:
    """Of labels for order 1, and of pairs for order 2. Uncut strings have no label a position."""
    model = objective.model
    members = [x for x in model.features.values() if isinstance(x, Indicator) and x.order == order]
    if not members or not model.topology.aligned:
        return None
    places = torch.cat([places_of(objective, feature) for feature in members], 1)
    if places.shape[1] > _MOST_INPUTS:
        return None
    batch, labels = model.view(examples.batch), examples.labels
    inputs = torch.cat([feature.inputs(batch) for feature in members], 1)
    if order == 1:
        return Design(places, inputs, labels)
    later = batch.positions > 0
    return Design(places, inputs[later], (labels.roll(1) * model.shape.labels + labels)[later])
