"""Random choices, all drawn from one generator."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from crfocr.data.render.arrays import Layer, resized


@dataclass(frozen=True)
class Chance:
    random: np.random.Generator
    clutter: float = 1.0

    def of(self, odds: float) -> bool:
        return self.random.random() < odds

    def of_clutter(self, odds: float) -> bool:
        """Whether a mark or some damage occurs, that has these odds at full clutter."""
        return self.of(odds * self.clutter)

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self.random.random()

    def integer(self, low: int, high: int) -> int:
        """From `low` to `high`, both included."""
        return low + int((high - low + 1) * self.random.random())

    def normal(self, spread: float) -> float:
        return spread * self.random.standard_normal()

    def factor(self, spread: float) -> float:
        """A number near 1, as likely to halve as to double."""
        return math.exp(self.normal(spread))

    def pick[T](self, choices: Sequence[T]) -> T:
        return choices[self.integer(0, len(choices) - 1)]

    def weighted[T](self, weights: Mapping[T, float]) -> T:
        rest = self.between(0, sum(weights.values()))
        for choice, weight in weights.items():
            rest -= weight
            if rest < 0:
                return choice
        return max(weights, key=weights.__getitem__)  # reached only by rounding

    def field(self, shape: tuple[int, ...], grain: float) -> Layer:
        """Smooth noise about 0 with a spread near 0.7, in patches `grain` pixels across."""
        height, width = shape
        coarse = (int(height / grain) + 2, int(width / grain) + 2)
        return resized(self.random.standard_normal(coarse, np.float32), width, height)
