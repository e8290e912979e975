"""The first pass of the search: a beam over scores crossed with automata, kept as a lattice.

A node is all that the rest of a path depends on: its last label and the state of each automaton.
Paths that reach one node are summed. So this is the forward algorithm, pruned, and it knows no
strings. All sequences of a batch advance together, in flat arrays.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crfocr.alphabet import Labels
from crfocr.crf.scores import Scores
from crfocr.crf.topology import NO_LABEL, Topology
from crfocr.language.automaton import Automaton, Indices, Weights, spans
from crfocr.language.groups import among_best, distinct, maxima

Context = Sequence[tuple[Automaton, float]]
"""N-grams, each with its weight."""
_NODES_AT_ONCE = 1 << 14  # so that the paths from them stay in the cache
_MANY_LABELS = 1024  # beyond, only those that a frame leaves in the running are looked at


class Beam(NamedTuple):
    width: int
    """The most nodes that a sequence keeps at a frame."""
    margin: float
    """How far behind the best a path may fall, in nats."""


@dataclass(frozen=True)
class Graph:
    """All that is crossed with the scores."""

    topology: Topology
    context: Context = ()
    constraint: Automaton | None = None


class Arcs(NamedTuple):
    """From the nodes of one frame to those of the next."""

    source: Indices
    target: Indices
    letter: Labels
    """NO_LABEL where nothing is spelt."""
    share: Weights
    """Of the probability that reaches the target."""
    sequence: Indices
    """Of each target node. After its last frame a sequence has one node."""


class Lattice(NamedTuple):
    frames: list[Arcs]
    log_mass: Weights
    """(sequences,): log of the summed exp(score) of the paths in the lattice."""
    log_z: Weights
    """The same of all paths, taking the pruned ones to go on as well as the others."""


class _Paths(NamedTuple):
    """Nodes, or paths that lead one frame on from nodes."""

    sequence: Indices
    score: Weights
    last: Labels
    states: Indices
    """(automata, paths): of the context, then of any constraint."""


class _Shortlist(NamedTuple):
    first: Indices
    """(frames + 1,): the labels of frame t are label[first[t]] up to label[first[t + 1]]."""
    label: Labels
    left_out: Weights
    """(frames,): how much the other labels add to log Z."""


def in_parts(
    scores: Scores[Weights], lengths: Indices, beam: Beam
) -> Iterator[tuple[Scores[Weights], Indices]]:
    """A batch in parts of a size that suits one lattice."""
    at_once, first_row = max(_NODES_AT_ONCE // beam.width, 1), np.append(0, lengths.cumsum())
    for begin in range(0, len(lengths), at_once):
        end = min(begin + at_once, len(lengths))
        yield scores.at(slice(first_row[begin], first_row[end])), lengths[begin:end]


def build_lattice(scores: Scores[Weights], lengths: Indices, graph: Graph, beam: Beam) -> Lattice:
    """The nodes before the first frame are the sequences, none of which may be empty."""
    builder = _Builder(scores, lengths, graph, beam)
    frames = [builder.advance(step) for step in range(lengths.max())]
    return Lattice(frames, builder.log_mass, builder.log_mass + builder.pruned)


class _Builder:
    def __init__(self, scores: Scores[Weights], lengths: Indices, graph: Graph, beam: Beam) -> None:
        self.scores, self.lengths, self.graph, self.beam = scores, lengths, graph, beam
        self.letters = scores.emissions.shape[1] - graph.topology.blanks
        self.first_row = lengths.cumsum() - lengths
        self.automata = [*graph.context, *([(graph.constraint, 1.0)] if graph.constraint else [])]
        count = len(lengths)
        starts = np.array([automaton.start for automaton, _ in self.automata], np.int64)
        states = starts[:, None].repeat(count, 1)
        self.nodes = _Paths(np.arange(count), np.zeros(count), np.full(count, NO_LABEL), states)
        self.log_mass = np.full(count, -np.inf)
        self.pruned = np.zeros(count)
        if graph.constraint is None:
            self.pruned += np.add.reduceat(self.shortlist.left_out, self.first_row)

    @cached_property
    def shortlist(self) -> _Shortlist:
        emissions, (width, margin) = self.scores.emissions, self.beam
        if not self.scores.independent:  # a transition can make up for any emission
            return _shortlist(emissions, width, np.inf)
        if self.letters > _MANY_LABELS:
            return _shortlist_of_many(emissions, width, margin)
        return _shortlist(emissions, width, margin)

    def advance(self, step: int) -> Arcs:
        nodes, constraint = self.nodes, self.graph.constraint
        frames_left = self.lengths[nodes.sequence] - step - 1
        running = np.flatnonzero(frames_left >= 0)
        row = self.first_row[nodes.sequence] + step
        if constraint:
            source, label = self._allowed_labels(running, row, frames_left, constraint)
        else:
            place, entry = spans(self.shortlist.first, row[running])
            source, label = running[place], self.shortlist.label[entry]
        score = nodes.score[source] + self._chain_score(step, row[source], source, label)

        # The automata cost the most, so they see only what the picture leaves in the running.
        kept = self._prune(nodes.sequence[source], score)
        source, label = source[kept], label[kept]
        paths = _Paths(nodes.sequence[source], score[kept], label, nodes.states[:, source])
        spelt = self.graph.topology.spells(nodes.last[source], label, self.letters)
        letter = np.where(spelt, label, NO_LABEL)
        self._follow_automata(paths, np.flatnonzero(spelt))
        self._end(paths, np.flatnonzero(frames_left[source] == 0))

        target, share = self._merge(paths)
        ended = self.lengths[self.nodes.sequence] == step + 1
        self.log_mass[self.nodes.sequence[ended]] = self.nodes.score[ended]
        arcs = np.flatnonzero(target >= 0)
        return Arcs(source[arcs], target[arcs], letter[arcs], share[arcs], self.nodes.sequence)

    def _allowed_labels(
        self, running: Indices, row: Indices, frames_left: Indices, constraint: Automaton
    ) -> tuple[Indices, Labels]:
        """Each node with each label after which a valid string can still end in time."""
        topology, last, state = self.graph.topology, self.nodes.last, self.nodes.states[-1]
        place, label, target = self._ways_on(
            state[running], row[running], frames_left[running], constraint
        )
        new = topology.spells(last[running[place]], label, self.letters)
        silent_place, silent_label = topology.silent(last[running], self.letters)
        source = running[np.concatenate([place[new], silent_place])]
        label = np.concatenate([label[new], silent_label])
        target = np.concatenate([target[new], state[running[silent_place]]])
        in_time = constraint.can_end(target, frames_left[source], exactly=topology.aligned)
        return source[in_time], label[in_time]

    def _ways_on(
        self, state: Indices, row: Indices, left: Indices, constraint: Automaton
    ) -> tuple[Indices, Labels, Indices]:
        """The arcs of each state: its place, their labels and their targets."""
        wide = constraint.first_arc[state + 1] - constraint.first_arc[state] > _MANY_LABELS
        place, arc = self._likely_arcs(state[~wide], row[~wide], left[~wide], constraint)
        if not wide.any():
            return place, constraint.label[arc], constraint.target[arc]
        # Where nearly any letter may follow, as at `\w`, the frame's best are the fewer to try.
        tried, entry = spans(self.shortlist.first, row[wide])
        is_letter = self.shortlist.label[entry] < self.letters
        tried, label = (
            np.flatnonzero(wide)[tried[is_letter]],
            self.shortlist.label[entry[is_letter]],
        )
        target, weight = constraint.step(state[tried], label)
        valid = weight > -np.inf
        return (
            np.concatenate([np.flatnonzero(~wide)[place], tried[valid]]),
            np.concatenate([constraint.label[arc], label[valid]]),
            np.concatenate([constraint.target[arc], target[valid]]),
        )

    def _likely_arcs(
        self, state: Indices, row: Indices, left: Indices, constraint: Automaton
    ) -> tuple[Indices, Indices]:
        """Those within the margin of the state's best. Nodes in one state share the work."""
        if not self.scores.independent:
            return spans(constraint.first_arc, state)
        group, member = distinct(row, state)
        place, arc = spans(constraint.first_arc, state[member])
        score = self.scores.emissions[row[member][place], constraint.label[arc]]
        best = maxima(place, score, len(member))
        if self.graph.topology.blanks:  # the blank competes too, unless time is running out
            may_wait = constraint.can_end(state[member], left[member], exactly=False)
            np.maximum(best, self.scores.emissions[row[member], -1], where=may_wait, out=best)
        near = best[place] - score < self.beam.margin
        first = place[near].searchsorted(np.arange(len(member) + 1))
        place, entry = spans(first, group)
        return place, arc[near][entry]

    def _chain_score(self, step: int, row: Indices, source: Indices, label: Labels) -> Weights:
        emissions, transitions, start, _ = self.scores.tables()
        score: Weights = emissions.take(row * emissions.shape[1] + label)
        if step == 0 and start is not None:
            score += start[label]
        if step > 0 and transitions is not None:
            place = (row,) if transitions.ndim == 3 else ()
            score += transitions[*place, self.nodes.last[source], label]
        return score

    def _follow_automata(self, paths: _Paths, spelling: Indices) -> None:
        for state, (automaton, weight) in zip(paths.states, self.automata, strict=True):
            state[spelling], score = automaton.step(state[spelling], paths.last[spelling])
            paths.score[spelling] += weight * score

    def _end(self, paths: _Paths, ending: Indices) -> None:
        """Paths at their last frame pay for stopping there, and then all have the same future."""
        if self.scores.stop is not None:
            paths.score[ending] += self.scores.stop[paths.last[ending]]
        for state, (automaton, weight) in zip(paths.states, self.automata, strict=True):
            paths.score[ending] += weight * automaton.final[state[ending]]
            state[ending] = 0
        paths.last[ending] = 0

    def _merge(self, paths: _Paths) -> tuple[Indices, Weights]:
        """Make the next nodes. Gives each path's node, or -1 if pruned, and its share of that."""
        node, member = distinct(paths.sequence, paths.last, *paths.states)
        best = maxima(node, paths.score, len(member))
        mass = np.exp(paths.score - best[node])
        total = np.bincount(node, mass, len(member))
        with np.errstate(divide="ignore", invalid="ignore"):  # an impossible node is pruned next
            score, share = best + np.log(total), mass / total[node]
        kept = self._prune(paths.sequence[member], score, self.beam.width)
        member = member[kept]
        self.nodes = _Paths(
            paths.sequence[member], score[kept], paths.last[member], paths.states[:, member]
        )
        number = np.full(len(score), -1)
        number[kept] = np.arange(len(kept))
        return number[node], share

    def _prune(self, sequence: Indices, score: Weights, width: int | None = None) -> Indices:
        """Those that stay in the beam. What the others would add to log Z is noted."""
        count = len(self.lengths)
        behind = maxima(sequence, score, count)[sequence] - score
        kept = np.flatnonzero(behind < self.beam.margin)
        if width:
            kept = kept[among_best(sequence[kept], behind[kept], width)]
        mass = np.exp(-behind)
        before = np.bincount(sequence, mass, count)
        after = np.bincount(sequence[kept], mass[kept], count)
        self.pruned += np.log(before.clip(min=1) / after.clip(min=1))
        return kept


def _shortlist(emissions: Weights, count: int, margin: float) -> _Shortlist:
    """The best labels of each frame."""
    frames, labels = emissions.shape
    behind = emissions.max(1, keepdims=True) - emissions
    listed = behind < margin
    if labels > count:
        crowded = np.flatnonzero(listed.sum(1) > count)
        listed[crowded[:, None], behind[crowded].argpartition(count)[:, count:]] = False
    frame, label = np.divmod(np.flatnonzero(listed), labels)
    mass = np.exp(-behind)
    left_out = np.log(mass.sum(1, dtype=np.float64) / np.bincount(frame, mass[listed], frames))
    return _Shortlist(frame.searchsorted(np.arange(frames + 1)), label, left_out)


def _shortlist_of_many(emissions: Weights, count: int, margin: float) -> _Shortlist:
    """The same in two passes over the scores: labels beyond the margin count as impossible."""
    frames, labels = emissions.shape
    best = emissions.max(1)
    frame, label = np.divmod(np.flatnonzero(emissions > best[:, None] - margin), labels)
    behind = best[frame] - emissions[frame, label]
    listed, mass = among_best(frame, behind, count), np.exp(-behind)
    left_out = np.log(np.bincount(frame, mass) / np.bincount(frame[listed], mass[listed]))
    return _Shortlist(frame[listed].searchsorted(np.arange(frames + 1)), label[listed], left_out)
