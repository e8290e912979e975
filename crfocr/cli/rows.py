"""Rows of values as text, safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Callable, Iterable
from typing import TextIO

_NUMBER = re.compile(r"[-+]?[0-9]+([.,][0-9]+)*|-")


def as_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


def csv_writer(file: TextIO, header: Iterable[str]) -> Callable[[Iterable[object]], None]:
    """Writes the header, and gives the function that writes a row."""
    writer = csv.writer(file, lineterminator="\n")

    def write(row: Iterable[object]) -> None:
        writer.writerow(_no_formula(as_text(cell)) for cell in row)

    write(header)
    return write


def _no_formula(cell: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe leads."""
    formula = cell.startswith(("=", "+", "-", "@", "\t", "\r")) and not _NUMBER.fullmatch(cell)
    return "'" + cell if formula else cell
