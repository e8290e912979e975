"""The batches of each epoch: the labelled examples, among pictures that are made anew."""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from torch.utils.data import DataLoader

from crfocr.data.sample import Example
from crfocr.training.recipes import Recipe

_MADE_AT_ONCE = 1024  # enough to sort into batches of like width
# Workers start anew in each epoch. Unless forked, each imports torch and is sent all handwriting.
_START_METHOD = "fork" if sys.platform == "linux" else None
Batches = list[list[Example]]


class Source(NamedTuple):
    make: Callable[[Generator], Example]
    an_epoch: int


@dataclass(frozen=True)
class Stream:
    """An epoch comes in parts. Each has its own seed, so any process can make it."""

    examples: Sequence[Example]
    sources: Sequence[Source]
    recipe: Recipe
    batch_size: int | None
    seed: int
    workers: int = 0

    def __len__(self) -> int:
        return len(self.examples) + sum(source.an_epoch for source in self.sources)

    def batches(self, epoch: int) -> Iterator[list[Example]]:
        parts: Any = [(epoch, part) for part in range(self._parts)]
        make: Callable[[Any], Batches] = self._part
        workers = self.workers if len(parts) > 1 else 0
        start = _START_METHOD if workers else None
        loader = DataLoader(
            parts, None, num_workers=workers, collate_fn=make, multiprocessing_context=start
        )
        for batches in loader:
            yield from batches

    @property
    def _parts(self) -> int:
        return max(math.ceil((len(self) - len(self.examples)) / _MADE_AT_ONCE), 1)

    def _part(self, place: tuple[int, int]) -> Batches:
        epoch, part = place
        order = np.random.default_rng([self.seed, epoch]).permutation(len(self.examples))
        examples = [self.examples[index] for index in order[part :: self._parts].tolist()]
        random = np.random.default_rng([self.seed, epoch, part + 1])
        for make, an_epoch in self.sources:
            examples += [make(random) for _ in range(part, an_epoch, self._parts)]
        return self.recipe.batches(examples, self.batch_size, random)
