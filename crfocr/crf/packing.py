"""Sequences of unequal length laid out step by step, so that nothing is padded."""

from functools import cached_property, lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


class Packing:
    """Maps rows of a source table to packed rows.

    In the source, sequences lie end to end, or `stride` rows apart if that is given. Packed rows
    hold position 0 of every sequence, then position 1, and so on, longest sequence first. The
    sequences still running at a step are thus the first ones of the step before.
    """

    def __init__(
        self, lengths: NDArray[np.int64], device: torch.device, stride: int | None = None
    ) -> None:
        self.lengths, self.device = lengths, device
        self._order = (-lengths).argsort(kind="stable")
        self._sizes = len(lengths) - np.bincount(lengths).cumsum()[:-1]
        self._begins = self._sizes.cumsum() - self._sizes
        self._step = np.arange(len(self._sizes)).repeat(self._sizes)
        self._rank = np.arange(len(self._step)) - self._begins.repeat(self._sizes)
        self._sequence = self._order[self._rank]
        starts = lengths.cumsum() - lengths if stride is None else np.arange(len(lengths)) * stride
        self._source = starts[self._sequence] + self._step

        self.sizes: list[int] = self._sizes.tolist()
        """How many sequences reach each step."""
        self.filled = self.sizes[0] if self.sizes else 0
        """How many sequences are not empty. Their first positions are the first packed rows."""
        self.sequence = self._tensor(self._sequence)
        """The sequence of each packed row."""
        self.source = self._tensor(self._source)
        """The source row of each packed row."""

    @cached_property
    def order(self) -> Tensor:
        """The sequences, longest first."""
        return self._tensor(self._order)

    @cached_property
    def step(self) -> Tensor:
        """The position of each packed row in its sequence."""
        return self._tensor(self._step)

    @cached_property
    def previous(self) -> Tensor:
        """For each packed row past the first step, the packed row one position earlier."""
        return self._tensor(self._begins[:-1].repeat(self._sizes[1:]) + self._rank[self.filled :])

    @cached_property
    def last(self) -> Tensor:
        """The packed row that ends each sequence, longest sequence first."""
        steps = self.lengths[self._order[: self.filled]] - 1
        return self._tensor(self._begins[steps] + np.arange(self.filled))

    def total(self, values: Tensor) -> Tensor:
        """Sum a value a packed row into one a sequence, in float64: sequences may be long."""
        totals = torch.zeros(len(self.lengths), dtype=torch.float64, device=self.device)
        return totals.index_add_(0, self.sequence, values.double())

    def unpack(self, rows: Tensor, count: int) -> Tensor:
        """Packed rows back in a source table of `count` rows, with zeros for its padding."""
        if count == len(self._step):  # gathering is several times as fast as scattering
            return rows.index_select(0, self._packed)
        return rows.new_zeros(count, *rows.shape[1:]).index_copy_(0, self.source, rows)

    @cached_property
    def _packed(self) -> Tensor:
        packed = np.empty_like(self._source)
        packed[self._source] = np.arange(len(packed))
        return self._tensor(packed)

    def _tensor(self, array: NDArray[np.int64]) -> Tensor:
        if not torch.is_inference_mode_enabled():
            return torch.from_numpy(array).to(self.device)
        with torch.inference_mode(False):  # autograd may need it later
            return self._tensor(array)


@lru_cache(maxsize=16)
def rectangle(size: int, length: int, device: torch.device) -> Packing:
    """Sequences of one length. Such shapes recur, and packing is much of a small batch's time."""
    return Packing(np.full(size, length), device)
