"""A network as plain data, which a checkpoint stores; and the networks of new models."""

import math
from typing import Annotated, Literal

from pydantic import Field

from crfocr.record import Record

Extent = Annotated[int, Field(ge=1, le=32)]
_LARGEST_GLYPH = 32  # larger glyphs are averaged down to this side


class Layer(Record):
    kind: Literal[
        "conv",  # padded, so that it keeps the size but for its stride
        "collapse",  # a convolution over the whole height of one column
        "batch-norm",
        "relu",
        "max-pool",
        "average-pool",
        "dropout",
        "residual",  # its input plus what the `inner` layers make of it
        "mixer",  # a ConvNeXt block along the columns
        "column-norm",
        "flatten",
        "linear",
        "layer-norm",
    ]
    channels: int = Field(default=1, ge=1, le=2048)
    size: tuple[Extent, Extent] = (1, 1)
    stride: Extent = 1
    rate: float = Field(default=0, ge=0, lt=1)
    inner: tuple[Layer, ...] = Field(default=(), max_length=8)


class Network(Record):
    sees: Literal["frame", "line"]
    """Each frame alone, or the frames of a string side by side."""
    layers: tuple[Layer, ...] = Field(max_length=64)


def conv(channels: int, size: tuple[int, int] = (3, 3), stride: int = 1) -> Layer:
    return Layer(kind="conv", channels=channels, size=size, stride=stride)


def max_pool(height: int, width: int) -> Layer:
    return Layer(kind="max-pool", size=(height, width))


def glyph_network(height: int, width: int) -> Network:
    shrink = math.ceil(max(height, width) / _LARGEST_GLYPH)
    norm, relu = Layer(kind="batch-norm"), Layer(kind="relu")
    layers = (
        Layer(kind="average-pool", size=(shrink, shrink)),
        *(conv(32), norm, relu),
        *(conv(32), max_pool(2, 2), norm, relu),
        *(conv(64), norm, relu),
        *(conv(64), max_pool(2, 2), norm, relu),
        Layer(kind="flatten"),
        *(Layer(kind="linear", channels=256), Layer(kind="layer-norm"), relu),
        Layer(kind="dropout", rate=0.2),
    )
    return Network(sees="frame", layers=layers)


def line_network() -> Network:
    """That of the shipped model. It gives one column of scores for four of pixels."""
    norm, relu = Layer(kind="batch-norm"), Layer(kind="relu")
    layers = (
        *(conv(32, stride=2), norm, relu),
        *(conv(48), norm, max_pool(2, 2), relu),
        *(conv(96), norm, relu),
        *(Layer(kind="residual", inner=(conv(96), norm)), max_pool(2, 1), relu),
        *(conv(160), norm, relu),
        *(Layer(kind="residual", inner=(conv(160), norm)), relu),
        *(Layer(kind="collapse", channels=256), norm),
        *[Layer(kind="mixer", size=(1, 7))] * 4,
        Layer(kind="column-norm"),
    )
    return Network(sees="line", layers=layers)
