"""Empty cells between glyphs. A glyph model has no label for them, but they read as spaces."""

from dataclasses import replace

import numpy as np

from crfocr.alphabet import Alphabet
from crfocr.crf.scores import Scores
from crfocr.language.automaton import Indices, Weights, spans
from crfocr.reading.constraint import Constraint
from crfocr.reading.decoding import Decoded, Decoder
from crfocr.reading.reading import Guess, Letter

Gaps = tuple[int, ...]
"""The frames that follow empty cells."""


def with_spaces(decoded: Decoded, gaps: Gaps) -> Decoded:
    letters = list(decoded.letters)
    for place in reversed(gaps if letters else ()):
        letters.insert(place, Letter(" ", 1.0, None))
    rivals = [Guess(spaced(text, gaps), p) for text, p in decoded.rivals]
    return decoded._replace(text=spaced(decoded.text or "", gaps), rivals=rivals, letters=letters)


def spaced(text: str, gaps: Gaps) -> str:
    return "".join(" " * (place in gaps) + letter for place, letter in enumerate(text))


def without_space(constraint: Constraint) -> Constraint:
    """Of an alphabet whose last letter is the space, for that alphabet without it."""
    letters = constraint.automaton.labels - 1
    automaton = constraint.automaton.relabelled(np.append(np.arange(letters), -1), letters)
    return constraint._replace(automaton=automaton)


def decode_with_gaps(
    decoder: Decoder,
    constraint: Constraint,
    scores: Scores[Weights],
    lengths: Indices,
    gaps: dict[int, Gaps],
) -> list[Decoded]:
    """Decode some sequences with a frame at each gap, which can only be a space.

    `constraint` has the space as a last letter. What follows a space starts afresh.
    """
    chosen, count = np.array(list(gaps)), len(decoder.alphabet)
    _, rows = spans(np.append(0, lengths.cumsum()), chosen)
    emissions, transitions, start, stop = scores.at(rows).tables()
    first = lengths[chosen].cumsum() - lengths[chosen]
    places = [begin + gap for begin, own in zip(first, gaps.values(), strict=True) for gap in own]
    emissions = np.pad(emissions, ((0, 0), (0, 1)), constant_values=-np.inf)
    emissions = np.insert(emissions, places, np.append(np.full(count, -np.inf), 0), axis=0)
    if transitions is not None:
        transitions = np.pad(transitions, [(0, 0), (0, 1), (0, 1)][-transitions.ndim :])
        if transitions.ndim == 3:
            transitions = np.insert(transitions, places, 0, axis=0)
    ends = Scores(start=start, stop=stop).map(lambda table: np.pad(table, (0, 1)))
    wider = replace(
        decoder,
        alphabet=Alphabet(decoder.alphabet.letters + " "),
        context=[(replace(part, labels=count + 1), weight) for part, weight in decoder.context],
        constraint=constraint,
    )
    longer = lengths[chosen] + list(map(len, gaps.values()))
    return wider.decode(Scores(emissions, transitions) + ends, longer)
