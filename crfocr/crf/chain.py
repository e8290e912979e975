"""The distribution over label sequences that a batch of score tables defines."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from crfocr.crf import scaled
from crfocr.crf.arrays import as_tensor, unwatched
from crfocr.crf.eager import eager
from crfocr.crf.packed import PackedScores
from crfocr.crf.packing import Packing, rectangle
from crfocr.crf.scores import Scores
from crfocr.crf.viterbi import best_labels

Lengths = Tensor | Sequence[int] | None


class Chain:
    """A batch of linear-chain CRFs.

    Args:
        emissions: (batch, length, labels).
        transitions: [previous, next]. Shared, (labels, labels), or one matrix for each pair of
            neighbours, (batch, length - 1, labels, labels), whose first two axes broadcast.
        lengths: (batch,). What lies past a length is never read. An empty sequence has log Z 0.
        start, stop: (labels,), the scores of the first and of the last label.

    Any score may be -inf. Where that leaves no path, log Z and log p are -inf, the marginals are
    0 and the Viterbi path is arbitrary.

    Scores and answers have the type of the emissions, but at least float32, also under autocast.
    """

    @eager
    def __init__(
        self,
        emissions: Tensor,
        transitions: Tensor,
        lengths: Lengths = None,
        start: Tensor | None = None,
        stop: Tensor | None = None,
    ) -> None:
        if emissions.ndim != 3:
            raise ValueError(f"emissions must be (batch, length, labels): {tuple(emissions.shape)}")
        size, length, count = emissions.shape
        for name, scores in (("start", start), ("stop", stop)):
            if scores is not None and scores.shape != (count,):
                raise ValueError(f"{name} must be ({count},): {tuple(scores.shape)}")
        packing = _packing(lengths, size, length, emissions.device)
        matrix = None
        if transitions.shape != (count, count):
            transitions, matrix = _stack(transitions, (size, length - 1, count, count), packing)
        self._shape: tuple[int, ...] = (size, length)
        tables = _of_one_type(emissions.flatten(0, 1), transitions, start, stop)
        self._packed = PackedScores(tables, packing, matrix)

    @classmethod
    @eager
    def unpadded(cls, scores: Scores[Tensor], packing: Packing) -> Self:
        """Chains that lie end to end: (positions,) stands for (batch, length) throughout."""
        stacked = scores.transitions is not None and scores.transitions.ndim == 3
        matrix = packing.source[packing.filled :] if stacked else None
        chain = cls.__new__(cls)
        chain._shape = (len(scores.emissions),)
        chain._packed = PackedScores(_of_one_type(*scores.tables()), packing, matrix)
        return chain

    @eager
    def log_partition(self) -> Tensor:
        """log Z, (batch,)."""
        return _evaluate(self._packed, None)

    @eager
    def log_prob(self, labels: Tensor) -> Tensor:
        """log p of `labels`, (batch, length), for each sequence: (batch,)."""
        if labels.shape != self._shape:
            raise ValueError(f"labels must be {self._shape}: {tuple(labels.shape)}")
        return _evaluate(self._packed, labels.take(self._packed.packing.source).long())

    @eager
    def marginals(self) -> Tensor:
        """p(label at position), (batch, length, labels); 0 past each length."""
        scores = self._packed.scores
        learnt = any(table is not None and table.requires_grad for table in scores.tables())
        graph = torch.is_grad_enabled() and learnt
        with torch.inference_mode(False), torch.enable_grad():
            if not graph:  # copies, since autograd refuses tensors made in inference mode
                scores = scores.map(lambda table: table.detach().clone())
            if not scores.emissions.requires_grad:
                scores = replace(scores, emissions=scores.emissions.clone().requires_grad_())
            matrix = None if self._packed.matrix is None else self._packed.matrix.clone()
            log_z = _evaluate(PackedScores(scores, self._packed.packing, matrix), None).sum()
            (marginals,) = torch.autograd.grad(log_z, scores.emissions, create_graph=graph)
        return marginals.reshape(*self._shape, marginals.shape[1])

    @eager
    def viterbi(self) -> Tensor:
        """The best labels, (batch, length); -1 past each length."""
        if not self._packed.packing.filled:
            return torch.full(self._shape, -1, device=self._packed.packing.device)
        packed = self._packed.in_faster_library()
        with unwatched(packed.scores.emissions):
            best = best_labels(packed)
        labels = packed.packing.unpack(best, math.prod(self._shape), padding=-1)
        return as_tensor(labels.reshape(self._shape))


class CRF(nn.Module):
    """A layer with learnt transition, start and stop scores: emissions in, a `Chain` out."""

    def __init__(self, num_labels: int) -> None:
        super().__init__()
        self.transitions = nn.Parameter(torch.zeros(num_labels, num_labels))
        self.start = nn.Parameter(torch.zeros(num_labels))
        self.stop = nn.Parameter(torch.zeros(num_labels))

    def forward(self, emissions: Tensor, lengths: Lengths = None) -> Chain:
        return Chain(emissions, self.transitions, lengths, self.start, self.stop)


def _of_one_type(emissions: Tensor, *links: Tensor | None) -> Scores[Tensor]:
    """Half precision is widened: it would round the transitions, and overflow in log Z."""
    if emissions.dtype not in (torch.float32, torch.float64):
        emissions = emissions.float()
    dtype = emissions.dtype
    return Scores(emissions, *(x if x is None or x.dtype == dtype else x.to(dtype) for x in links))


def _evaluate(packed: PackedScores, labels: Tensor | None) -> Tensor:
    if not packed.packing.filled:  # zeros, that autograd can still go through
        nothing: Tensor = packed.scores.emissions[:0]
        return nothing.sum().repeat(len(packed.packing.lengths))
    return scaled.evaluate(packed, labels)


def _packing(lengths: Lengths, size: int, length: int, device: torch.device) -> Packing:
    given = lengths.tolist() if isinstance(lengths, Tensor | np.ndarray) else lengths
    if given is None or given == [length] * size:
        return rectangle(size, length, device)
    array = np.asarray(given)
    if array.shape != (size,) or array.dtype.kind not in "iu":
        raise ValueError(f"lengths must be {size} integers, one a sequence")
    if (wrong := ((array < 0) | (array > length)).nonzero()[0]).size:
        raise ValueError(f"sequence {wrong[0]} has length {array[wrong[0]]}, not 0 to {length}")
    return Packing(array.astype(np.int64), device, stride=length)


def _stack(transitions: Tensor, full: tuple[int, ...], packing: Packing) -> tuple[Tensor, Tensor]:
    """Transitions as a stack of matrices, and the one that leads into each later packed row."""
    shape = (1,) * (4 - transitions.ndim) + tuple(transitions.shape)
    if shape[2:] != full[2:] or shape[0] not in (1, full[0]) or shape[1] not in (1, full[1]):
        raise ValueError(f"transitions must be {full[2:]} or {full}: {tuple(transitions.shape)}")
    later = slice(packing.filled, None)
    numbers = torch.arange(shape[0] * shape[1], device=packing.device).view(shape[:2])
    matrix = numbers.expand(full[:2])[packing.sequence[later], packing.step[later] - 1]
    if shape[:2] == full[:2] and len(matrix):  # drop the padding, which may hold anything
        return transitions.reshape(-1, *full[2:])[matrix], numbers.flatten()[: len(matrix)]
    return transitions.reshape(-1, *full[2:]), matrix
