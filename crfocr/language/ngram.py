"""A character n-gram with interpolated Kneser-Ney smoothing."""

import re
from collections.abc import Sequence

import numpy as np
import torch

from crfocr import limits
from crfocr.alphabet import Alphabet
from crfocr.errors import CrfocrError
from crfocr.language.automaton import Automaton

_DISCOUNT = 0.85


def strings_of_text(text: str, alphabet: Alphabet) -> list[str]:
    """The stretches of a word list or of prose that the alphabet spells, whole words only."""
    letters = re.escape(alphabet.letters)
    # A stretch that borders on other letters, or on them past an apostrophe, is part of a word.
    whole = rf"(?<!\w)(?<!\w['’])(?:(?! )[{letters}])[{letters}]*(?<! )(?!['’]?\w)"
    return re.findall(whole, alphabet.fold(text))


def ngram_automaton(strings: Sequence[str], alphabet: Alphabet, order: int) -> Automaton:
    """A state for each context that occurs. The weights of a string add up to its log p.

    p(x | context) = (count(context, x) - discount) / count(context) + spared * p(x | shorter)
    where `spared` is what the discounts leave. Below the longest contexts, a count is that of the
    distinct longer contexts in which x occurs.
    """
    labels, lengths = alphabet.encode(strings)
    if len(labels) > limits.CONTEXT_LETTERS:
        raise CrfocrError(f"the context is over the limit of {limits.CONTEXT_LETTERS:,} letters")
    edge, base = len(alphabet), len(alphabet) + 1  # one symbol ends a string and begins the next
    symbol = np.insert(labels, lengths.cumsum(), edge)
    place = np.arange(len(symbol)) - (np.cumsum(lengths + 1) - lengths - 1).repeat(lengths + 1)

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
        states, owner, kinds = np.unique(source, return_inverse=True, return_counts=True)
        totals = np.bincount(owner, counts)
        backoff[states] = _DISCOUNT * kinds / totals
        weight = (counts - _DISCOUNT) / totals[owner] + backoff[source] * p[at[first]]
        p[at] = weight[arc]
        final[states] = backoff[states] * final[fallback[states]]
        ends = label == edge
        final[source[ends]] = weight[ends]
        target = contexts[min(n + 1, order - 1)][at[first][~ends] + 1]
        arcs.append((source[~ends], label[~ends], target, weight[~ends]))
    backoff[0] /= base  # below the empty context, all symbols are equally likely

    source, label, target, weight = (np.concatenate(column) for column in zip(*arcs, strict=True))
    return Automaton(
        labels=len(alphabet),
        start=int(contexts[-1][0]),
        first_arc=torch.from_numpy(np.searchsorted(source, np.arange(len(fallback) + 1))),
        label=torch.from_numpy(label),
        target=torch.from_numpy(target),
        weight=torch.from_numpy(np.log(weight)).float(),
        final=torch.from_numpy(np.log(final[:-1])).float(),
        fallback=torch.from_numpy(fallback),
        backoff=torch.from_numpy(np.log(backoff)).float(),
    )
