"""Turns the scores of a batch into strings, with the probability of each string and letter."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crfocr.alphabet import UNREADABLE, Alphabet, Labels, differences
from crfocr.crf.scores import Scores
from crfocr.crf.topology import CTC, NO_LABEL, ONE_LETTER_A_FRAME, Topology
from crfocr.language.automaton import Indices, Weights
from crfocr.language.lattice import Beam, Context, Graph
from crfocr.language.search import Found, search
from crfocr.reading.constraint import Constraint
from crfocr.reading.options import Options
from crfocr.reading.reading import Guess, Letter

INVALID_WEIGHT = 0.05
"""How much a string that a lexicon or pattern forbids still counts, beside a valid one.

Were it 0, the nearest valid string would be certain even when the picture shows something else.
"""
NGRAM_UNDER_LEXICON = 0.25
"""How much of its weight the n-gram keeps among the entries of a lexicon."""
BEAMS = {ONE_LETTER_A_FRAME: Beam(width=32, margin=12.0), CTC: Beam(width=16, margin=10.0)}
"""A line has five frames to a letter, so can afford less at each."""
CONSTRAINED_BEAMS = {ONE_LETTER_A_FRAME: Beam(64, 14.0), CTC: Beam(24, 10.0)}
"""Wider, since the best prefix may yet come to a bad end."""
_VOTERS = 24  # strings, whose differences tell how sure each letter is


class Decoded(NamedTuple):
    text: str | None
    """None if nothing valid fits."""
    confidence: float
    rivals: Sequence[Guess] = ()
    free: Guess | None = None
    letters: Sequence[Letter] = ()
    positions: Sequence[int] = ()
    """With `letters`: the frame at which each is read."""
    legibility: float = 1.0


@dataclass(frozen=True)
class Decoder:
    alphabet: Alphabet
    topology: Topology
    context: Context
    constraint: Constraint | None
    options: Options

    def decode(self, scores: Scores[Weights], lengths: Indices) -> list[Decoded]:
        # Under a constraint, the rivals that were asked for are valid strings, not free ones.
        top = self.options.top
        free_top = 1 if self.constraint else top
        free = self._search(scores, lengths, Graph(self.topology, self.context), free_top)
        if self.constraint is None:
            return [self._answer(x, _guesses(x, x.log_z), [], None) for x in free]
        context, offset = self._context_under(self.constraint)
        graph = Graph(self.topology, context, self.constraint.automaton)
        valid = self._search(scores, lengths, graph, top)
        return [self._weigh(*pair, offset) for pair in zip(free, valid, strict=True)]

    def spelt(self, labels: Labels, lengths: Indices) -> list[str]:
        """The strings that a label for each frame spells."""
        ends = lengths.cumsum()
        last = np.roll(labels, 1)
        last[ends - lengths] = NO_LABEL
        spells = self.topology.spells(last, labels, len(self.alphabet))
        (text,) = self.alphabet.decode(labels[spells][None])
        edges = [0, *spells.cumsum()[ends - 1].tolist()]
        return [text[begin:end] for begin, end in itertools.pairwise(edges)]

    def _search(
        self, scores: Scores[Weights], lengths: Indices, graph: Graph, top: int
    ) -> list[Found]:
        width, margin = (CONSTRAINED_BEAMS if graph.constraint else BEAMS)[self.topology]
        beam = Beam(max(self.options.beam or width, 2 * top), margin)
        most = _VOTERS if self.options.letters or self.constraint else self.options.rivals + 1
        return search(scores, lengths, self.alphabet, graph, beam, top, most)

    def _context_under(self, constraint: Constraint) -> tuple[Context, float]:
        """An n-gram mostly guesses which strings exist. A lexicon knows, so takes over.

        What the n-gram loses of its weight goes to an equal chance for each entry: the offset.
        """
        if not constraint.entries:
            return self.context, 0.0
        context = [(x, w * NGRAM_UNDER_LEXICON if w > 0 else w) for x, w in self.context]
        lost = sum(w for _, w in self.context if w > 0) * (1 - NGRAM_UNDER_LEXICON)
        return context, -lost * math.log(constraint.entries)

    def _weigh(self, free: Found, valid: Found, offset: float) -> Decoded:
        """The valid strings, against all that the picture may show instead."""
        guesses = _guesses(free, free.log_z)
        listed = {text for text, _ in valid.best}
        others = [guess for guess in guesses if guess.text not in listed]
        # No constraint makes a picture less empty or more readable.
        exempt = [guess for guess in others if not guess.text or UNREADABLE in guess.text]
        log_valid = valid.log_z + offset - free.log_z
        if offset:  # the two searches scored differently, so go by the strings that both found
            share = sum(p for text, p in guesses if text in listed)
        else:
            share = math.exp(min(log_valid, 0))
        exempt_share = sum(p for _, p in exempt)
        rest = exempt_share + INVALID_WEIGHT * max(1 - share - exempt_share, 0)
        log_total = float(np.logaddexp(log_valid, math.log(rest))) if rest else log_valid

        scale = math.exp(-log_total)
        best = _guesses(valid, free.log_z - offset + log_total)
        against = [
            Guess(x.text, x.confidence * scale * (1 if x in exempt else INVALID_WEIGHT))
            for x in others
        ]
        if exempt and exempt[0] is guesses[0]:
            confidence = exempt[0].confidence * scale
            if not best or confidence > best[0].confidence:
                rivals = best[: self.options.rivals]
                return Decoded(exempt[0].text, min(confidence, 1), rivals, guesses[0])
        return self._answer(valid, best, against, guesses[0] if guesses else None)

    def _answer(
        self, found: Found, best: list[Guess], against: list[Guess], free: Guess | None
    ) -> Decoded:
        if not best:
            return Decoded(None, 0.0, free=free)
        (text, confidence), *rivals = best
        shown = [x for x in rivals if UNREADABLE not in x.text][: self.options.rivals]
        if not self.options.letters:
            return Decoded(text, confidence, shown, free)
        letters = _voted_letters(text, rivals + against, self.topology.aligned)
        positions = np.flatnonzero(found.path != NO_LABEL).tolist()
        return Decoded(text, confidence, shown, free, letters, positions)


def _guesses(found: Found, log_z: float) -> list[Guess]:
    return [Guess(text, math.exp(min(score - log_z, 0))) for text, score in found.best]


def _voted_letters(text: str, voters: list[Guess], aligned: bool) -> list[Letter]:
    """Each letter loses the probability of the strings that have something else in its place."""
    rivals: list[dict[str, float]] = [defaultdict(float) for _ in text]
    for other, p in voters:
        for place, own, rival in differences(text, other, aligned):
            if own:
                rivals[place]["" if rival == UNREADABLE else rival] += p
    letters = []
    for letter, votes in zip(text, rivals, strict=True):
        best = max(votes, key=votes.__getitem__, default=None)
        runner_up = None if best is None else Guess(best, votes[best])
        letters.append(Letter(letter, max(1 - sum(votes.values()), 0.0), runner_up))
    return letters
