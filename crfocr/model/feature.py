"""What a feature is given, and how it gets a name."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor, nn

from crfocr import limits
from crfocr.crf.packing import Packing
from crfocr.crf.scores import Scores
from crfocr.errors import UsageError, suggest
from crfocr.model.architecture import Frozen
from crfocr.model.layers import Network


@dataclass(frozen=True)
class Batch:
    """Strings end to end, without padding."""

    frames: Tensor
    """(positions, height, width). Glyphs run from 0 for paper to 1 for ink; the greys of a line
    have mean 0 and a spread of about 1."""
    packing: Packing
    alone: bool = False
    """It is one string of any length, as in an ONNX graph: `packing` is not to be relied on."""

    @cached_property
    def positions(self) -> Tensor:
        """(positions,): the place of each frame in its string, from 0."""
        if self.alone:
            return torch.arange(self.frames.shape[0])
        steps: Tensor = self.packing.step
        return self.packing.unpack(steps, len(self.frames))


class Shape(NamedTuple):
    labels: int
    """The letters of the alphabet, and the blanks after them."""
    height: int
    width: int
    blanks: int
    network: Network | None
    letters: str = ""
    frozen: Frozen | None = None


class Feature(nn.Module):
    """Subclass it, make the weights in `__init__`, and return their `Scores` from `forward`."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape

    def forward(self, batch: Batch) -> Scores[Tensor]:
        raise NotImplementedError

    @property
    def is_network(self) -> bool:
        """It has several layers of weights, so is trained by Adam on distorted pictures."""
        return sum(bool(list(x.parameters(recurse=False))) for x in self.modules()) > 1


def check_size(count: int) -> None:
    if count > limits.FEATURE_WEIGHTS:
        raise UsageError(
            f"a feature would need {count:,} weights; the limit is {limits.FEATURE_WEIGHTS:,}"
        )


def weights(*size: int) -> nn.Parameter:
    check_size(math.prod(size))
    return nn.Parameter(torch.zeros(size))


_REGISTRY: dict[str, type[Feature]] = {}


def register[Kind: type[Feature]](name: str) -> Callable[[Kind], Kind]:
    """A class decorator that lets `model.features` and checkpoints name a feature."""

    def add(kind: Kind) -> Kind:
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
