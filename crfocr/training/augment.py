"""Random distortions of the kind that hands, pens and scanners make."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from crfocr.crf.packing import Packing
from crfocr.model.feature import Batch

# At strength 1, each distortion of a line is drawn evenly from up to this much either way.
_STRETCH, _ZOOM = 0.15, 0.14  # shares of its width and height
_SLANT = 0.3  # pixels across for each pixel down
_RISE, _SHIFT = 0.18, 0.06  # heights: from one end to the other, and up or down
_WOBBLE = 0.035  # heights: the spread of a smooth random displacement
_AIR = 0.15  # heights added at the ends, at most
_BOLDNESS, _LOG_GAMMA, _NOISE = 0.5, 0.5, 0.15


def distort_glyphs(batch: Batch, strength: float) -> Batch:
    glyphs = batch.frames[:, None]
    limits = glyphs.new_tensor([[0.09, 0.15, 0.07], [0.06, 0.07, 0.05]]) * strength
    affine = glyphs.new_empty(len(glyphs), 2, 3).uniform_(-1, 1) * limits
    affine += torch.eye(2, 3, device=glyphs.device)
    grid = functional.affine_grid(affine, list(glyphs.shape), align_corners=False)
    grid += _field(glyphs, (4, 3), glyphs.shape[2:], 0.03 * strength).permute(0, 2, 3, 1)
    return Batch(functional.grid_sample(glyphs, grid, align_corners=False)[:, 0], batch.packing)


def distort_lines(batch: Batch, strength: float) -> Batch:
    """Also pads them to one length, so that they go through a network together."""
    lines = pad_sequence(list(batch.frames.split(batch.packing.lengths.tolist())), True)
    if strength:
        _, _, height, column = lines.shape
        pictures = lines.transpose(1, 2).flatten(2)[:, None]
        before = _own_widths(pictures)
        after = (before + _AIR * height * strength) * _random(pictures, _STRETCH * strength).exp()
        needed = 2 * column * math.ceil((float(after.max()) + column) / (2 * column))
        pictures = redrawn(pictures, before, after, max(pictures.shape[3], needed), strength)
        lines = pictures[:, 0].unflatten(2, (-1, column)).transpose(1, 2)
    return Batch(lines.flatten(0, 1), Packing(np.full(len(lines), lines.shape[1]), lines.device))


def redrawn(
    pictures: Tensor, before: Tensor, after: Tensor, canvas: int, strength: float
) -> Tensor:
    """Lines, (lines, 1, height, width), that fill `before` columns, distorted to fill `after`."""
    height, width = pictures.shape[2:]

    def vary(limit: float) -> Tensor:
        return _random(pictures, limit * strength)

    stretch = after / (before + 2 * height * vary(_AIR).abs())
    y = torch.arange(height, device=pictures.device)[:, None] + 0.5 - height / 2
    x = torch.arange(canvas, device=pictures.device) + 0.5 - after / 2
    knots = 4, 3 * canvas // height + 2
    dx, dy = _field(pictures, knots, (height, canvas), _WOBBLE * height * strength).split(1, 1)
    from_x = (x / stretch + y * vary(_SLANT) + dx + before / 2).minimum(before - 0.5)
    # More often smaller than larger, since larger may lose the top of a letter.
    zoom = (vary(_ZOOM) + 0.4 * _ZOOM * strength).exp()
    from_y = y * zoom + (x / after * vary(_RISE) + vary(_SHIFT) + 0.5) * height + dy
    grid = torch.stack([from_x * (2 / width) - 1, from_y * (2 / height) - 1], -1)[:, 0]
    warped = functional.grid_sample(pictures, grid, "bilinear", "border", False)
    return _relit(warped, x < after / 2, strength)


def _own_widths(pictures: Tensor) -> Tensor:
    """Less the padding. Where paper is 0 too, as much of it is taken to follow as goes before."""
    filled = pictures.abs().amax(2, keepdim=True).sign()
    width = pictures.shape[3]
    leading, trailing = (x.argmax(3, keepdim=True) for x in (filled, filled.flip(3)))
    return (width - trailing + leading).clamp(max=width)


def _relit(pictures: Tensor, inside: Tensor, strength: float) -> Tensor:
    """Thicker or thinner strokes, another gamma, and noise. Mean and spread stay as they were."""
    mean, spread = _moments(pictures, inside)
    boldness = _random(pictures, _BOLDNESS * strength)
    sign = boldness.sign()
    pictures = pictures.lerp(_greatest_near(pictures * sign) * sign, boldness.abs().clamp(max=1))
    pictures = pictures - pictures.amin((2, 3), keepdim=True) + 1e-4
    pictures = pictures.pow(_random(pictures, _LOG_GAMMA * strength).exp())
    new_mean, new_spread = _moments(pictures, inside)
    standard = (pictures - new_mean) / (new_spread + 1e-4)
    noise = torch.randn_like(pictures) * _random(pictures, _NOISE * strength)
    return ((standard + noise) * spread + mean) * inside


def _moments(pictures: Tensor, inside: Tensor) -> tuple[Tensor, Tensor]:
    shares = inside / (pictures.shape[2] * inside.sum(3, keepdim=True))
    mean = (pictures * shares).sum((2, 3), keepdim=True)
    return mean, ((pictures - mean).square() * shares).sum((2, 3), keepdim=True).sqrt()


def _random(pictures: Tensor, limit: float) -> Tensor:
    return pictures.new_empty(len(pictures), 1, 1, 1).uniform_(-limit, limit)


def _greatest_near(pictures: Tensor) -> Tensor:
    padded = functional.pad(pictures, (1, 1, 1, 1), "replicate")
    rows = padded[:, :, :-2].maximum(padded[:, :, 1:-1]).maximum(padded[:, :, 2:])
    return rows[..., :-2].maximum(rows[..., 1:-1]).maximum(rows[..., 2:])


def _field(pictures: Tensor, knots: Sequence[int], size: Sequence[int], spread: float) -> Tensor:
    """Smooth random shifts in x and y: (pictures, 2, height, width)."""
    shifts = pictures.new_empty(len(pictures), 2, *knots).normal_(0, spread)
    field: Tensor = functional.interpolate(shifts, size, None, "bilinear", True)
    return field
