"""A convolutional network as a feature: over each glyph, or along an uncut line."""

import itertools
import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from crfocr.features.base import Batch, Feature, Shape, register
from crfocr.features.scores import Scores

_PIXELS_AT_ONCE = 1 << 16  # in reading, so that activations stay in the cache
_LARGEST_GLYPH = 32  # larger glyphs are averaged down to this side


@register("conv")
class Conv(Feature):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        layers, channels = _glyph_layers(shape) if shape.cut else _line_layers(shape)
        self.body = nn.Sequential(*layers).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.head = nn.Linear(channels, shape.labels)
        if not shape.cut:  # most columns are blank
            self.head.bias.data[-1] = math.log(4 * shape.labels)

    def forward(self, batch: Batch) -> Scores:
        halved = self.training and _has_bfloat16(batch.frames.device)
        hidden = []
        with torch.autocast(batch.frames.device.type, torch.bfloat16, enabled=halved):
            for pictures in self._pictures(batch):
                at_once = len(pictures) if self.training else _PIXELS_AT_ONCE // pictures[0].numel()
                hidden += [self.body(part) for part in pictures.split(max(at_once, 1))]
        if not self.shape.cut:  # (lines, channels, 1, columns)
            hidden = [part.permute(0, 2, 3, 1).flatten(0, 2) for part in hidden]
        return Scores(emissions=self.head(torch.cat(hidden).float()))

    def _pictures(self, batch: Batch) -> list[Tensor]:
        """(pictures, 1, height, width). Lines go together only if none of them needs padding."""
        if self.shape.cut:
            return [batch.frames.unsqueeze(1)]
        runs = [(n, len(list(run))) for n, run in itertools.groupby(batch.packing.lengths.tolist())]
        parts = batch.frames.split([length * lines for length, lines in runs])
        return [
            part.unflatten(0, run[::-1]).transpose(1, 2).flatten(2).unsqueeze(1)
            for run, part in zip(runs, parts, strict=True)
        ]


def _glyph_layers(shape: Shape) -> tuple[list[nn.Module], int]:
    shrink = math.ceil(max(shape.height, shape.width) / _LARGEST_GLYPH)
    cells = math.ceil(shape.height / shrink / 4) * math.ceil(shape.width / shrink / 4)
    return [
        nn.AvgPool2d(shrink, ceil_mode=True) if shrink > 1 else nn.Identity(),
        *_block(1, 32),
        *_block(32, 32, pool=(2, 2)),
        *_block(32, 64),
        *_block(64, 64, pool=(2, 2)),
        nn.Flatten(),
        nn.Linear(64 * cells, 256),
        nn.LayerNorm(256),
        nn.ReLU(),
        nn.Dropout(0.2),
    ], 256


def _line_layers(shape: Shape) -> tuple[list[nn.Module], int]:
    return [
        *_block(1, 16, pool=(2, 2)),
        *_block(16, 32, pool=(2, 2)),
        *_block(32, 64),
        *_block(64, 64, pool=(2, 1)),
        *_block(64, 96),
        *_block(96, 96, pool=(math.ceil(shape.height / 8), 1)),
        *_block(96, 160, kernel=(1, 1)),
        _Neighbours(160),
    ], 160


def _block(
    before: int, after: int, kernel: tuple[int, int] = (3, 3), pool: tuple[int, int] | None = None
) -> list[nn.Module]:
    padding = (kernel[0] // 2, kernel[1] // 2)
    return [
        nn.Conv2d(before, after, kernel, padding=padding, bias=False),
        *([nn.MaxPool2d(pool, ceil_mode=True)] if pool else []),
        nn.BatchNorm2d(after),
        nn.ReLU(inplace=True),
    ]


class _Neighbours(nn.Module):
    """Lets each column see the ones beside it."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mix = nn.Sequential(*_block(channels, channels, kernel=(1, 3)))

    def forward(self, columns: Tensor) -> Tensor:
        return columns + functional.dropout(self.mix(columns), 0.15, self.training)


def _has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in it. Emulated, it is far slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
