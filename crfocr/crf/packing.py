"""Sequences of unequal length laid out step by step, so that nothing is padded."""

from functools import cached_property, lru_cache

import numpy as np
import torch
from numpy.typing import NDArray

from crfocr.crf.arrays import Array, add_at, cast, library, put, take, zeros


class Packing:
    """Maps rows of a source table to packed rows.

    In the source, sequences lie end to end, or `stride` rows apart if that is given. Packed rows
    hold position 0 of every sequence, then position 1, and so on, longest sequence first. The
    sequences still running at a step are thus the first ones of the step before.
    """

    def __init__(
        self, lengths: NDArray[np.int64], device: torch.device, stride: int | None = None
    ) -> None:
        self.lengths, self.device, self._stride = lengths, device, stride
        self._order = (-lengths).argsort(kind="stable")
        self._sizes = len(lengths) - np.bincount(lengths).cumsum()[:-1]
        self._begins = self._sizes.cumsum() - self._sizes
        self._step = np.arange(len(self._sizes)).repeat(self._sizes)
        self._rank = np.arange(len(self._step)) - self._begins.repeat(self._sizes)
        self._sequence = self._order[self._rank]
        starts = lengths.cumsum() - lengths if stride is None else np.arange(len(lengths)) * stride
        self._source = starts[self._sequence] + self._step

        self.rows = len(self._step)
        self.sizes: list[int] = self._sizes.tolist()
        """How many sequences reach each step."""
        self.filled = self.sizes[0] if self.sizes else 0
        """How many sequences are not empty. Their first positions are the first packed rows."""
        self.sequence = self._index(self._sequence)
        """The sequence of each packed row."""
        self.source = self._index(self._source)
        """The source row of each packed row."""

    @cached_property
    def in_numpy(self) -> Packing:
        """The same, with numpy arrays for its indices."""
        return _NumpyPacking(self.lengths, self.device, self._stride)

    @cached_property
    def order(self) -> Array:
        """The sequences, longest first."""
        return self._index(self._order)

    @cached_property
    def step(self) -> Array:
        """The position of each packed row in its sequence."""
        return self._index(self._step)

    @cached_property
    def previous(self) -> Array:
        """For each packed row past the first step, the packed row one position earlier."""
        return self._index(self._begins[:-1].repeat(self._sizes[1:]) + self._rank[self.filled :])

    @cached_property
    def last(self) -> Array:
        """The packed row that ends each sequence, longest sequence first."""
        steps = self.lengths[self._order[: self.filled]] - 1
        return self._index(self._begins[steps] + np.arange(self.filled))

    def total[Table: Array](self, values: Table) -> Table:
        """Sum a value a packed row into one a sequence, in float64: sequences may be long."""
        values = cast(values, library(values).float64)
        totals: Table = zeros(self.lengths.shape, like=values)
        add_at(totals, self.sequence, values)
        return totals

    def unpack[Table: Array](self, rows: Table, count: int, padding: int = 0) -> Table:
        """Packed rows back in a source table of `count` rows."""
        if count == self.rows:  # gathering is several times as fast as scattering
            table: Table = take(rows, self._packed)
        else:
            shape = (count, *rows.shape[1:])
            table = library(rows).full(shape, padding, dtype=rows.dtype, device=rows.device)
            put(table, self.source, rows)
        return table

    @cached_property
    def _packed(self) -> Array:
        packed = np.empty_like(self._source)
        packed[self._source] = np.arange(len(packed))
        return self._index(packed)

    def _index(self, array: NDArray[np.int64]) -> Array:
        if not torch.is_inference_mode_enabled():
            return torch.from_numpy(array).to(self.device)
        with torch.inference_mode(False):  # autograd may need it later
            return self._index(array)


class _NumpyPacking(Packing):
    def _index(self, array: NDArray[np.int64]) -> Array:
        return array


@lru_cache(maxsize=16)
def rectangle(size: int, length: int, device: torch.device) -> Packing:
    """Sequences of one length. Such shapes recur, and packing is much of a small batch's time."""
    return Packing(np.full(size, length), device)
