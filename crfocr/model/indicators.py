"""The textbook features: a weight for each label or pair of labels, times part of the input."""

from torch import Tensor
from torch.nn import functional

from crfocr.crf.scores import Scores
from crfocr.model.feature import Batch, Feature, Shape, register, weights

_PLACES = 16  # later places share the last weight


class Indicator(Feature):
    order = 1
    """1 for a weight a label, 2 for a weight a pair."""
    per_pixel = False

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        pixels = (shape.height, shape.width) if self.per_pixel else ()
        self.weight = weights(*[shape.labels] * self.order, *pixels)

    def inputs(self, batch: Batch) -> Tensor:
        """What the weights are multiplied by: (positions, weights of one label or pair)."""
        if self.per_pixel:
            return batch.frames.flatten(1)
        return batch.frames.new_ones(len(batch.frames), 1)


@register("label")
class Label(Indicator):
    def forward(self, batch: Batch) -> Scores[Tensor]:
        return Scores(emissions=self.weight)


@register("start")
class Start(Indicator):
    def forward(self, batch: Batch) -> Scores[Tensor]:
        return Scores(start=self.weight)

    def inputs(self, batch: Batch) -> Tensor:
        return (batch.positions == 0).float()[:, None]


@register("stop")
class Stop(Indicator):
    def forward(self, batch: Batch) -> Scores[Tensor]:
        return Scores(stop=self.weight)

    def inputs(self, batch: Batch) -> Tensor:
        return (batch.positions.roll(-1) == 0).float()[:, None]


@register("position")
class Position(Indicator):
    """A weight for each label at each place in the string, for strings of a fixed format."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.weight = weights(shape.labels, _PLACES)

    def forward(self, batch: Batch) -> Scores[Tensor]:
        return Scores(emissions=self.inputs(batch) @ self.weight.T)

    def inputs(self, batch: Batch) -> Tensor:
        return functional.one_hot(batch.positions.clamp(max=_PLACES - 1), _PLACES).float()


@register("pair")
class Pair(Indicator):
    order = 2

    def forward(self, batch: Batch) -> Scores[Tensor]:
        return Scores(transitions=self.weight)


@register("pixel")
class Pixel(Indicator):
    per_pixel = True

    def forward(self, batch: Batch) -> Scores[Tensor]:
        return Scores(emissions=_products(batch, self.weight))


@register("pixel-pair")
class PixelPair(Indicator):
    """Lets the transition into a frame depend on its pixels."""

    order, per_pixel = 2, True

    def forward(self, batch: Batch) -> Scores[Tensor]:
        return Scores(transitions=_products(batch, self.weight))


def _products(batch: Batch, weight: Tensor) -> Tensor:
    """A matrix product, put as a 1x1 convolution: torch's CPU kernel for that is the faster."""
    pixels = batch.frames.flatten(1)
    if batch.alone or not pixels.is_cpu:  # on a GPU, convolutions round to fewer bits
        return (pixels @ weight.flatten(-2).flatten(0, -2).T).reshape(-1, *weight.shape[:-2])
    picture = pixels[None, :, None].permute(0, 3, 1, 2)
    products = functional.conv2d(picture, weight.view(-1, pixels.shape[1], 1, 1))
    return products.permute(0, 2, 3, 1).reshape(-1, *weight.shape[:-2])
