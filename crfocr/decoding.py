"""Turns the scores of a batch into strings, with the probability of each string and letter."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from crfocr.alphabet import Alphabet, differences
from crfocr.crf import Tables
from crfocr.data import Prepared
from crfocr.data.boxes import Box
from crfocr.language import Automaton, Hypotheses, search
from crfocr.language.search import Weighted
from crfocr.reading import Guess, Letter, Reading

INVALID_WEIGHT = 0.05
"""How much a string that a lexicon or pattern forbids still counts, beside a valid one.

Were it 0, the nearest valid string would be certain even when the picture shows something else.
"""
NGRAM_UNDER_LEXICON = 0.25
"""How much of its weight the n-gram keeps among the entries of a lexicon."""


class Constraint(NamedTuple):
    automaton: Automaton
    entries: int
    """How many strings it lists, if it is a lexicon; else 0."""


@dataclass
class Decoder:
    alphabet: Alphabet
    context: Weighted
    constraint: Constraint | None
    top: int
    letters: bool
    beam: int | None = None

    def decode(self, tables: Tables, readings: list[Reading]) -> None:
        """Fill in a reading for each sequence."""
        if not tables.cut or self.context or self.constraint or self.top > 1:
            self._search(tables, readings)
        else:
            self._viterbi(tables, readings)

    def best_paths(self, tables: Tables, labels: Tensor) -> list[str]:
        """The string that a label for each position spells."""
        ends = tables.packing.lengths.cumsum()
        if not tables.cut:
            spelt = labels != labels.roll(1)
            spelt[ends - tables.packing.lengths] = True
            spelt &= labels != len(self.alphabet)
            labels, ends = labels[spelt], spelt.cumsum(0).cpu().numpy()[ends - 1]
        (text,) = self.alphabet.decode(labels.cpu().numpy()[None])
        return [text[begin:end] for begin, end in itertools.pairwise([0, *ends.tolist()])]

    def _viterbi(self, tables: Tables, readings: list[Reading]) -> None:
        labels = tables.best()
        confidences = tables.log_prob(labels, []).double().exp().tolist()
        for reading, text, confidence in zip(
            readings, self.best_paths(tables, labels), confidences, strict=True
        ):
            reading.text, reading.confidence = text, confidence
        if self.letters:
            self._exact_letters(tables, labels, readings)

    def _exact_letters(self, tables: Tables, labels: Tensor, readings: list[Reading]) -> None:
        marginals, names = tables.marginals().clamp(0, 1), self.alphabet.letters
        own = marginals.gather(1, labels[:, None])[:, 0].tolist()
        second, rival = marginals.scatter(1, labels[:, None], 0).max(1)
        letters = (
            Letter(names[label], p, Guess(names[other], q) if q else None, None)
            for label, p, other, q in zip(
                labels.tolist(), own, rival.tolist(), second.tolist(), strict=True
            )
        )
        for reading in readings:
            reading.letters = list(itertools.islice(letters, len(reading.text)))

    def _search(self, tables: Tables, readings: list[Reading]) -> None:
        width = max(self.beam or (32 if tables.cut else 12), 2 * self.top)
        free = search(tables, self.context, width, self.top)
        plain = tables.cut and not self.context
        log_z = (tables.log_partition() if plain else free.log_z).maximum(free.scores[:, 0])
        if self.constraint is None:
            for reading, guesses in zip(readings, self._guesses(free, log_z), strict=True):
                self._answer(reading, guesses, guesses)
            if plain and self.letters:
                labels, _ = self.alphabet.encode([reading.text for reading in readings])
                self._exact_letters(tables, torch.from_numpy(labels).to(log_z.device), readings)
            return

        valid = self._valid(tables, self.constraint, max(width, self.beam or 64))
        log_invalid = log_z + (1 - self._valid_share(free, valid, log_z)).clamp(min=0).log()
        total = torch.logaddexp(valid.log_z, log_invalid + math.log(INVALID_WEIGHT))
        shares = (INVALID_WEIGHT * (log_z - total).exp()).tolist()
        for reading, guesses, others, share in zip(
            readings, self._guesses(valid, total), self._guesses(free, log_z), shares, strict=True
        ):
            reading.free = others[0]
            known = {guess.text for guess in guesses}
            invalid = [Guess(text, p * share) for text, p in others if text not in known]
            self._answer(reading, guesses, guesses + invalid)

    def _valid(self, tables: Tables, constraint: Constraint, width: int) -> Hypotheses:
        """An n-gram mostly guesses which strings exist. A lexicon knows, so takes over."""
        context, offset = list(self.context), 0.0
        for index, (automaton, weight) in enumerate(context):
            if constraint.entries and weight > 0:
                context[index] = automaton, weight * NGRAM_UNDER_LEXICON
                offset -= weight * (1 - NGRAM_UNDER_LEXICON) * math.log(constraint.entries)
        found = search(tables, [*context, (constraint.automaton, 1.0)], width, self.top)
        return Hypotheses(found.labels, found.scores + offset, found.log_z + offset)

    def _valid_share(self, free: Hypotheses, valid: Hypotheses, log_z: Tensor) -> Tensor:
        """How much of the free probability lies on valid strings."""
        if not (self.context and self.constraint and self.constraint.entries):
            return (valid.log_z - log_z).exp()
        # The two searches scored differently, so look for the strings that both found.
        listed = torch.zeros_like(free.scores, dtype=torch.bool)
        for labels, score in zip(valid.labels.unbind(1), valid.scores.unbind(1), strict=True):
            listed |= (free.labels == labels[:, None]).all(2) & score.isfinite()[:, None]
        return ((free.scores - log_z[:, None]).exp() * listed).sum(1)

    def _guesses(self, found: Hypotheses, log_z: Tensor) -> list[list[Guess]]:
        count = None if self.letters else self.top
        labels, scores = found.labels[:, :count], found.scores[:, :count]
        texts = iter(self.alphabet.decode(labels.flatten(0, 1).cpu().numpy()))
        confidences = (scores - log_z[:, None]).clamp(max=0).exp().tolist()
        return [
            [Guess(text, p) for p, text in zip(row, texts, strict=False)][:possible]
            for row, possible in zip(confidences, scores.isfinite().sum(1).tolist(), strict=True)
        ]

    def _answer(self, reading: Reading, best: list[Guess], voters: list[Guess]) -> None:
        if not best:
            reading.status = "no_match"
            return
        (reading.text, reading.confidence), reading.rivals = best[0], best[1 : self.top]
        if self.letters:
            reading.letters = _voted_letters(reading.text, voters)


def _voted_letters(text: str, voters: list[Guess]) -> list[Letter]:
    """Each letter loses the probability of the strings that have something else in its place."""
    rivals: list[dict[str, float]] = [defaultdict(float) for _ in text]
    for other, p in voters[1:]:
        for place, own, rival in differences(text, other):
            if own:
                rivals[place][rival] += p
    letters = []
    for letter, votes in zip(text, rivals, strict=True):
        best = max(votes, key=votes.__getitem__, default=None)
        runner_up = None if best is None else Guess(best, votes[best])
        letters.append(Letter(letter, max(1 - sum(votes.values()), 0.0), runner_up, None))
    return letters


def locate(
    tables: Tables, alphabet: Alphabet, readings: list[Reading], prepared: list[Prepared]
) -> None:
    """Give each letter its box in the picture."""
    places: Iterable[list[Box] | None] = (item.boxes for item in prepared)
    if not tables.cut:
        labels, counts = alphabet.encode([reading.text for reading in readings])
        chain = tables.alignments(
            torch.from_numpy(labels).to(tables.packing.device), counts.tolist()
        )
        places = map(_spans, chain.viterbi().tolist(), places)
    for reading, boxes in zip(readings, places, strict=True):
        if boxes:
            placed = zip(reading.letters, boxes, strict=False)
            reading.letters = [letter._replace(box=box) for letter, box in placed]


def _spans(states: list[int], columns: list[Box] | None) -> list[Box]:
    """A letter reaches from the columns where it is read halfway to its neighbours."""
    if not columns:
        return []
    runs = itertools.groupby(zip(states, columns, strict=False), key=lambda pair: pair[0])
    letters = [[box for _, box in run] for state, run in runs if state % 2]
    centres = [(run[0].left + run[-1].right) / 2 for run in letters]
    if not centres:
        return []
    left, top, _, bottom = columns[0]
    right = columns[-1].right
    middles = [(a + b) / 2 for a, b in itertools.pairwise(centres)]
    edges = [left, *map(round, middles), right]
    reach = bottom - top  # no letter is wider than twice the height of its line
    return [
        Box(max(a, round(centre - reach)), top, min(b, round(centre + reach)), bottom)
        for (a, b), centre in zip(itertools.pairwise(edges), centres, strict=True)
    ]
