"""A list of valid strings, as a prefix tree."""

import logging
from collections.abc import Iterable

import numpy as np

from crfocr import limits
from crfocr.alphabet import Alphabet
from crfocr.errors import CrfocrError
from crfocr.language.automaton import Automaton

log = logging.getLogger("crfocr")


def lexicon_automaton(
    entries: Iterable[str], alphabet: Alphabet, within: Automaton | None = None
) -> Automaton:
    """Accepts the entries that the alphabet can spell and that `within` accepts too."""
    text = alphabet.fold("\n".join(entries))
    if len(text) > limits.LEXICON_LETTERS:
        raise CrfocrError(f"the lexicon is over the limit of {limits.LEXICON_LETTERS:,} letters")
    words = [word for word in map(str.strip, text.split("\n")) if word]
    labels, lengths = alphabet.encode(words)
    spelt = lengths <= limits.STRING_LETTERS
    spelt[np.arange(len(words)).repeat(lengths)[labels < 0]] = False
    if not spelt.all():
        log.warning(
            f"{np.sum(~spelt):,} of {len(words):,} lexicon entries cannot be spelt with this "
            f"model's letters and are left out, such as {words[int(spelt.argmin())][:40]!r}."
        )
    labels, lengths = labels[spelt.repeat(lengths)], lengths[spelt]
    at = lengths.cumsum() - lengths
    if within is not None:
        fits = within.score(labels, lengths) > -np.inf
        at, lengths = at[fits], lengths[fits]

    # A level of the tree at a time: each distinct (state, next label) is a new state.
    state, states = np.zeros_like(at), 1
    arcs, ends = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
    while len(at):
        keys, child = np.unique(state * len(alphabet) + labels[at], return_inverse=True)
        arcs.append(keys)
        state, states = child + states, states + len(keys)
        more = lengths > 1
        ends.append(state[~more])
        state, at, lengths = state[more], at[more] + 1, lengths[more] - 1
    source, label = np.divmod(np.concatenate(arcs), len(alphabet))
    accepts = np.bincount(np.concatenate(ends), minlength=states) > 0
    return Automaton.acceptor(len(alphabet), source, label, np.arange(1, states), accepts)
