"""A regular expression, as the automaton of the strings that it fully matches.

Python's own parser reads the syntax, and its own engine says which letters a class holds, so a
pattern means here just what it means to `re.fullmatch`.
"""

import re
import warnings
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any

import numpy as np

from crfocr import limits
from crfocr.alphabet import UNREADABLE, Alphabet, normalise
from crfocr.errors import UsageError
from crfocr.language.automaton import Automaton

_ACCEPT = 0
_WORK = 3_000_000  # nodes visited and arcs made: about a second's worth
_UNSUPPORTED = {
    "AT": "an anchor inside the pattern, or a word boundary,",
    "ASSERT": "a lookahead or lookbehind",
    "ASSERT_NOT": "a lookahead or lookbehind",
    "FAILURE": "a lookahead or lookbehind",
    "GROUPREF": "a backreference",
    "GROUPREF_EXISTS": "a conditional group",
}


def pattern_automaton(pattern: str, alphabet: Alphabet) -> Automaton:
    try:
        with warnings.catch_warnings(action="error"):  # as for [[:digit:]], which Python misreads
            parsed = _parser.parse(normalise(pattern))
        graph = _Graph(alphabet)
        entry = graph.sequence(parsed, _ACCEPT, parsed.state.flags, first=True, last=True)
        return graph.determinise(entry)
    except (re.error, Warning, UsageError) as error:
        raise UsageError(f"pattern {pattern[:80]!r}: {error}") from None
    except OverflowError, RecursionError:
        raise UsageError(
            f"pattern {pattern[:80]!r}: too large to build; "
            f"the limit is {limits.PATTERN_STATES:,} states"
        ) from None


class _Graph:
    """Thompson's construction, back to front. A node takes a letter of its class, or none."""

    def __init__(self, alphabet: Alphabet) -> None:
        self.alphabet = alphabet
        self.classes: dict[tuple[str, int], int] = {}
        self.members: list[list[bool]] = []
        self.nodes: list[tuple[int | None, list[int]]] = [(None, [])]

    def sequence(self, items: Any, after: int, flags: int, first: bool, last: bool) -> int:
        """The node from which `items` lead to `after`. Anchors may stand first and last."""
        for index in reversed(range(len(items))):
            op, value = items[index]
            edges = first and index == 0, last and index == len(items) - 1
            after = self._item(op, value, after, flags, *edges)
        return self._node(None, [after])

    def _item(self, op: Any, value: Any, after: int, flags: int, first: bool, last: bool) -> int:
        match op.name:
            case "LITERAL" | "NOT_LITERAL" | "IN" | "ANY":
                return self._node(self._class(op, value, flags), [after])
            case "BRANCH":
                ways = [self.sequence(way, after, flags, first, last) for way in value[1]]
                return self._node(None, ways)
            case "SUBPATTERN":
                _, added, removed, body = value
                if added & _parser.TYPE_FLAGS:  # (?a:...) and (?u:...) take each other's place
                    removed |= _parser.TYPE_FLAGS & ~added
                return self.sequence(body, after, (flags | added) & ~removed, first, last)
            case "MAX_REPEAT" | "MIN_REPEAT":
                least, most, body = value
                entry = after
                if most == _parser.MAXREPEAT:
                    entry = self._node(None, [after])
                    self.nodes[entry][1].append(self.sequence(body, entry, flags, False, False))
                else:
                    for _ in range(most - least):
                        once_more = self.sequence(body, entry, flags, False, False)
                        entry = self._node(None, [once_more, after])
                for _ in range(least):
                    entry = self.sequence(body, entry, flags, False, False)
                return entry
            case "AT" if (first and "BEGINNING" in value.name) or (last and "END" in value.name):
                return after
        what = _UNSUPPORTED.get(op.name, "an atomic group or possessive repeat")
        raise UsageError(f"{what} is not supported")

    def _node(self, letters: int | None, following: list[int]) -> int:
        if len(self.nodes) > 3 * limits.PATTERN_STATES:
            raise OverflowError
        self.nodes.append((letters, following))
        return len(self.nodes) - 1

    def _class(self, op: Any, value: Any, flags: int) -> int:
        key = repr((op, value)), flags
        if key not in self.classes:
            one = _compiler.compile(_parser.SubPattern(_parser.State(), [(op, value)]), flags)
            self.classes[key] = len(self.members)
            letters = self.alphabet.letters
            self.members.append([x != UNREADABLE and bool(one.match(x)) for x in letters])
        return self.classes[key]

    def determinise(self, entry: int) -> Automaton:
        """The subset construction, over kinds of letter that no class tells apart."""
        members = np.array([*self.members, [False] * len(self.alphabet)])
        distinct, kind_of = np.unique(members.T, axis=0, return_inverse=True)
        kinds = distinct.tolist()
        work = 0

        def closure(pending: list[int]) -> frozenset[int]:
            nonlocal work
            seen = set()
            while pending:
                if (node := pending.pop()) not in seen:
                    seen.add(node)
                    pending += self.nodes[node][1] if self.nodes[node][0] is None else []
            work += len(seen)
            return frozenset(n for n in seen if n == _ACCEPT or self.nodes[n][0] is not None)

        subsets = [closure([entry])]
        numbers, table = {subsets[0]: 0, frozenset(): -1}, []
        for subset in subsets:
            for kind in kinds:
                moves = (self.nodes[node] for node in subset)
                target = closure(
                    [to[0] for group, to in moves if group is not None and kind[group]]
                )
                if target not in numbers:
                    numbers[target] = len(subsets)
                    subsets.append(target)
                table.append(numbers[target])
                work += len(subset) + 1
                if len(subsets) > limits.PATTERN_STATES or work > _WORK:
                    raise OverflowError
            work += len(self.alphabet) // 4
        targets = np.reshape(table, (len(subsets), -1))[:, kind_of.ravel()]
        source, label = (np.ascontiguousarray(axis) for axis in np.nonzero(targets >= 0))
        accepts = [_ACCEPT in subset for subset in subsets]
        return Automaton.acceptor(
            len(self.alphabet), source, label, targets[source, label], accepts
        )
