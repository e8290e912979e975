"""Arithmetic and comparison over field names. Python parses a rule, but never runs it."""

import ast
import itertools
import keyword
import operator
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any, Self

from crfocr.errors import UsageError, suggest
from crfocr.reading.reading import Value

Operand = Decimal | str
_Term = Callable[[Mapping[str, Operand]], Any]
_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Mod: operator.mod,
}
_COMPARISONS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_ALLOWED = "a rule has only field names, numbers, + - * / % ( ) and == != < <= > >="


@dataclass(frozen=True)
class Rule:
    text: str
    names: tuple[str, ...]
    numeric: bool
    """It does more than ask whether fields are equal, so needs them to be quantities."""
    _terms: list[_Term]
    _comparisons: list[Callable[[Any, Any], bool]]

    @classmethod
    def parse(cls, text: str, fields: Collection[str]) -> Self:
        _check_names(text, fields)
        try:
            tree = ast.parse(text.strip(), mode="eval").body
            if not isinstance(tree, ast.Compare):
                raise UsageError(f"it must be one comparison; {_ALLOWED}")
            sides = [tree.left, *tree.comparators]
            terms = [_term(side, fields) for side in sides]
            comparisons = [_COMPARISONS[type(sign)] for sign in tree.ops]
        except SyntaxError, ValueError, KeyError, RecursionError, MemoryError:
            raise UsageError(_ALLOWED) from None
        names = dict.fromkeys(node.id for node in ast.walk(tree) if isinstance(node, ast.Name))
        if not names:
            raise UsageError("it names no field")
        only_names = all(isinstance(side, ast.Name) for side in sides)
        only_equality = all(isinstance(sign, ast.Eq | ast.NotEq) for sign in tree.ops)
        return cls(text, tuple(names), not (only_names and only_equality), terms, comparisons)

    def holds(self, operands: Mapping[str, Operand]) -> bool | None:
        """None if a field that it names is not known."""
        if not all(name in operands for name in self.names):
            return None
        try:
            pairs = itertools.pairwise([term(operands) for term in self._terms])
        except ArithmeticError:  # a division by zero
            return False
        return all(compare(*pair) for compare, pair in zip(self._comparisons, pairs, strict=True))


def operand(value: Value | None) -> Operand:
    """An empty field is 0, a tick is 1, and a date is a count of days."""
    if isinstance(value, str):
        return value
    return Decimal(value.toordinal() if isinstance(value, date) else value or 0)


def _check_names(text: str, fields: Collection[str]) -> None:
    """Python would take `from`, `net-sum` or `2` for something else than a field."""
    for name in fields:
        usable = name.isidentifier() and not keyword.iskeyword(name)
        if not usable and re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.])", text):
            raise UsageError(
                f"the field '{name}' needs another name to be in a rule: letters, digits and _, "
                "starting with a letter, and no keyword of Python"
            )


def _term(node: ast.expr, fields: Collection[str]) -> _Term:
    match node:
        case ast.Name(id=name) if name in fields:
            return operator.itemgetter(name)
        case ast.Name(id=name):
            raise UsageError(f"there is no field '{name}'; {suggest(name, fields)}")
        case ast.Constant(value=value) if type(value) in (int, float):
            number = Decimal(str(value))
            return lambda operands: number
        case ast.UnaryOp(op=ast.USub(), operand=inner):
            negated = _term(inner, fields)
            return lambda operands: -negated(operands)
        case ast.BinOp(op=sign) if type(sign) in _ARITHMETIC:
            combine = _ARITHMETIC[type(sign)]
            left, right = _term(node.left, fields), _term(node.right, fields)
            return lambda operands: combine(left(operands), right(operands))
    raise UsageError(_ALLOWED)
