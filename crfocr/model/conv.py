"""A convolutional network as a feature: over each glyph, or along an uncut line."""

import itertools
import math
from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from crfocr.crf.scores import Scores
from crfocr.model.feature import Batch, Feature, Shape, check_size, register
from crfocr.model.layers import Layer

_PIXELS_AT_ONCE = 1 << 16  # in reading, so that activations stay in the cache


@register("conv")
class Conv(Feature):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        if shape.network is None:
            raise ValueError("the feature 'conv' has no network")
        self.sees_lines = shape.network.sees == "line"
        before = _Size(1, shape.height, shape.width)
        body, after = _sequence(shape.network.layers, before, _Budget())
        self.body = body.to(memory_format=torch.channels_last)
        self.head = nn.Linear(after.channels, shape.labels)
        if shape.blanks:  # most columns are blank
            self.head.bias.data[-1] = math.log(4 * shape.labels)

    def forward(self, batch: Batch) -> Scores[Tensor]:
        device = batch.frames.device
        with torch.autocast(device.type, torch.bfloat16, self.training and _has_bfloat16(device)):
            hidden = [self.body(pictures) for pictures in self._pictures(batch)]
        if self.sees_lines:  # (lines, channels, 1, columns)
            hidden = [part.permute(0, 2, 3, 1).flatten(0, 2) for part in hidden]
        return Scores(emissions=self.head(torch.cat(hidden).float()))

    def _pictures(self, batch: Batch) -> Iterable[Tensor]:
        """Each (pictures, 1, height, width). Lines go together only if they are equally long."""
        if batch.alone:
            frames = batch.frames
            return [_side_by_side(frames[None]) if self.sees_lines else frames[:, None]]
        groups = [batch.frames.unsqueeze(1)]
        if self.sees_lines:
            lengths = batch.packing.lengths.tolist()
            runs = [(len(list(run)), length) for length, run in itertools.groupby(lengths)]
            parts = batch.frames.split([lines * length for lines, length in runs])
            groups = [
                _side_by_side(x.unflatten(0, run)) for x, run in zip(parts, runs, strict=True)
            ]
        if self.training:  # batch norm must see them all
            return groups
        return (part for x in groups for part in x.split(max(_PIXELS_AT_ONCE // x[0].numel(), 1)))


def _side_by_side(lines: Tensor) -> Tensor:
    return lines.transpose(1, 2).flatten(2).unsqueeze(1)


class _Size(NamedTuple):
    channels: int
    height: int
    width: int
    """Of one frame."""

    def shrunk(self, down: int, across: int) -> _Size:
        return _Size(self.channels, math.ceil(self.height / down), math.ceil(self.width / across))


class _Budget:
    """Counts weights before they are made: a file may ask for any number."""

    total = 0

    def spend(self, *sides: int) -> None:
        self.total += math.prod(sides)
        check_size(self.total)


def _sequence(layers: Iterable[Layer], size: _Size, budget: _Budget) -> tuple[nn.Sequential, _Size]:
    modules = []
    for layer in layers:
        module, size = _module(layer, size, budget)
        modules.append(module)
    return nn.Sequential(*modules), size


def _module(layer: Layer, size: _Size, budget: _Budget) -> tuple[nn.Module, _Size]:
    """With the size of what it gives."""
    channels, changed = size.channels, size._replace(channels=layer.channels)
    match layer.kind:
        case "conv":
            budget.spend(channels, layer.channels, *layer.size)
            padding = layer.size[0] // 2, layer.size[1] // 2
            conv = nn.Conv2d(
                channels, layer.channels, layer.size, layer.stride, padding, bias=False
            )
            return conv, changed.shrunk(layer.stride, layer.stride)
        case "collapse":
            budget.spend(channels, layer.channels, size.height)
            conv = nn.Conv2d(channels, layer.channels, (size.height, 1), bias=False)
            return conv, changed._replace(height=1)
        case "batch-norm":
            return nn.BatchNorm2d(channels), size
        case "relu":
            return nn.ReLU(inplace=True), size
        case "max-pool":
            return nn.MaxPool2d(layer.size, ceil_mode=True), size.shrunk(*layer.size)
        case "average-pool" if layer.size == (1, 1):
            return nn.Identity(), size
        case "average-pool":
            return nn.AvgPool2d(layer.size, ceil_mode=True), size.shrunk(*layer.size)
        case "dropout":
            return nn.Dropout(layer.rate), size
        case "residual":
            return _Residual(_sequence(layer.inner, size, budget)[0]), size
        case "mixer":
            budget.spend(4, channels, channels)
            return _Mixer(channels, layer.size[1]), size
        case "column-norm":
            return _ColumnNorm(channels), size
        case "flatten":
            return nn.Flatten(), _Size(math.prod(size), 1, 1)
        case "linear":
            budget.spend(channels, layer.channels)
            return nn.Linear(channels, layer.channels), changed
        case "layer-norm":
            return nn.LayerNorm(channels), size


class _Residual(nn.Module):
    def __init__(self, mix: nn.Module) -> None:
        super().__init__()
        self.mix = mix

    def forward(self, x: Tensor) -> Tensor:
        return x.add(self.mix(x))


class _Mixer(nn.Module):
    """Lets each column see its neighbours."""

    def __init__(self, channels: int, reach: int) -> None:
        super().__init__()
        self.near = nn.Conv2d(channels, channels, (1, reach), 1, (0, reach // 2), groups=channels)
        self.norm = nn.LayerNorm(channels)
        self.up, self.down = nn.Linear(channels, 2 * channels), nn.Linear(2 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        columns = self.norm((x + self.near(x)).permute(0, 2, 3, 1))
        return x.add(self.down(functional.gelu(self.up(columns))).permute(0, 3, 1, 2))


class _ColumnNorm(nn.LayerNorm):
    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


def _has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in it. Emulated, it is far slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported())
