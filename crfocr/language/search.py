"""The one search: a beam builds a lattice, and the best strings are read from that."""

from typing import NamedTuple

import numpy as np

from crfocr.alphabet import Alphabet, Labels
from crfocr.crf.scores import Scores
from crfocr.crf.topology import NO_LABEL
from crfocr.language.automaton import Indices, Weights, spans
from crfocr.language.groups import MULTIPLIER, among_best, distinct, maxima
from crfocr.language.lattice import Arcs, Beam, Graph, Lattice, build_lattice, in_parts

_PREFIXES = 8  # kept at a node at least: a string's other alignments may lie behind its rivals'
_WIDEST_MARGIN = 600.0  # exp(-600) is still a float64


class Hypothesis(NamedTuple):
    text: str
    score: float
    """Of the chain, summed over the string's paths, plus that of the context."""


class Found(NamedTuple):
    best: list[Hypothesis]
    """Distinct strings, best first. Empty if no valid one fits."""
    log_z: float
    """log of the summed exp(score) of all valid strings."""
    path: Labels
    """For each frame, the letter that the best string gains there, or NO_LABEL."""


class _Prefixes(NamedTuple):
    """Strings so far, each at a node."""

    node: Indices
    hash: Indices
    log_p: Weights
    """Of all paths in the lattice that begin so."""
    previous: Indices
    """The prefix of the frame before that brought the most of it."""
    letter: Labels


def search(
    scores: Scores[Weights],
    lengths: Indices,
    alphabet: Alphabet,
    graph: Graph,
    beam: Beam,
    top: int = 1,
    most: int = 1,
) -> list[Found]:
    """The `top` best strings of each sequence, and more of those within the margin, up to `most`.

    The result is exact while the beam drops nothing, and `top` prefixes a node are enough.
    """
    found = []
    for part, part_lengths in in_parts(scores, lengths, beam):
        lattice = build_lattice(part, part_lengths, graph, beam)
        found += _best_strings(lattice, part_lengths, alphabet, beam.margin, top, max(top, most))
    short = np.flatnonzero([len(x.best) < top for x in found])
    if len(short) and beam.margin < _WIDEST_MARGIN:  # the rest lie further behind, if anywhere
        wider = Beam(beam.width, min(3 * beam.margin, _WIDEST_MARGIN))
        _, rows = spans(np.append(0, lengths.cumsum()), short)
        again = search(scores.at(rows), lengths[short], alphabet, graph, wider, top, most)
        for index, result in zip(short, again, strict=True):
            found[index] = result
    return found


def _best_strings(
    lattice: Lattice, lengths: Indices, alphabet: Alphabet, margin: float, top: int, most: int
) -> list[Found]:
    count = len(lengths)
    nothing = np.zeros(count, np.int64)
    history = [_Prefixes(np.arange(count), nothing, np.zeros(count), nothing, nothing)]
    ends = []
    for step, arcs in enumerate(_likely_arcs(lattice, lengths, margin)):
        ending = lengths[arcs.sequence] == step + 1
        candidates, behind = _extended(history[-1], arcs, count, margin)
        last = ending[candidates.node]
        going_on, whole = np.flatnonzero(~last), np.flatnonzero(last)
        going_on = going_on[
            among_best(candidates.node[going_on], behind[going_on], max(top, _PREFIXES))
        ]
        whole = whole[among_best(candidates.node[whole], behind[whole], most)]
        kept = np.concatenate([whole, going_on])
        history.append(_Prefixes._make(column[kept] for column in candidates))
        ends.append((arcs.sequence[candidates.node[whole]], candidates.log_p[whole]))

    # Longest first, so that the strings which reach back to a frame are the first rows.
    sequence, log_p = (np.concatenate(column) for column in zip(*ends[::-1], strict=True))
    paths = _traced_back(history[1:], [len(strings) for strings, _ in ends])
    spelt = paths != NO_LABEL
    counts = spelt.sum(1, keepdims=True)
    letters = np.full((len(paths), counts.max(initial=0)), NO_LABEL)
    letters[np.arange(letters.shape[1]) < counts] = paths[spelt]
    scores = log_p + lattice.log_mass[sequence]

    found = [Found([], -np.inf, nothing[:0]) for _ in range(count)]
    log_z = lattice.log_z.tolist()
    rows = zip(sequence.tolist(), alphabet.decode(letters), scores.tolist(), strict=True)
    for row, (index, text, score) in enumerate(rows):
        if not found[index].best:
            found[index] = Found([], log_z[index], paths[row])
        found[index].best.append(Hypothesis(text, score))
    return found


def _likely_arcs(lattice: Lattice, lengths: Indices, margin: float) -> list[Arcs]:
    """The backward pass. Arcs are now sorted by source, and `share` is of what leaves that."""
    frames, passing = [], np.zeros(len(lattice.frames[-1].sequence))
    for step in reversed(range(len(lattice.frames))):
        arcs = lattice.frames[step]
        passing = np.where(lengths[arcs.sequence] == step + 1, 1.0, passing)
        posterior = arcs.share * passing[arcs.target]
        sources = len(lattice.frames[step - 1].sequence) if step else len(lengths)
        passing = np.bincount(arcs.source, posterior, sources).astype(float, copy=False)
        kept = np.flatnonzero(posterior > np.exp(-margin))
        kept = kept[arcs.source[kept].argsort()]
        source = arcs.source[kept]
        share = posterior[kept] / passing[source]
        frames.append(Arcs(source, arcs.target[kept], arcs.letter[kept], share, arcs.sequence))
    return frames[::-1]


def _extended(
    prefixes: _Prefixes, arcs: Arcs, sequences: int, margin: float
) -> tuple[_Prefixes, Weights]:
    """Each prefix along each arc, summed where alike; and how far each is behind the best."""
    first_arc = arcs.source.searchsorted(np.arange(prefixes.node.max(initial=0) + 2))
    previous, arc = spans(first_arc, prefixes.node)
    log_p = prefixes.log_p[previous] + np.log(arcs.share)[arc]
    sequence = arcs.sequence[arcs.target[arc]]
    best = maxima(sequence, log_p, sequences)[sequence]
    near = np.flatnonzero(best - log_p < margin)
    previous, arc, log_p, best = previous[near], arc[near], log_p[near], best[near]

    node, letter, before = arcs.target[arc], arcs.letter[arc], prefixes.hash[previous]
    grown = (before + letter + 1) * MULTIPLIER
    hashes = np.where(letter == NO_LABEL, before, grown ^ (grown >> 29))
    group, member = distinct(node, hashes)
    leading = np.flatnonzero(log_p == maxima(group, log_p, len(member))[group])
    member[group[leading]] = leading
    gain = np.log(np.bincount(group, np.exp(log_p - best), len(member)))
    merged = _Prefixes(
        node[member], hashes[member], best[member] + gain, previous[member], letter[member]
    )
    return merged, gain.max(initial=0) - gain


def _traced_back(history: list[_Prefixes], ending: list[int]) -> Labels:
    """(strings, frames). The first `ending[t]` prefixes of frame t are whole strings."""
    paths = np.full((sum(ending), len(history)), NO_LABEL)
    index = np.zeros(0, np.int64)
    for step in reversed(range(len(history))):
        index = np.concatenate([index, np.arange(ending[step])])
        paths[: len(index), step] = history[step].letter[index]
        index = history[step].previous[index]
    return paths
