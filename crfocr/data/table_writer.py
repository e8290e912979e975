"""CSV that is safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Callable, Iterable
from typing import TextIO

_NUMBER = re.compile(r"[-+]?[0-9]+([.,][0-9]+)*|-")


def csv_writer(file: TextIO, header: Iterable[str]) -> Callable[[Iterable[str]], None]:
    """Writes the header, and gives the function that writes a row."""
    writer = csv.writer(file, lineterminator="\n")

    def write(row: Iterable[str]) -> None:
        writer.writerow(map(_no_formula, row))

    write(header)
    return write


def _no_formula(cell: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe leads."""
    formula = cell.startswith(("=", "+", "-", "@", "\t", "\r")) and not _NUMBER.fullmatch(cell)
    return "'" + cell if formula else cell
