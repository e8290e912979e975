"""A set of features, with all that is needed to build it again."""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TypeVar

import numpy as np
import torch
from pydantic import Field, field_validator
from torch import nn
from torch.nn import functional

from crfocr import limits
from crfocr.alphabet import Alphabet
from crfocr.config import Section
from crfocr.crf import Tables
from crfocr.data import Preprocess
from crfocr.errors import UsageError
from crfocr.features import Batch, Scores, Shape, build
from crfocr.features.conv import Conv

Item = TypeVar("Item")
_VALUES_AT_ONCE = 1 << 23  # pixels or scores in one batch


class Architecture(Section):
    alphabet: str = Field(min_length=1, max_length=limits.ALPHABET)
    preprocess: Preprocess
    features: list[str] = Field(min_length=1, max_length=16)
    pool: bool

    @field_validator("alphabet")
    @classmethod
    def _distinct(cls, letters: str) -> str:
        if len(set(letters)) < len(letters):
            raise ValueError("a letter occurs twice")
        return letters


class Model(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.alphabet = Alphabet(architecture.alphabet)
        self.preprocess = frames = architecture.preprocess
        if architecture.pool and not frames.cut:
            raise UsageError("model.pool is for glyphs; for uncut pictures, set model.height")
        height, width = (
            math.ceil(x / (1 + architecture.pool)) for x in (frames.height, frames.width)
        )
        self.shape = Shape(len(self.alphabet) + (not frames.cut), height, width, frames.cut)
        self.features = {name: build(name, self.shape) for name in architecture.features}
        for name, feature in self.features.items():
            self.add_module(name, feature)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def view(self, batch: Batch) -> Batch:
        """The batch as the features see it."""
        if not self.architecture.pool:
            return batch
        pooled = functional.avg_pool2d(batch.frames[:, None], 2, ceil_mode=True)
        return Batch(pooled[:, 0], batch.packing)

    def forward(self, batch: Batch) -> Tables:
        batch = self.view(batch)
        total = sum((feature(batch) for feature in self.features.values()), Scores())
        if total.transitions is not None and total.transitions.ndim == 3 and not self.shape.cut:
            raise UsageError("transitions that differ by position need cut strings (data.cut)")
        emissions = batch.frames.new_zeros(1) if total.emissions is None else total.emissions
        emissions = emissions.expand(len(batch.frames), self.shape.labels)
        links = total.transitions, total.start, total.stop
        return Tables(emissions, *links, batch.packing, self.shape.cut)

    def batches(self, sized: Iterable[tuple[Item, int, int]], top: int = 1) -> Iterator[list[Item]]:
        """Group items, each with its frames and its pixels, into batches that fit in memory."""
        per_frame = self._scores_a_frame + 8 * (top - 1)
        batch: list[Item] = []
        size = total = longest = 0
        for item, frames, pixels in sized:
            longest = frames if frames > longest else longest
            # Results are padded to the longest string, so it must not stand among many short ones.
            if size > _VALUES_AT_ONCE or len(batch) * longest > 2.5 * total + 4096:
                yield batch
                batch, size, total, longest = [], 0, 0, frames
            batch.append(item)
            size, total = size + frames * per_frame + pixels + 64, total + frames
        if batch:
            yield batch

    @cached_property
    @torch.no_grad()
    def _scores_a_frame(self) -> int:
        """Far more if some feature has a transition matrix for each position."""
        blank = np.zeros((2, self.preprocess.height, self.preprocess.width), np.uint8)
        batch = self.view(Batch.of([blank], self.device))
        tables = (x(batch).transitions for x in self.features.values() if not isinstance(x, Conv))
        return self.shape.labels * (
            self.shape.labels if any(x is not None and x.ndim == 3 for x in tables) else 1
        )


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name.startswith("cuda") and not torch.cuda.is_available():
        raise UsageError("device cuda: torch finds no GPU here")
    return torch.device(name)
