"""Random strings that an automaton accepts."""

import numpy as np
from numpy.random import Generator

from crfocr.alphabet import Labels
from crfocr.crf.topology import NO_LABEL
from crfocr.language.automaton import Automaton, spans
from crfocr.language.groups import among_best

_LONGEST = 64
_LENGTHS = 12  # the shortest so many that fit, since `+` and `*` have no end


def random_strings(automaton: Automaton, count: int, random: Generator) -> Labels:
    """(count, longest), filled up with NO_LABEL. Each length is as likely as any other."""
    lengths = np.arange(1, _LONGEST + 1)
    fitting = automaton.can_end(np.full(_LONGEST, automaton.start), lengths, exactly=True)
    if not fitting.any():
        return np.zeros((0, 0), np.int64)
    lengths = random.choice(lengths[fitting][:_LENGTHS], count)
    strings, state = np.full((count, lengths.max()), NO_LABEL), np.full(count, automaton.start)
    for step in range(lengths.max()):
        rows = np.flatnonzero(lengths > step)
        place, arc = spans(automaton.first_arc, state[rows])
        left = lengths[rows[place]] - step - 1
        in_time = automaton.can_end(automaton.target[arc], left, exactly=True)
        place, arc = place[in_time], arc[in_time]
        arc = arc[among_best(place, random.random(len(arc)), 1)]
        strings[rows, step], state[rows] = automaton.label[arc], automaton.target[arc]
    return strings
