"""How people write numbers, dates and identifiers: a pattern to search by, and a parser."""

import keyword
import re
from collections.abc import Callable, Sequence
from datetime import date, datetime
from decimal import Decimal
from functools import cache, partial
from importlib import import_module
from typing import NamedTuple

from crfocr.errors import UsageError, suggest
from crfocr.reading.reading import Value


class Ambiguous(ValueError):
    """The string is well written, but has two meanings."""


class Notation(NamedTuple):
    pattern: str | None
    """Every valid string matches it. It leaves checks to `parse`, so a slip is read as written."""
    parse: Callable[[str], Value]
    """Raises ValueError."""


_DECIMAL_MARKS = {"amount": ".,", "amount:point": ".", "amount:comma": ","}
_CURRENCY = "[$€£¥]"
_DATE_CODES = {  # as written between separators, and as written without
    "%d": (r"\d\d?", r"\d\d"),
    "%m": (r"\d\d?", r"\d\d"),
    "%j": (r"\d{1,3}", r"\d{3}"),
    "%y": (r"\d\d", r"\d\d"),
    "%Y": (r"\d{4}", r"\d{4}"),
    "%b": ("[A-Za-z]{3}",) * 2,
    "%a": ("[A-Za-z]{3}",) * 2,
    "%B": ("[A-Za-z]{3,9}",) * 2,
    "%A": ("[A-Za-z]{6,9}",) * 2,
}
_DATE_SEPARATOR = "(?: ?[-./,] ?| )"
_DIGITS = r"\d(?:[ -]?\d)*"
_IDENTIFIERS = {
    "iban": r"[A-Za-z]{2}(?:[ -]?\d){2}(?:[ -]?[0-9A-Z])+",
    "luhn": _DIGITS,
    "ean": _DIGITS,
    "imei": _DIGITS,
    "isbn": _DIGITS + "(?:[ -]?X)?",
    "issn": _DIGITS + "(?:[ -]?X)?",
    "iso6346": "[A-Z]{3} ?[A-Z][ -]?" + _DIGITS,
}


def notation(name: str) -> Notation:
    if name == "integer":
        return Notation(_INTEGER, _integer)
    if name in _DECIMAL_MARKS:
        marks = _DECIMAL_MARKS[name]
        return Notation("|".join(map(_amount_pattern, marks)), partial(_amount, marks))
    if name.partition(":")[0] == "date":
        return _date_notation(name.partition(":")[2])
    return _identifier_notation(name)


def is_quantity(name: str) -> bool:
    """Whether values of this type can be added and ordered."""
    return name.partition(":")[0] in ("integer", "amount", "date", "tick")


def _whole(separators: str) -> str:
    """Digits, perhaps in groups of three, or as in India."""
    grouped = [rf"[1-9]\d{{0,2}}(?:[{separator}]\d{{3}})+" for separator in separators]
    lakhs = [r"[1-9]\d?(?:,\d\d)+,\d{3}"] if "," in separators else []
    return "(?:" + "|".join([r"\d+", *grouped, *lakhs]) + ")"


_INTEGER = "[-+]?" + _whole(".,' ")


def _integer(text: str) -> int:
    if not re.fullmatch(_INTEGER, text):
        raise ValueError
    return int(re.sub("[.,' ]", "", text))


@cache
def _amount_pattern(mark: str) -> str:
    whole = _whole(".,' ".replace(mark, ""))
    number = rf"(?:{whole}(?:[{mark}](?:\d+|--?))?|[{mark}]\d\d)"
    return rf"[-+]?(?:{_CURRENCY} ?-?{number}|{number}(?: ?{_CURRENCY})?)"


def _amount(marks: str, text: str) -> Decimal:
    meanings = set()
    for mark in marks:
        if re.fullmatch(_amount_pattern(mark), text):
            whole, _, fraction = text.partition(mark)
            digits = ".".join(re.sub(r"\D", "", part) for part in (whole, fraction))
            meanings.add(Decimal("-" + digits if "-" in whole else digits))
    if len(meanings) > 1:
        raise Ambiguous(f"{text} can be read two ways; use the type amount:point or amount:comma")
    if not meanings:
        raise ValueError
    return meanings.pop()


def _date_notation(form: str) -> Notation:
    """The format gives the order of the parts. Any usual separator may stand between them."""
    parts = re.findall(r"%.?|[^-./, %]+", form)
    codes = [part for part in parts if part.startswith("%")]
    if unknown := [code for code in codes if code not in _DATE_CODES]:
        raise UsageError(f"type date:{form}: {unknown[0]} is not one of {' '.join(_DATE_CODES)}")
    if not {"%y", "%Y"} & set(codes) or len(set(codes)) < len(codes):
        raise UsageError("a date needs a format with a year and no code twice, as date:%d/%m/%Y")
    if "%d" in codes and not {"%m", "%b", "%B"} & set(codes):
        raise UsageError(f"type date:{form}: a day needs a month, %m")
    loose, packed = zip(*(_DATE_CODES.get(x, (re.escape(x),) * 2) for x in parts), strict=True)
    patterns = [
        _DATE_SEPARATOR.join(f"({part})" for part in loose),
        f"{_DATE_SEPARATOR}?".join(f"({part})" for part in packed),
    ]

    def parse(text: str) -> date:
        for pattern in patterns:
            if match := re.fullmatch(pattern, text):
                return _date(parts, match.groups())
        raise ValueError

    return Notation("|".join(patterns), parse)


def _date(parts: Sequence[str], written: Sequence[str]) -> date:
    """By itself, strptime ignores a wrong weekday and carries day 366 into the next year."""
    day = datetime.strptime(" ".join(written), " ".join(parts)).date()
    for part, text in zip(parts, written, strict=True):
        if part in ("%a", "%A", "%j") and day.strftime(part).lower() != text.lower().zfill(3):
            raise ValueError
    return day


def _identifier_notation(name: str) -> Notation:
    module = None
    if re.fullmatch(r"[a-z][a-z0-9_]*(\.[a-z][a-z0-9_]*)?", name):
        path = [part + "_" if keyword.iskeyword(part) else part for part in name.split(".")]
        try:
            module = import_module(".".join(["stdnum", *path]))
        except ModuleNotFoundError as error:
            if error.name == "stdnum":
                raise
    if module is None or not hasattr(module, "validate"):
        hint = suggest(name, ["integer", *_DECIMAL_MARKS, "date:%d/%m/%Y", *_IDENTIFIERS])
        raise UsageError(f"unknown type '{name}', and no validator of python-stdnum; {hint}")

    def parse(text: str) -> str:
        if not hasattr(module, "compact"):  # a bare checksum, such as luhn, knows no separators
            text = re.sub("[ -]", "", text)
        return str(module.validate(text))

    return Notation(_IDENTIFIERS.get(name), parse)
