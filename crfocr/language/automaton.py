"""The weighted automaton that n-grams, lexicons and patterns are all built into."""

import math
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from crfocr.alphabet import Labels
from crfocr.crf import Packing

_DENSE_ARCS = 1 << 22  # up to here, every state's row is worked out once and kept


@dataclass
class Automaton:
    """Deterministic, with weights that are logarithms and add up along a string.

    A label that has no arc costs `backoff` and is tried again from `fallback`. Where the fallback
    is -1, it leads to state 0 at no further cost. So a backoff of -inf forbids all other labels.
    """

    labels: int
    start: int
    first_arc: Tensor
    """(states + 1,): the arcs of state s are first_arc[s] up to first_arc[s + 1]."""
    label: Tensor
    target: Tensor
    weight: Tensor
    final: Tensor
    """(states,): the weight of ending there."""
    fallback: Tensor
    backoff: Tensor
    _can_end: dict[bool, list[Tensor]] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def acceptor(
        cls, labels: int, source: Labels, label: Labels, target: Labels, accepts: Any
    ) -> Self:
        """Gives 0 to the strings that lead from state 0 to one that `accepts`, else -inf."""
        states = len(accepts)
        return cls(
            labels,
            0,
            torch.from_numpy(np.searchsorted(source, np.arange(states + 1))),
            torch.from_numpy(label),
            torch.from_numpy(target),
            torch.zeros(len(label)),
            torch.as_tensor(accepts).float().log(),
            torch.full((states,), -1),
            torch.full((states,), -math.inf),
        )

    def tensors(self) -> dict[str, Tensor]:
        return {part.name: getattr(self, part.name) for part in fields(self)[2:-1]}

    def to(self, device: torch.device) -> "Automaton":
        moved = {name: tensor.to(device) for name, tensor in self.tensors().items()}
        return Automaton(self.labels, self.start, **moved)

    def check(self) -> None:
        """Raise ValueError unless these tensors, from a file, make an n-gram."""
        states, arcs = len(self.final), len(self.label)
        shapes = [(states + 1,), (arcs,), (arcs,), (arcs,), (states,), (states,), (states,)]
        types = [torch.int64] * 3 + [torch.float32] * 2 + [torch.int64, torch.float32]
        found = [(tensor.shape, tensor.dtype) for tensor in self.tensors().values()]
        if found != list(zip(shapes, types, strict=True)) or not 0 <= self.start < states:
            raise ValueError("the n-gram's tables do not match")
        ranges = [
            (self.first_arc.diff(), 0, self.labels + 1),
            (self.first_arc, 0, arcs + 1),
            (self.label, 0, self.labels),
            (self.target, 0, states),
            (self.fallback, -1, states),
        ]
        if any(((table < low) | (table >= high)).any() for table, low, high in ranges):
            raise ValueError("the n-gram points outside itself")
        behind = self.fallback
        for _ in range(5):
            behind = self.fallback[behind[behind >= 0]]
        if len(behind):
            raise ValueError("the n-gram backs off without end")

    def arcs(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """Where each label leads from each of `states`, and its weight: both (states, labels)."""
        if len(self.final) * self.labels > _DENSE_ARCS:
            return self._expand(states)
        targets, weights = self._dense
        return targets.index_select(0, states), weights.index_select(0, states)

    def score(self, labels: Labels, lengths: Labels) -> Tensor:
        """The weight of each of the strings that lie end to end in `labels`."""
        packing = Packing(lengths, self.final.device)
        steps = torch.from_numpy(labels).to(packing.device)[packing.source].split(packing.sizes)
        states = torch.full((len(lengths),), self.start, device=packing.device)
        totals = self.final.new_zeros(len(lengths))
        for step in steps if packing.sizes else ():
            visited, row = states[: len(step)].unique(return_inverse=True)
            targets, weights = self.arcs(visited)
            states[: len(step)] = targets[row, step]
            totals[: len(step)] += weights[row, step]
        return torch.empty_like(totals).put_(packing.order, totals + self.final[states])

    def can_end(self, most: int, exactly: bool) -> Tensor | None:
        """(most + 1, states): whether so many more labels, or at most so many, can reach an end.

        None if every string is allowed. Rows stop early where all later ones repeat the last.
        """
        if self.backoff[0] > -math.inf:
            return None
        rows = self._can_end.setdefault(exactly, [self.final > -math.inf])
        while len(rows) <= most and not (len(rows) > 1 and torch.equal(rows[-1], rows[-2])):
            reached = self._sources[rows[-1][self.target]]
            rows.append((rows[-1] & (not exactly)).index_fill_(0, reached, True))
        return torch.stack(rows[: most + 1])

    @cached_property
    def _sources(self) -> Tensor:
        return torch.repeat_interleave(self.first_arc.diff())

    @cached_property
    def _dense(self) -> tuple[Tensor, Tensor]:
        return self._expand(torch.arange(len(self.final), device=self.final.device))

    def _expand(self, states: Tensor) -> tuple[Tensor, Tensor]:
        fallbacks, row = self.fallback[states].unique(return_inverse=True)
        targets = states.new_zeros(len(fallbacks), self.labels)
        weights = self.final.new_zeros(targets.shape)
        if (real := fallbacks >= 0).any():
            targets[real], weights[real] = self._expand(fallbacks[real])
        targets = targets.index_select(0, row)
        weights = weights.index_select(0, row).add_(self.backoff[states].unsqueeze(1))

        first = self.first_arc[states]
        counts = self.first_arc[states + 1] - first
        owner = torch.repeat_interleave(counts)
        arc = (
            torch.arange(len(owner), device=owner.device)
            + (first + counts - counts.cumsum(0))[owner]
        )
        cell = owner * self.labels + self.label[arc]
        return targets.put_(cell, self.target[arc]), weights.put_(cell, self.weight[arc])
