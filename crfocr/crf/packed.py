"""Scores with the packing of their sequences: what the recursions of a `Chain` share."""

from typing import NamedTuple

import torch
from torch import Tensor

from crfocr.crf.packing import Packing
from crfocr.crf.scores import Scores


class PackedScores(NamedTuple):
    scores: Scores[Tensor]
    """Its transitions are one matrix, or a stack of them from which `matrix` picks."""
    packing: Packing
    matrix: Tensor | None = None
    """For each packed row past the first step, the matrix of `transitions` that leads into it."""

    @property
    def transitions(self) -> Tensor:
        if self.scores.transitions is None:
            count = self.scores.emissions.shape[1]
            return self.scores.emissions.new_zeros(count, count)
        return self.scores.transitions

    def packed_emissions(self) -> tuple[Tensor, Tensor]:
        """Packed emissions less the greatest of their row, and those greatest."""
        rows = self.scores.emissions.index_select(0, self.packing.source)
        peaks = rows.detach().amax(1, keepdim=True).clamp_(min=torch.finfo(rows.dtype).min)
        return rows.sub_(peaks), peaks

    def add_ends(self, rows: Tensor) -> Tensor:
        """Fold the start and stop scores into packed emissions, in place."""
        if self.scores.start is not None:
            rows[: self.packing.filled].add_(self.scores.start)
        if self.scores.stop is not None:
            rows.index_add_(0, self.packing.last, self.scores.stop.expand(self.packing.filled, -1))
        return rows

    def picks(self) -> list[Tensor] | None:
        """`matrix`, step by step from the second."""
        if self.matrix is None or len(self.packing.sizes) < 2:
            return None
        return list(self.matrix.split_with_sizes(self.packing.sizes[1:]))

    def pairs(self, labels: Tensor) -> Tensor:
        """Where each transition of a packed path lies in the flattened `transitions`."""
        count = self.scores.emissions.shape[1]
        previous = labels.index_select(0, self.packing.previous)
        pairs = labels[self.packing.filled :].add(previous, alpha=count)
        return pairs if self.matrix is None else pairs.add(self.matrix, alpha=count * count)

    def path_scores(self, rows: Tensor, labels: Tensor, pairs: Tensor) -> Tensor:
        """What each packed row adds to the score of a path, as a column."""
        scores = rows.gather(1, labels.unsqueeze(1))
        # Not `take`, whose gradient has no deterministic kernel on a GPU.
        scores[self.packing.filled :, 0].add_(self.transitions.flatten().index_select(0, pairs))
        return scores
