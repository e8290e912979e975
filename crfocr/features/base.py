"""What a feature is given, and how it gets a name."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from crfocr import limits
from crfocr.crf import Packing
from crfocr.errors import UsageError, suggest
from crfocr.features.scores import Scores


@dataclass
class Batch:
    """Strings end to end, without padding."""

    frames: Tensor
    """(positions, height, width), from 0 for paper to 1 for ink."""
    packing: Packing

    @classmethod
    def of(cls, strings: Sequence[NDArray[np.uint8]], device: torch.device) -> Self:
        frames = torch.from_numpy(np.concatenate(strings)).to(device)
        lengths = np.fromiter(map(len, strings), np.int64, len(strings))
        return cls(frames.float().mul_(1 / 255), Packing(lengths, device))

    @cached_property
    def positions(self) -> Tensor:
        """(positions,): the place of each frame in its string, from 0."""
        return self.packing.unpack(self.packing.step, len(self.frames))


class Shape(NamedTuple):
    labels: int
    """The letters of the alphabet and, if uncut, the blank after them."""
    height: int
    width: int
    cut: bool


class Feature(nn.Module):
    """Subclass it, make the weights in `__init__`, and return their `Scores` from `forward`."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape

    def forward(self, batch: Batch) -> Scores:
        raise NotImplementedError


def weights(*size: int) -> nn.Parameter:
    if math.prod(size) > limits.FEATURE_WEIGHTS:
        raise UsageError(
            f"a feature would need {math.prod(size):,} weights; "
            f"the limit is {limits.FEATURE_WEIGHTS:,}"
        )
    return nn.Parameter(torch.zeros(size))


_REGISTRY: dict[str, type[Feature]] = {}
_Kind = TypeVar("_Kind", bound=type[Feature])


def register(name: str) -> Callable[[_Kind], _Kind]:
    """A class decorator that lets `model.features` and checkpoints name a feature."""

    def add(kind: _Kind) -> _Kind:
        _REGISTRY[name] = kind
        return kind

    return add


def check_known(names: Sequence[str]) -> None:
    for name in names:
        if name not in _REGISTRY:
            raise UsageError(
                f"unknown feature '{name}' (one of your own needs --plugin FILE); "
                + suggest(name, _REGISTRY)
            )


def build(name: str, shape: Shape) -> Feature:
    check_known([name])
    return _REGISTRY[name](shape)
