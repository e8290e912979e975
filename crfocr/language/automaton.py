"""The weighted automaton that n-grams, lexicons and patterns are all built into."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from crfocr.alphabet import Labels

Indices = NDArray[np.int64]
Weights = NDArray[np.floating[Any]]
INDEX_TABLES = ("first_arc", "label", "target", "fallback")
WEIGHT_TABLES = ("weight", "final", "backoff")
_LONGEST_BACKOFF = 5


def spans(first: Indices, rows: Indices) -> tuple[Indices, Indices]:
    """All of first[row] up to first[row + 1] for each of `rows`, after the place of its row."""
    begin = first[rows]
    counts = first[rows + 1] - begin
    place = np.arange(len(rows)).repeat(counts)
    return place, np.arange(len(place)) + (begin + counts - counts.cumsum())[place]


@dataclass(frozen=True, eq=False)
class Automaton:
    """Deterministic, with weights that are logarithms and add up along a string.

    A label that has no arc costs `backoff` and is tried again from `fallback`. Where the fallback
    is -1, it leads to state 0 at no further cost. So a backoff of -inf forbids all other labels.
    """

    labels: int
    start: int
    first_arc: Indices
    """(states + 1,): the arcs of state s are first_arc[s] up to first_arc[s + 1], by label."""
    label: Labels
    target: Indices
    weight: Weights
    final: Weights
    """(states,): the weight of ending there."""
    fallback: Indices
    backoff: Weights
    _can_end: dict[bool, list[NDArray[np.bool_]]] = field(
        default_factory=dict, init=False, repr=False
    )

    @classmethod
    def acceptor(
        cls, labels: int, source: Indices, label: Labels, target: Indices, accepts: Any
    ) -> Self:
        """Gives 0 to the strings that lead from state 0 to one that `accepts`, else -inf."""
        states = len(accepts)
        return cls(
            labels=labels,
            start=0,
            first_arc=np.searchsorted(source, np.arange(states + 1)),
            label=label,
            target=target,
            weight=np.zeros(len(label), np.float32),
            final=np.where(accepts, np.float32(0), -np.inf),
            fallback=np.full(states, -1),
            backoff=np.full(states, -np.inf, np.float32),
        )

    def check(self) -> None:
        """Raise ValueError unless these tables, from a file, make an n-gram."""
        states, arcs = len(self.final), len(self.label)
        sizes: list[tuple[int, list[NDArray[Any]]]] = [
            (states + 1, [self.first_arc]),
            (arcs, [self.label, self.target, self.weight]),
            (states, [self.final, self.fallback, self.backoff]),
        ]
        if any(table.shape != (size,) for size, tables in sizes for table in tables):
            raise ValueError("the n-gram's tables do not match")
        ranges = [
            (np.array([self.start]), 0, states),
            (np.diff(self.first_arc), 0, self.labels + 1),
            (self.first_arc[:1], 0, 1),
            (self.first_arc[-1:], arcs, arcs + 1),
            (self.label, 0, self.labels),
            (self.target, 0, states),
            (self.fallback, -1, states),
        ]
        if any(((table < low) | (table >= high)).any() for table, low, high in ranges):
            raise ValueError("the n-gram points outside itself")
        behind = self.fallback
        for _ in range(_LONGEST_BACKOFF):
            behind = self.fallback[behind[behind >= 0]]
        if len(behind):
            raise ValueError("the n-gram backs off without end")

    def step(self, state: Indices, label: Labels) -> tuple[Indices, Weights]:
        """Where each label leads from its state, and at what weight."""
        target, weight = np.zeros(len(state), np.int64), np.zeros(len(state))
        pending = np.arange(len(state))
        while len(pending):
            key = state * self.labels + label
            arc = self._keys.searchsorted(key)
            found = self._keys[arc] == key
            done, arc = pending[found], arc[found]
            target[done] = self.target[arc]
            weight[done] += self.weight[arc]
            missing = np.flatnonzero(~found)
            weight[pending[missing]] += self.backoff[state[missing]]
            again = missing[self.fallback[state[missing]] >= 0]
            pending, state, label = pending[again], self.fallback[state[again]], label[again]
        return target, weight

    def score(self, labels: Labels, lengths: Indices) -> Weights:
        """The weight of each of the strings that lie end to end in `labels`."""
        begin = lengths.cumsum() - lengths
        state, total = np.full(len(lengths), self.start), np.zeros(len(lengths))
        running = np.arange(len(lengths))
        for place in range(lengths.max(initial=0)):
            running = running[lengths[running] > place]
            state[running], weight = self.step(state[running], labels[begin[running] + place])
            total[running] += weight
        total += self.final[state]
        return total

    def can_end(self, state: Indices, left: Indices, exactly: bool) -> NDArray[np.bool_]:
        """Whether `left` more labels, or at most so many, can lead from each state to an end."""
        rows = list(self._can_end.get(exactly, [self.final > -np.inf]))  # threads share them
        # Once a row repeats the one before it, all later rows would too.
        while len(rows) <= left.max(initial=0) and not (len(rows) > 1 and rows[-1] is rows[-2]):
            row = np.zeros_like(rows[-1]) if exactly else rows[-1].copy()
            row[self._source[rows[-1][self.target]]] = True
            rows.append(rows[-1] if np.array_equal(row, rows[-1]) else row)
        self._can_end[exactly] = rows
        possible, near = rows[-1][state], np.flatnonzero(left < len(rows) - 1)
        for count in np.flatnonzero(np.bincount(left[near])):
            these = near[left[near] == count]
            possible[these] = rows[count][state[these]]
        return possible

    def relabelled(self, new_label: Labels, labels: int) -> Self:
        """For another alphabet, in which label i is new_label[i], or is gone if that is -1."""
        label = new_label[self.label]
        arcs = np.flatnonzero(label >= 0)
        arcs = arcs[np.lexsort([label[arcs], self._source[arcs]])]
        return replace(
            self,
            labels=labels,
            first_arc=np.searchsorted(self._source[arcs], np.arange(len(self.first_arc))),
            label=label[arcs],
            target=self.target[arcs],
            weight=self.weight[arcs],
        )

    @cached_property
    def _source(self) -> Indices:
        return np.arange(len(self.final)).repeat(np.diff(self.first_arc))

    @cached_property
    def _keys(self) -> Indices:
        """Those of the arcs, in order, and one past all that a search may stop at."""
        return np.append(self._source * self.labels + self.label, np.iinfo(np.int64).max)
