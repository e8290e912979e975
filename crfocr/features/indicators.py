"""The textbook features: a weight for each label, pixel or pair that can occur."""

import torch
from torch import Tensor
from torch.nn import functional

from crfocr.errors import UsageError
from crfocr.features.base import Batch, Feature, Shape, Solver, register, weights
from crfocr.features.scores import Scores

_DOUBT = 0.15  # a typical p(1 - p), which turns how often a feature fires into its curvature


class _Counted(Feature):
    """A table of weights of which each position uses at most one."""

    axes = 1

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.weight = weights(*[shape.labels] * self.axes)

    def fired(self, batch: Batch, labels: Tensor) -> Tensor:
        """The flat index of each weight that the true labels use."""
        return labels

    def preconditioner(self, batch: Batch, labels: Tensor, ridge: float) -> Solver:
        counts = self.fired(batch, labels).bincount(minlength=self.weight.numel())
        curvature = _DOUBT * counts.view_as(self.weight) + ridge
        return lambda gradient: gradient / curvature


@register("label")
class Label(_Counted):
    def forward(self, batch: Batch) -> Scores:
        return Scores(emissions=self.weight)


@register("start")
class Start(_Counted):
    def forward(self, batch: Batch) -> Scores:
        return Scores(start=self.weight)

    def fired(self, batch: Batch, labels: Tensor) -> Tensor:
        return labels[batch.positions == 0]


@register("stop")
class Stop(_Counted):
    def forward(self, batch: Batch) -> Scores:
        return Scores(stop=self.weight)

    def fired(self, batch: Batch, labels: Tensor) -> Tensor:
        return labels[batch.positions.roll(-1) == 0]


@register("pair")
class Pair(_Counted):
    axes = 2

    def forward(self, batch: Batch) -> Scores:
        return Scores(transitions=self.weight)

    def fired(self, batch: Batch, labels: Tensor) -> Tensor:
        return _pairs(batch, labels, self.shape.labels)


@register("pixel")
class Pixel(Feature):
    axes = 1

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.weight = weights(*[shape.labels] * self.axes, shape.height, shape.width)

    def forward(self, batch: Batch) -> Scores:
        return Scores(emissions=self._products(batch))

    def fired(self, batch: Batch, labels: Tensor) -> Tensor:
        return labels

    def preconditioner(self, batch: Batch, labels: Tensor, ridge: float) -> Solver:
        """Whiten the pixels, and scale each label's weights by how often it occurs."""
        pixels = batch.frames.flatten(1)
        if pixels.shape[1] > 2048:  # whitening would cost more than it saves
            return super().preconditioner(batch, labels, ridge)
        pixels = pixels[:: len(pixels) // 8192 + 1]
        variances, axes = torch.linalg.eigh(pixels.T @ pixels / len(pixels))
        counts = self.fired(batch, labels).bincount(minlength=self.shape.labels**self.axes)
        curvature = _DOUBT * counts[:, None] * variances.clamp(min=0) + ridge
        return lambda g: (g.reshape(curvature.shape) @ axes / curvature @ axes.T).view(g.shape)

    def _products(self, batch: Batch) -> Tensor:
        # A matrix product, put as a 1x1 convolution: torch's CPU kernel for that is the faster.
        pixels = batch.frames.reshape(1, len(batch.frames), 1, -1).permute(0, 3, 1, 2)
        products = functional.conv2d(pixels, self.weight.view(-1, pixels.shape[1], 1, 1))
        return products.permute(0, 2, 3, 1).reshape(-1, *self.weight.shape[:-2])


@register("pixel-pair")
class PixelPair(Pixel):
    """Lets the transition into a glyph depend on its pixels."""

    axes = 2

    def __init__(self, shape: Shape) -> None:
        if not shape.cut:
            raise UsageError("the feature 'pixel-pair' needs cut strings: set data.cut=true")
        super().__init__(shape)

    def forward(self, batch: Batch) -> Scores:
        return Scores(transitions=self._products(batch))

    def fired(self, batch: Batch, labels: Tensor) -> Tensor:
        return _pairs(batch, labels, self.shape.labels)


def _pairs(batch: Batch, labels: Tensor, count: int) -> Tensor:
    return (labels.roll(1) * count + labels)[batch.positions > 0]
