"""What a valid answer is: a lexicon, a pattern, or both."""

import logging
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from crfocr.alphabet import Alphabet
from crfocr.files import read_text
from crfocr.language.automaton import Automaton
from crfocr.language.lexicon import lexicon_automaton
from crfocr.language.pattern import pattern_automaton

Lexicon = str | os.PathLike[str] | Iterable[str]
"""A file with an entry a line, or the entries."""
log = logging.getLogger("crfocr")
_SHOWN = 200  # letters of an alphabet


class Constraint(NamedTuple):
    automaton: Automaton
    entries: int
    """How many strings it lists, if it is a lexicon; else 0."""

    @classmethod
    def of(cls, lexicon: Lexicon | None, pattern: str | None, alphabet: Alphabet) -> Self:
        automaton = None if pattern is None else pattern_automaton(pattern, alphabet)
        if isinstance(lexicon, str | os.PathLike):
            lexicon = [read_text(Path(lexicon))]
        if lexicon is not None:
            automaton = lexicon_automaton(lexicon, alphabet, within=automaton)
        assert automaton
        ends = int(np.isfinite(automaton.final).sum())
        if not ends:
            more = " and the other letters" if len(alphabet) > _SHOWN else ""
            log.warning("No valid string can be spelt with %r%s.", alphabet.letters[:_SHOWN], more)
        return cls(automaton, 0 if lexicon is None else ends)
