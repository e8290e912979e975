"""Scores with the packing of their sequences: what the recursions of a `Chain` share."""

from typing import NamedTuple

from crfocr.crf.arrays import Array, add_at, as_numpy, library, split, take, zeros
from crfocr.crf.packing import Packing
from crfocr.crf.scores import Scores

# Sequences x labels². Up to here, torch's fixed cost for each operation outweighs its kernels.
_SMALL_STEP = 1 << 16


class PackedScores(NamedTuple):
    scores: Scores[Array]
    """Its transitions are one matrix, or a stack of them from which `matrix` picks."""
    packing: Packing
    matrix: Array | None = None
    """For each packed row past the first step, the matrix of `transitions` that leads into it."""

    def in_faster_library(self) -> PackedScores:
        """Tensors as they are or, where each step is small, numpy's views of them."""
        emissions = self.scores.emissions
        small = self.packing.filled * emissions.shape[1] ** 2 <= _SMALL_STEP
        if small and emissions.is_cpu and self.matrix is None:
            return PackedScores(self.scores.map(as_numpy), self.packing.in_numpy)
        return self

    @property
    def transitions(self) -> Array:
        if self.scores.transitions is None:
            count = self.scores.emissions.shape[1]
            return zeros((count, count), like=self.scores.emissions)
        return self.scores.transitions

    def packed_emissions(self) -> Array:
        return take(self.scores.emissions, self.packing.source)

    def add_ends(self, rows: Array) -> None:
        """Fold the start and stop scores into packed emissions."""
        if self.scores.start is not None:
            first = rows[: self.packing.filled]
            first += self.scores.start
        if self.scores.stop is not None:
            add_at(rows, self.packing.last, self.scores.stop)

    def picks(self) -> list[Array] | None:
        """`matrix`, step by step from the second."""
        if self.matrix is None or len(self.packing.sizes) < 2:
            return None
        return split(self.matrix, self.packing.sizes[1:])

    def path(self, labels: Array) -> Path:
        """Where the scores of packed labels lie."""
        count = self.scores.emissions.shape[1]
        if int(labels.min()) < 0 or int(labels.max()) >= count:
            raise ValueError(f"labels must be from 0 to {count - 1}, within each length")
        starts = library(labels).arange(0, self.packing.rows * count, count, device=labels.device)
        pairs = take(labels, self.packing.previous) * count + labels[self.packing.filled :]
        if self.matrix is not None:
            pairs += self.matrix * count**2
        return Path(starts + labels, pairs)

    def path_scores(self, rows: Array, path: Path) -> Array:
        """What each packed row adds to the score of a path."""
        scores = take(rows.reshape(-1), path.emissions)
        later = scores[self.packing.filled :]
        later += take(self.transitions.reshape(-1), path.transitions)
        return scores


class Path(NamedTuple):
    emissions: Array
    """A place in the flattened packed emissions, for each row."""
    transitions: Array
    """A place in the flattened transitions, for each row past the first step."""
