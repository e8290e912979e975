"""A character n-gram with interpolated Kneser-Ney smoothing."""

import re
from collections.abc import Sequence

import numpy as np

from crfocr import limits
from crfocr.alphabet import Alphabet
from crfocr.errors import CrfocrError
from crfocr.language.automaton import Automaton, Indices

_DISCOUNT = 0.85


def strings_of_text(text: str, alphabet: Alphabet) -> list[str]:
    """The stretches of a word list or of prose that the alphabet spells, whole words only."""
    letters = re.escape(alphabet.letters)
    # A stretch that borders on other letters, or on them past an apostrophe, is part of a word.
    whole = rf"(?<!\w)(?<!\w['’])(?:(?! )[{letters}])[{letters}]*(?<! )(?!['’]?\w)"
    return re.findall(whole, alphabet.fold(text))


def ngram_automaton(
    strings: Sequence[str], alphabet: Alphabet, order: int, least: int = 1
) -> Automaton:
    """A state for each context that occurs. The weights of a string add up to its log p.

    p(x | context) = (count(context, x) - discount) / count(context) + spared * p(x | shorter)
    where `spared` is what the discounts leave. Below the longest contexts, a count is that of the
    distinct longer contexts in which x occurs.

    An n-gram that fewer than `least` of the strings contain is left out, and its count is spared.
    """
    labels, lengths = alphabet.encode(strings)
    if len(labels) > limits.CONTEXT_LETTERS:
        raise CrfocrError(f"the context is over the limit of {limits.CONTEXT_LETTERS:,} letters")
    edge, base = len(alphabet), len(alphabet) + 1  # one symbol ends a string and begins the next
    symbol = np.insert(labels, lengths.cumsum(), edge)
    string = np.arange(len(lengths)).repeat(lengths + 1)
    place = np.arange(len(symbol)) - (np.cumsum(lengths + 1) - lengths - 1)[string]

    # contexts[n][i] is the state of the n symbols before symbol i, or of as many as there are.
    contexts, parents = [np.zeros_like(symbol)], [np.array([-1])]
    for n in range(1, order):
        at = np.flatnonzero(place >= n - 1)
        keys, state = np.unique(contexts[-1][at] * base + symbol[at - n], return_inverse=True)
        contexts.append(contexts[-1].copy())
        contexts[-1][at] = state + sum(map(len, parents))
        parents.append(keys // base)
    fallback = np.concatenate(parents)

    levels = []
    counted = np.ones(len(symbol))
    for n in reversed(range(order)):
        at = np.flatnonzero(place >= n - 1)
        pairs = contexts[n][at] * base + symbol[at]
        keys, first, arc = np.unique(pairs, return_index=True, return_inverse=True)
        levels.append((at, keys, first, arc, np.bincount(arc, counted[at])))
        counted[at] = 0
        counted[at[first]] = 1

    p, final = np.full(len(symbol), 1 / base), np.full(len(fallback) + 1, 1 / base)
    backoff, arcs = np.zeros(len(fallback)), []
    for n, (at, keys, first, arc, counts) in enumerate(reversed(levels)):
        source, label = np.divmod(keys, base)
        states, owner = np.unique(source, return_inverse=True)
        kept = _strings_with(arc, string[at]) >= least if least > 1 else np.ones(len(keys), bool)
        own = (counts - _DISCOUNT) * kept / np.bincount(owner, counts)[owner]
        backoff[states] = 1 - np.bincount(owner, own)
        weight = own + backoff[source] * p[at[first]]
        p[at] = weight[arc]
        final[states] = backoff[states] * final[fallback[states]]
        ends = label == edge
        final[source[ends]] = weight[ends]
        kept &= ~ends
        target = contexts[min(n + 1, order - 1)][at[first][kept] + 1]
        arcs.append((source[kept], label[kept], target, weight[kept]))
    backoff[0] /= base  # below the empty context, all symbols are equally likely

    # Only the states that an arc still leads to remain: the others would tell what was left out.
    source, label, target, weight = (np.concatenate(column) for column in zip(*arcs, strict=True))
    start = contexts[-1][0]
    states = np.union1d([0, start], target)
    number = np.full(len(fallback) + 1, -1)
    number[states] = np.arange(len(states))
    return Automaton(
        labels=len(alphabet),
        start=int(number[start]),
        first_arc=np.searchsorted(number[source], np.arange(len(states) + 1)),
        label=label,
        target=number[target],
        weight=np.log(weight).astype(np.float32),
        final=np.log(final[states]).astype(np.float32),
        fallback=number[fallback[states]],
        backoff=np.log(backoff[states]).astype(np.float32),
    )


def _strings_with(ngram: Indices, string: Indices) -> Indices:
    """How many strings each n-gram occurs in, given the two for each occurrence."""
    strings = string.max(initial=0) + 1
    return np.bincount(np.unique(ngram * strings + string) // strings)
