"""Chooses the readings of the fields that rules link, together.

A beam holds joint choices. It takes in a rule's fields one by one, and then weighs each choice by
whether the rule holds. A field may also show none of its candidates, which no rule can check.
"""

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from crfocr.forms.rules import Operand, Rule
from crfocr.reading.evidence import weights
from crfocr.reading.reading import Guess

_BEAM = 2000  # choices: enough for a slip in any one or two lines of a long sum
_SAME_SLIP = 0.3  # the weight of breaking a second rule, where one miswritten field explains both
_NEGLIGIBLE = 1e-7  # beside the best choice: several broken rules could not make up for this


class Candidate(NamedTuple):
    text: str
    confidence: float
    operand: Operand | None
    """None if the text has no value."""


class _Choice(NamedTuple):
    weight: float
    picks: dict[str, Candidate]
    """A field that shows none of its candidates is left out."""
    suspects: frozenset[str] = frozenset()
    """The fields of the rules that it breaks."""


def choose(
    fields: Mapping[str, Sequence[Candidate]], rules: Sequence[Rule]
) -> dict[str, list[Guess]]:
    """The candidates of each field in a rule, with their new confidences, the chosen one first."""
    chosen: dict[str, list[Guess]] = {}
    for group in _linked(rules):
        chosen |= _choose_linked(fields, group)
    return chosen


def _linked(rules: Sequence[Rule]) -> list[list[Rule]]:
    """Groups of rules that have no field in common."""
    groups: list[list[Rule]] = []
    for rule in rules:
        joined = [x for x in groups if any(set(rule.names) & set(other.names) for other in x)]
        groups = [group for group in groups if group not in joined]
        groups.append([other for group in joined for other in group] + [rule])
    return groups


def _choose_linked(
    fields: Mapping[str, Sequence[Candidate]], rules: Sequence[Rule]
) -> dict[str, list[Guess]]:
    beam, dropped, names = [_Choice(1.0, {})], 0.0, []
    for rule in rules:
        for name in rule.names:
            if name not in names:
                names.append(name)
                before = sum(choice.weight for choice in beam)
                beam = _extended(beam, name, fields[name])
                dropped += max(before - sum(choice.weight for choice in beam), 0)
        beam, unchecked = _weighed(beam, rule)
        dropped *= unchecked

    total = dropped + sum(choice.weight for choice in beam)
    best = max(beam, key=lambda choice: (len(choice.picks), choice.weight))
    chosen = {}
    for name in names:
        mass: dict[Candidate | None, float] = defaultdict(float)
        for choice in beam:
            mass[choice.picks.get(name)] += choice.weight
        # Of the choices that the beam dropped, no more is known than each field says by itself.
        share = {x: (mass[x] + dropped * x.confidence) / total for x in fields[name]}
        ranked = sorted(share, key=lambda x: (x != best.picks.get(name), -share[x]))
        chosen[name] = [Guess(x.text, min(share[x], 1)) for x in ranked]
    return chosen


def _extended(beam: list[_Choice], name: str, candidates: Sequence[Candidate]) -> list[_Choice]:
    ways: list[tuple[float, dict[str, Candidate]]] = [(x.confidence, {name: x}) for x in candidates]
    ways.append((max(1 - sum(x.confidence for x in candidates), 0), {}))
    least = _NEGLIGIBLE * max(x.weight for x in beam) * max(p for p, _ in ways)
    grown = ((x.weight * p, x, pick) for x in beam for p, pick in ways if x.weight * p >= least)
    kept = heapq.nlargest(_BEAM, grown, key=lambda entry: entry[0])
    return [_Choice(weight, choice.picks | pick, choice.suspects) for weight, choice, pick in kept]


def _weighed(beam: list[_Choice], rule: Rule) -> tuple[list[_Choice], float]:
    """Also gives the weight of a choice that could not be checked."""
    verdicts = [rule.holds(_operands(choice)) for choice in beam]
    factors, unchecked = weights(verdicts)
    weighed = []
    for (weight, picks, suspects), verdict, factor in zip(beam, verdicts, factors, strict=True):
        if verdict is False:
            factor = factor if suspects.isdisjoint(rule.names) else _SAME_SLIP
            suspects = suspects.union(rule.names)
        weighed.append(_Choice(weight * factor, picks, suspects))
    return weighed, unchecked


def _operands(choice: _Choice) -> dict[str, Operand]:
    return {name: x.operand for name, x in choice.picks.items() if x.operand is not None}
