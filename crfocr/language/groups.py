"""Sums, maxima and ranks within the groups of a flat array, for both passes of the search."""

import numpy as np

from crfocr.language.automaton import Indices, Weights

MULTIPLIER = 0x5851F42D4C957F2D
"""Of hashes, which wrap round at 64 bits. It is odd, so multiplying by it loses nothing."""
_LOWEST = -1e300  # finite, so that an impossible score less its group's maximum is not NaN


def distinct(first: Indices, *others: Indices) -> tuple[Indices, Indices]:
    """Group the places at which all columns agree: the group of each, and a member of each."""
    key = first
    for column in others:
        key = (key + 1) * MULTIPLIER + column
        key ^= key >> 29
    keys, group = np.unique(key, return_inverse=True)
    member = np.empty(len(keys), np.int64)
    member[group] = np.arange(len(key))
    return group, member


def maxima(group: Indices, values: Weights, count: int) -> Weights:
    best = np.full(count, _LOWEST)
    np.maximum.at(best, group, values)
    return best


def among_best(group: Indices, cost: Weights, count: int) -> Indices:
    """The places of the `count` lowest costs of each group, in order of group and cost."""
    order = (group * (cost.max(initial=0) + 1) + cost).argsort()
    ordered = group[order]
    surplus = np.zeros(len(order), bool)
    surplus[count:] = ordered[count:] == ordered[:-count]
    kept: Indices = order[~surplus]
    return kept
