"""Weights in closed form, for L-BFGS to start from: those of a hidden Markov model."""

import torch
from torch import Tensor

from crfocr.model.indicators import Pair
from crfocr.training.design import design, places_of
from crfocr.training.objective import Labelled, Objective

_LEAST_VARIANCE = 0.01  # of an input, which runs from 0 to 1; one that never varies has none
_SCALES = (0, 0.06, 0.12, 0.25, 0.35, 0.5, 0.7, 1)  # finest where the best one usually lies


@torch.no_grad()
def warm_start(objective: Objective, sample: Labelled) -> Tensor:
    """The vector of all weights. Such a model is overconfident, so its part is scaled to fit."""
    start = objective.point()
    guess = torch.zeros_like(start)
    count = objective.model.shape.labels
    if labels := design(objective, sample, order=1):
        weights = _discriminant(labels.inputs, labels.owner, count)
        guess.put_(labels.places, weights - weights.mean(0))
    if isinstance(pair := objective.model.features.get("pair"), Pair):
        weights = _mutual_information(sample, count)
        guess.put_(places_of(objective, pair), weights - weights.mean())

    def value(point: Tensor) -> float:
        objective.place(point)
        share = len(sample.labels) / objective.letters
        return float(objective.loss(sample)) + share * objective.penalty()

    return min((start + scale * guess for scale in _SCALES), key=value)


def _discriminant(inputs: Tensor, labels: Tensor, count: int) -> Tensor:
    """Linear discriminant analysis: each label is a Gaussian, and all have one covariance."""
    sizes = labels.bincount(minlength=count)[:, None]
    mean = inputs.mean(0)
    centred = inputs - mean
    means = centred.new_zeros(count, len(mean)).index_add_(0, labels, centred) / (sizes + 1)
    total = centred.T @ centred / len(inputs)
    total.diagonal().add_(_LEAST_VARIANCE)
    within = total - means.T @ (means * sizes) / len(inputs)
    weights: Tensor = torch.linalg.solve(within, means.T).T
    biases = (sizes[:, 0] + 1).log() - (weights * (means / 2 + mean)).sum(1)
    # The model may have no bias, so the sum of inputs that comes nearest to 1 stands for it.
    one: Tensor = torch.linalg.solve(total + mean.outer(mean), mean)
    return weights + biases.outer(one)


def _mutual_information(sample: Labelled, count: int) -> Tensor:
    """How much more often each pair of labels occurs than by chance, in logarithms."""
    pairs = (sample.labels.roll(1) * count + sample.labels)[sample.batch.positions > 0]
    seen = pairs.bincount(minlength=count**2).view(count, count).float()
    by_chance = seen.sum(1).outer(seen.sum(0)) / max(len(pairs), 1)
    return ((seen + 1) / (by_chance + 1)).log()
