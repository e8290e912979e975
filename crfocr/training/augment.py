"""Random distortions of the kind that hands, pens and scanners make."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from crfocr.crf import Packing
from crfocr.data.preprocess import COLUMN
from crfocr.features import Batch

_ROOM = 4  # frames added to a line, so that slanting it loses nothing


def distort(batch: Batch, cut: bool, strength: float) -> Batch:
    if cut:
        return Batch(_glyphs(batch.frames[:, None], strength)[:, 0], batch.packing)
    lengths = batch.packing.lengths.tolist()
    longest = max(lengths) + _ROOM
    lines = batch.frames.new_zeros(len(lengths), longest, *batch.frames.shape[1:])
    for line, frames in zip(lines, batch.frames.split(lengths), strict=True):
        line.narrow(0, (longest - len(frames)) // 2, len(frames)).copy_(frames)
    pictures = _lines(lines.transpose(1, 2).flatten(2)[:, None], strength)
    frames = pictures[:, 0].unflatten(2, (longest, COLUMN)).transpose(1, 2).flatten(0, 1)
    return Batch(frames, Packing(np.full(len(lengths), longest), frames.device))


def _glyphs(glyphs: Tensor, strength: float) -> Tensor:
    limits = glyphs.new_tensor([[0.09, 0.15, 0.07], [0.06, 0.07, 0.05]]) * strength
    affine = glyphs.new_empty(len(glyphs), 2, 3).uniform_(-1, 1) * limits
    affine += torch.eye(2, 3, device=glyphs.device)
    grid = functional.affine_grid(affine, list(glyphs.shape), align_corners=False)
    grid += _field(glyphs, (4, 3), 0.03 * strength).permute(0, 2, 3, 1)
    return functional.grid_sample(glyphs, grid, align_corners=False)


def _lines(lines: Tensor, strength: float) -> Tensor:
    count, _, height, width = lines.shape

    def vary(limit: float) -> Tensor:
        return lines.new_empty(count, 1, 1, 1).uniform_(-limit * strength, limit * strength)

    y = torch.arange(height, device=lines.device)[:, None] - (height - 1) / 2
    x = torch.arange(width, device=lines.device) - (width - 1) / 2
    dx, dy = _field(lines, (4, 3 * width // height + 1), 0.045 * height * strength).split(1, 1)
    stretch = (1 + 0.08 * strength + vary(0.12)).clamp(min=1 - _ROOM * COLUMN / width)
    from_x = x * stretch + y * vary(0.35) + vary(2) + dx
    from_y = (
        y * (1 + 0.03 * strength + vary(0.18)) + (x / width * vary(0.3) + vary(0.08)) * height + dy
    )
    grid = torch.stack([from_x * (2 / width), from_y * (2 / height)], -1)[:, 0]
    lines = functional.grid_sample(lines, grid, align_corners=False)

    # Thicker or thinner strokes: move towards the greatest or least of the neighbours.
    boldness = vary(0.5)
    sign = boldness.sign()
    lines = lines.lerp(_greatest_near(lines * sign) * sign, boldness.abs())
    lines = lines.clamp(min=1e-6).pow(vary(0.4).exp()) * (1 + vary(0.2))
    return lines + torch.randn_like(lines) * vary(0.05)


def _greatest_near(pictures: Tensor) -> Tensor:
    for axis in (2, 3):
        pictures = pictures.maximum(pictures.roll(1, axis)).maximum(pictures.roll(-1, axis))
    return pictures


def _field(pictures: Tensor, knots: tuple[int, int], spread: float) -> Tensor:
    """Smooth random shifts in x and y: (pictures, 2, height, width)."""
    shifts = pictures.new_empty(len(pictures), 2, *knots).normal_(0, spread)
    field: Tensor = functional.interpolate(shifts, pictures.shape[2:], None, "bilinear", True)
    return field
