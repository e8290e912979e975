"""One batched beam search over a chain's scores, crossed with any automata."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from crfocr.crf import Tables
from crfocr.language.automaton import Automaton

Weighted = Sequence[tuple[Automaton, float]]

RETURNED = 24
"""How many strings come back if `top` is fewer: their differences tell how sure each letter is."""
_CANDIDATES_AT_ONCE = 1 << 19
_HASH = 0x5851F42D4C957F2D  # odd, so that multiplying by it loses nothing
_CROWDED_FROM = 6  # steps; fewer leave too few variants to crowd a beam
_IMPOSSIBLE = -math.inf


class Hypotheses(NamedTuple):
    labels: Tensor
    """(sequences, strings, length): distinct strings, best first, filled up with -1."""
    scores: Tensor
    """(sequences, strings): -inf where there are no more strings."""
    log_z: Tensor
    """(sequences,): log of the summed exp(score) of all strings, the pruned ones estimated."""


def search(tables: Tables, automata: Weighted, width: int, top: int = 1) -> Hypotheses:
    """The best strings, each scored by the chain plus the weighted automata.

    Uncut, a string's score sums its alignments. The result is exact while at most `width` strings
    begin differently; of these, `top` may share one future, or an eighth of `width` if more.
    """
    packing, count = tables.packing, tables.emissions.shape[1]
    lattice = tables.lattice()
    rows, peaks = lattice.packed_emissions()
    steps = lattice.add_ends(rows).split(packing.sizes)
    sources = packing.source.split(packing.sizes)
    lengths = torch.from_numpy(packing.lengths).to(packing.device)[packing.order]
    at_once = max(_CANDIDATES_AT_ONCE // (width * max(count, width // 4)), 1)
    can_end = [automaton.can_end(len(packing.sizes), tables.cut) for automaton, _ in automata]
    parts = []
    for begin in range(0, len(lengths), at_once):
        group = slice(begin, begin + at_once)
        beam = _Beam(tables, automata, can_end, lengths[group], width, max(top, width // 8))
        for step in range(int(lengths[begin])):
            beam.advance(steps[step][group], sources[step][group], step)
        parts.append(beam.finish(len(packing.sizes), max(top, RETURNED)))
    restore = packing.order.argsort()
    labels, scores, log_z = (torch.cat(column)[restore] for column in zip(*parts, strict=True))
    offsets = packing.total(peaks[:, 0])
    return Hypotheses(labels, scores + offsets[:, None], log_z + offsets)


class _Beam:
    """The best prefixes of some sequences, longest first. Tensors are (sequences, width)."""

    def __init__(
        self,
        tables: Tables,
        automata: Weighted,
        can_end: list[Tensor | None],
        lengths: Tensor,
        width: int,
        per_future: int,
    ) -> None:
        self.tables, self.automata, self.lengths = tables, automata, lengths
        self.width, self.per_future = width, per_future
        self.letters = tables.emissions.shape[1] - (not tables.cut)
        shape = (len(lengths), width)
        # Scores of the alignments that end in the last letter, and of those that end in a blank.
        self.in_letter = tables.emissions.new_full(shape, _IMPOSSIBLE)
        self.in_blank = self.in_letter.clone()
        (self.in_letter if tables.cut else self.in_blank)[:, 0] = 0
        self.last = lengths.new_zeros(shape)
        self.states = [lengths.new_full(shape, automaton.start) for automaton, _ in automata]
        self.prefix, self.parent = lengths.new_ones(shape), lengths.new_zeros(shape)  # hashes
        self.offset = lengths.new_zeros(len(lengths), dtype=torch.float64)
        self.pruned = torch.zeros_like(self.offset)  # -log of the share of mass still in the beam
        self.history: list[tuple[Tensor, Tensor]] = []
        self.can_end = can_end

    def advance(self, emissions: Tensor, source: Tensor, step: int) -> None:
        """Take in the next position of the first `len(emissions)` sequences."""
        n, letters = len(emissions), self.letters
        live = self.width if step > 12 else min(self.width, emissions.shape[1] ** step)
        last, states = self.last[:n, :live], [state[:n, :live] for state in self.states]
        in_letter, in_blank = self.in_letter[:n, :live], self.in_blank[:n, :live]

        # scores[sequence, prefix, label]: of the prefix with that label at this position
        scores = in_letter[..., None] + emissions[:, None]
        links = self.tables.transitions if step else None
        if links is not None:
            scores += (
                functional.embedding(last, links)
                if links.ndim == 2
                else links[source[:, None], last]
            )
        if not self.tables.cut:  # the last letter again, with no blank between, adds no letter
            repeated = scores.gather(2, last[..., None])[..., 0]
            scores.scatter_(2, last[..., None], _IMPOSSIBLE)
            after_blank = emissions if links is None else emissions + links[-1]
            scores = scores.logaddexp(in_blank[..., None] + after_blank[:, None])

        targets = []
        for (automaton, weight), state in zip(self.automata, states, strict=True):
            target, weights = automaton.arcs(state.flatten())
            scores[..., :letters].add_(weights.view(n, live, -1), alpha=weight)
            targets.append(target.view(n, live, -1))

        if not self.tables.cut:  # a prefix that is in the beam and is also spelt anew is one
            held = in_letter.maximum(in_blank) > _IMPOSSIBLE
            twins = (self.parent[:n, :live, None] == self.prefix[:n, None, :live]) & held[:, None]
            row, child, parent = (twins & held[..., None]).nonzero(as_tuple=True)
            anew = row, parent, last[row, child]
            repeated[row, child] = repeated[row, child].logaddexp(scores[anew])
            scores[anew] = _IMPOSSIBLE
            blank = scores[..., -1].clone()
            scores[..., -1] = blank.logaddexp(repeated)  # the last label now means "as it was"
            targets = [
                torch.cat([x, s[..., None]], 2) for x, s in zip(targets, states, strict=True)
            ]

        for can_end, target in zip(self.can_end, targets, strict=True):
            if can_end is not None:
                left = (self.lengths[:n] - step - 1).clamp_(max=len(can_end) - 1)
                possible = can_end.take(target + left[:, None, None] * can_end.shape[1])
                scores.masked_fill_(~possible, _IMPOSSIBLE)

        candidates = scores.flatten(1)
        kept, choice = candidates.topk(min(self.width, candidates.shape[1]))
        origin, label = choice // scores.shape[2], choice % scores.shape[2]
        states = [target.flatten(1).gather(1, choice) for target in targets]
        stays = label == letters
        last = torch.where(stays, last.gather(1, origin), label)
        best = kept[:, :1].clamp(min=torch.finfo(kept.dtype).min)
        kept = kept - best
        if step >= _CROWDED_FROM:
            kept.masked_fill_(self._crowding(last, states), _IMPOSSIBLE)
        everything = candidates.sub_(best).clamp_(min=-80).exp_().sum(1)
        self.pruned[:n] += (everything / kept.exp().sum(1).clamp_(min=1)).log_()
        self.offset[:n] += best[:, 0]

        slots = slice(n), slice(kept.shape[1])
        self.last[slots] = last
        for old, new in zip(self.states, states, strict=True):
            old[slots] = new
        if not self.tables.cut:
            staying = stays & (kept > _IMPOSSIBLE)
            self.in_blank[slots] = torch.where(staying, blank.gather(1, origin) - best, _IMPOSSIBLE)
            kept = torch.where(staying, repeated.gather(1, origin) - best, kept)
            prefix = self.prefix[:n].gather(1, origin)
            self.parent[slots] = torch.where(stays, self.parent[:n].gather(1, origin), prefix)
            self.prefix[slots] = torch.where(stays, prefix, (prefix + label + 1) * _HASH)
        self.in_letter[slots] = kept
        self.history.append((origin, label.masked_fill(stays, -1)))

    def _crowding(self, last: Tensor, states: list[Tensor]) -> Tensor:
        """Prefixes that too many better ones share their future with, and so cannot win.

        Left in, the variants of early doubts would fill the beam of a long string.
        """
        future = last
        for state in states:
            future = future * _HASH + state
        ordered, order = future.sort(dim=1, stable=True)
        crowded = torch.zeros_like(future, dtype=torch.bool)
        surplus = ordered[:, self.per_future :] == ordered[:, : -self.per_future]
        return crowded.scatter_(1, order[:, self.per_future :], surplus)

    def finish(self, length: int, count: int) -> Hypotheses:
        scores = self.in_letter.logaddexp(self.in_blank).double() + self.offset[:, None]
        for (automaton, weight), state in zip(self.automata, self.states, strict=True):
            scores += weight * automaton.final[state]
        scores, slot = scores.sort(dim=1, descending=True, stable=True)
        log_z, scores, slot = scores.logsumexp(1) + self.pruned, scores[:, :count], slot[:, :count]
        labels = slot.new_full((*slot.shape, length), -1)
        for step, (origin, label) in reversed(list(enumerate(self.history))):
            here = slot[: len(origin)].clamp(max=origin.shape[1] - 1)
            labels[: len(origin), :, step] = label.gather(1, here)
            slot[: len(origin)] = origin.gather(1, here)
        if not self.tables.cut:
            labels = labels.gather(2, (labels < 0).byte().argsort(dim=2, stable=True))
        return Hypotheses(labels, scores, log_z)
