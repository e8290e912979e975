"""Delimited text, Excel sheets and JSON, all as rows of cells."""

import csv
import io
import itertools
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from crfocr import limits
from crfocr.errors import CrfocrError
from crfocr.files import read_text
from crfocr.image.files import SUFFIXES

DELIMITERS = "\t;, "
PICTURE_ENDING = "(?i:" + "|".join(map(re.escape, sorted(SUFFIXES))) + ")(?:#[0-9]+)?"
"""A pattern for the end of a picture's name, with its page if one is given."""
_PADDING = " \t\xa0\n"
_GUARDED_FORMULA = re.compile(r"^'(?=[=+\-@])")  # as crfocr writes what a spreadsheet would run
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_EXCEL_DIGITS = 15  # it rounds longer numbers


class Row(NamedTuple):
    place: str
    """The file and line, for messages."""
    cells: list[str | None]
    """None stands for what is not text, and cannot be spelt without a guess."""
    fault: str | None = None


def text_rows(path: Path, content: str, delimiter: str) -> Iterator[Row]:
    """The rows that are not blank."""
    lines = io.StringIO(content).readlines()
    if delimiter in ";,":
        rows = _csv_rows(path, lines, delimiter)
    else:
        split = _split_at_tabs if delimiter == "\t" else _split_after_name
        rows = (Row(f"{path}:{number}", [*split(line)]) for number, line in enumerate(lines, 1))
    return (row for row in rows if row.fault or any(row.cells))


def _csv_rows(path: Path, lines: list[str], delimiter: str) -> Iterator[Row]:
    done = 0
    while done < len(lines):
        start = done
        rest = (lines[index] for index in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                texts = (_GUARDED_FORMULA.sub("", cell.strip(_PADDING)) for cell in cells)
                yield Row(f"{path}:{done + 1}", [*texts])
                done = start + reader.line_num
        except csv.Error:  # go on from the next line, to name later faults too
            done += 1
            cells = lines[done - 1].strip().split(delimiter)
            yield Row(f"{path}:{done}", [*cells], "a quote is left open or misplaced")


def _split_at_tabs(line: str) -> list[str]:
    """Quotes are part of a label, unless they are plainly a program's: round all, or doubled."""
    cells = [cell.strip(_PADDING) for cell in line.split("\t")]
    if '"' not in line:
        return cells
    all_quoted = all(_QUOTED.fullmatch(cell) for cell in cells if cell)
    for index, cell in enumerate(cells):
        if (quoted := _QUOTED.fullmatch(cell)) and (all_quoted or '""' in quoted[1]):
            cells[index] = quoted[1].replace('""', '"').strip(_PADDING)
    return cells


def _split_after_name(line: str) -> list[str]:
    """Both the name and the label may hold spaces."""
    cells = re.match(rf"(.+?{PICTURE_ENDING})[ \t](.*)", line)
    return [cell.strip(_PADDING) for cell in (cells.groups() if cells else [line])]


def json_rows(path: Path) -> list[Row]:
    """From a record a line, a list of records, or an object that maps names to labels."""
    content = read_text(path)
    if path.suffix.lower() == ".jsonl":
        lines = enumerate(content.split("\n"), 1)
        return _record_rows(
            path, {f"{path}:{n}": _parse(line) for n, line in lines if line.strip()}
        )
    parsed = _parse(content)
    if isinstance(parsed, Exception):
        raise CrfocrError(f"{path}: not valid JSON ({parsed})")
    if isinstance(parsed, dict):
        parsed = [
            {"file_name": name, **(label if isinstance(label, dict) else {"text": label})}
            for name, label in parsed.items()
        ]
    records = enumerate(parsed if isinstance(parsed, list) else [], 1)
    return _record_rows(path, {f"{path}: entry {number}": record for number, record in records})


def _parse(text: str) -> Any:
    """The value, with numbers as they are written, or else the exception."""
    try:
        return json.loads(text, parse_int=str, parse_float=str, object_pairs_hook=_without_rivals)
    except (ValueError, RecursionError) as error:
        return error


def _without_rivals(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    for key, value in pairs:
        if record[key] is not value and record[key] != value:
            raise ValueError(f"{key} is given twice")
    return record


def _record_rows(path: Path, records: dict[str, Any]) -> list[Row]:
    """Under a header of their keys."""
    keys = dict.fromkeys(key for x in records.values() if isinstance(x, dict) for key in x)
    header = list(itertools.islice(keys, limits.TABLE_COLUMNS))
    rows = [Row(str(path), [*header])]
    for place, record in records.items():
        if isinstance(record, dict):
            values = map(record.get, header)
            rows.append(Row(place, [x.strip() if isinstance(x, str) else None for x in values]))
        else:
            rows.append(Row(place, [], "not a valid JSON object"))
    return rows


def excel_sheets(path: Path) -> list[list[Row]]:
    import zipfile

    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > limits.UNPACKED_BYTES:
                raise CrfocrError(f"{path}: unpacks to more than the limit of 1 GB")
        with (
            warnings.catch_warnings(action="ignore"),  # remarks on styles that it drops
            closing(load_workbook(path, read_only=True, data_only=True)) as values,
            closing(load_workbook(path, read_only=True)) as formulas,
        ):
            sheets = zip(values.worksheets, formulas.worksheets, strict=True)
            return [_sheet_rows(path, *sheet) for sheet in sheets]
    except CrfocrError:
        raise
    except Exception as error:  # nearly anything, on a damaged file
        cause = getattr(error, "strerror", None) or "damaged, encrypted or not an Excel workbook"
        raise CrfocrError(f"{path}: {cause}") from None


def _sheet_rows(path: Path, values: Any, formulas: Any) -> list[Row]:
    values.reset_dimensions()  # some programs state too few rows
    formulas.reset_dimensions()
    rows = []
    for number, pair in enumerate(zip(values.rows, formulas.values, strict=True), 1):
        cells = [_shown(cell, formula) for cell, formula in zip(*pair, strict=True)]
        if any(cell != "" for cell in cells):
            rows.append(Row(f"{path}:{number}", cells))
    width = max((len(row.cells) for row in rows), default=0)
    return [row._replace(cells=row.cells + [""] * (width - len(row.cells))) for row in rows]


def _shown(cell: Any, formula: object) -> str | None:
    """What the sheet shows. A date, or 12.5 for what may have been typed as 12.50, is no text."""
    value = cell.value
    if value is None:  # empty, or a formula that no spreadsheet has worked out yet
        return "" if formula is None else None
    if cell.data_type == "s":
        return str(value).strip(_PADDING)
    if type(value) not in (int, float) or abs(value) >= 10**_EXCEL_DIGITS:
        return None
    if zeros := re.fullmatch(r"0+(?:\.(0+))?", cell.number_format):
        return f"{value:0{len(zeros[0]) + (value < 0)}.{len(zeros[1] or '')}f}"
    plain = cell.number_format in ("General", "@") and value == int(value)
    return str(int(value)) if plain else None
