"""Tables that list pictures and what each says: which column is which, and where the files are."""

import itertools
import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from crfocr.alphabet import normalise
from crfocr.data import names
from crfocr.data.names import file_and_page
from crfocr.data.table_rows import (
    DELIMITERS,
    PICTURE_ENDING,
    Row,
    excel_sheets,
    json_rows,
    text_rows,
)
from crfocr.errors import CrfocrError
from crfocr.files import read_text

SUFFIXES = {".csv", ".tsv", ".txt", ".json", ".jsonl", ".xlsx"}
_TEXT_HEADINGS = {"text", "label", "transcription", "word", "words", "string", "truth", "gt"}
_PICTURE = re.compile(rf".{PICTURE_ENDING}$")
_PICTURE_IN_TEXT = re.compile(rf"\S{PICTURE_ENDING}\b")
_FILE_NAME = re.compile(r"\S+\.[A-Za-z]{2,4}|\S*\d")
_UNREAD = ("error", "no_match", "unreadable")  # statuses under which an empty text is no label
_SAMPLED_ROWS = 50  # enough to get past titles and a few bad rows
_SAMPLED_LETTERS = 1 << 16
log = logging.getLogger("crfocr")


class Entry(NamedTuple):
    place: str
    """The table and line, for messages."""
    picture: Path | None = None
    page: int | None = None
    text: str | None = None
    fault: str | None = None
    """Why there is no picture."""


class _Columns(NamedTuple):
    width: int
    picture: int
    text: int | None
    status: int | None


def read_label_table(path: Path) -> list[Entry]:
    """An entry a row, good or bad. Empty if the file names no picture."""
    rows = _rows(path)
    votes = _votes(rows, path.parent)
    if not votes:
        return []
    picture = max(votes, key=lambda column: votes[column])
    first = next(i for i, row in enumerate(rows) if any(_vote(row, picture, path.parent)))
    titles, strays = _titles_and_strays(rows[:first], picture)
    columns = _columns(titles[-1].cells if titles else [], rows[first:], picture)
    sampled = [_cell(row, picture) for row in rows[first : first + _SAMPLED_ROWS]]
    folder = _picture_folder(path, [_name_and_page(cell)[0] for cell in sampled if cell])

    entries = [
        Entry(row.place, fault=row.fault or "the row names no picture of a known type")
        for row in strays
    ]
    labels: dict[tuple[Path | None, int | None], str | None] = {}
    for row in rows[first:]:
        entry = _entry(row, columns, folder)
        if (
            not entry.fault
            and labels.setdefault((entry.picture, entry.page), entry.text) != entry.text
        ):
            entry = Entry(row.place, fault=f"{_cell(row, picture)} has another label above")
        entries.append(entry)
    return entries


def _rows(path: Path) -> list[Row]:
    if path.suffix.lower() in (".json", ".jsonl"):
        return json_rows(path)
    if path.suffix.lower() == ".xlsx":
        sheets = [rows for rows in excel_sheets(path) if _votes(rows, path.parent)]
        if len(sheets) > 1:
            raise CrfocrError(f"{path}: {len(sheets)} sheets name pictures; keep one in a file")
        return sheets[0] if sheets else []
    content = read_text(path)
    head = content[:_SAMPLED_LETTERS]

    def merit(delimiter: str) -> tuple[list[int], bool, int]:
        votes = _votes(text_rows(path, head, delimiter), path.parent)
        return max(votes.values(), default=[]), delimiter != " ", head.count(delimiter)

    delimiter = max(DELIMITERS, key=merit)
    rows = list(text_rows(path, content, delimiter))
    if delimiter == "\t":
        quoted = (x for x in rows if any(re.fullmatch('".*,.*"', y or "") for y in x.cells))
        if row := next(quoted, None):
            log.warning(
                "%s: quotes are kept as part of the label. If Excel added them, "
                'save the table as "CSV UTF-8".',
                row.place,
            )
    return rows


def _votes(rows: Iterable[Row], folder: Path) -> dict[int, list[int]]:
    """For each column that may name the pictures, the summed evidence of the first rows."""
    votes = defaultdict(list)
    for row in itertools.islice(rows, _SAMPLED_ROWS):
        for column in range(len(row.cells)):
            if any(vote := _vote(row, column, folder)):
                votes[column].append(vote)
    return {x: [sum(kind) for kind in zip(*votes[x], strict=True)] for x in sorted(votes)}


def _vote(row: Row, column: int, folder: Path) -> tuple[bool, bool, bool]:
    """The evidence that a cell names a picture or a folder of letters, the strongest first."""
    cell = _cell(row, column)
    path = folder / _name_and_page(cell)[0]
    if _PICTURE.search(cell):
        exists = os.path.exists(path)
        return exists or len(row.cells) > 1, exists, True
    # A heading may share its name with a folder, but that is no folder of letters.
    return False, bool(cell.strip("./")) and os.path.isdir(path) and not _is_header(row), False


def _titles_and_strays(above: list[Row], picture: int) -> tuple[list[Row], list[Row]]:
    """What stands above the first picture is a title or the header, or a row that went wrong."""
    titles: list[Row] = []
    strays = []
    for row in above:
        filled = [cell for cell in row.cells if cell]
        name = _cell(row, min(picture, len(row.cells) - 1))
        headed = bool(titles) and _is_header(titles[-1])
        like_a_row = len(filled) > 1 and _FILE_NAME.fullmatch(name) and not _is_header(row)
        if row.fault or headed or like_a_row or any(map(_PICTURE_IN_TEXT.search, filled)):
            strays.append(row)
        else:
            titles.append(row)
    return titles, strays


def _columns(title: list[str | None], rows: list[Row], picture: int) -> _Columns:
    header = [(x or "").lower() for x in title] if _width(title) > max(picture, 1) else []
    # The commonest width, so that a ragged first row is blamed and not all the others.
    widths = [max(_width(row.cells), min(len(row.cells), 2)) for row in rows[:_SAMPLED_ROWS]]
    width = _width(title) if header else max(widths, key=widths.count)
    texts = [column for column in range(width) if column != picture]
    if len(texts) > 1:
        texts = [column for column in texts if header and header[column] in _TEXT_HEADINGS]
        if len(texts) != 1:
            raise CrfocrError(
                f"{rows[0].place}: {width} columns; head just one of them `text` or `label`, "
                "and quote labels that hold the separator"
            )
    status = header.index("status") if "status" in header else None
    return _Columns(width, picture, texts[0] if texts else None, status)


def _entry(row: Row, columns: _Columns, folder: Path) -> Entry:
    place, cells, fault = row
    if fault:
        return Entry(place, fault=fault)
    if _width(cells) > columns.width or len(cells) <= max(columns.picture, columns.text or 0):
        return Entry(place, fault=f"{len(cells)} fields where {columns.width} belong")
    name, page = _name_and_page(_cell(row, columns.picture))
    if not name:
        return Entry(place, fault="the row names no picture")
    if columns.text is None:
        return Entry(place, folder / name, page)
    text = cells[columns.text]
    if text is None:
        return Entry(
            place, fault="the label is missing or is not text; in Excel, format it as Text"
        )
    if "\n" in text:
        return Entry(place, fault="the label spans lines; is a quote left open?")
    if text.startswith('[{"'):
        return Entry(place, fault="the label lists boxes on a page; give a picture of each string")
    unread = not text and columns.status is not None and _cell(row, columns.status) in _UNREAD
    return Entry(place, folder / name, page, None if unread else normalise(text))


def _picture_folder(table: Path, pictures: list[str]) -> Path:
    """What the names are relative to: the table's own folder, unless none of them is there."""

    def holds(folder: Path) -> bool:
        return any(os.path.exists(folder / name) for name in pictures)

    home = table.parent
    if holds(home):
        return home
    # PaddleOCR's names start above the table: data/rec/train/1.jpg in data/rec/train.txt.
    parts = names.absolute(home).parts
    for up in range(1, len(parts)):
        if pictures and Path(pictures[0]).parts[:up] == parts[-up:]:
            return names.above(home, up)
    # docTR's leave out the folder: 1.jpg for images/1.jpg.
    below = [folder for folder in names.listing(home) if folder.is_dir() and holds(folder)]
    if len(below) > 1:
        words = re.split(r"[\W_]", table.stem)
        meant = [folder for folder in below if folder.name in ("images", table.stem, *words)]
        if len(meant) != 1:
            choices = " or ".join(folder.name for folder in below[:_SAMPLED_ROWS])
            raise CrfocrError(
                f"{table}: are its pictures in {choices}? Write the folder in each row"
            )
        return meant[0]
    return below[0] if below else home


def _name_and_page(cell: str) -> tuple[str, int | None]:
    name = cell.replace("\\", "/")
    return file_and_page(name) if _PICTURE.search(name) else (name, None)


def _is_header(row: Row) -> bool:
    """A row of data, such as `1,text`, may hold a heading's word too, but has a number or file."""
    filled = [cell.lower() for cell in row.cells if cell]
    data = bool(filled) and _FILE_NAME.fullmatch(filled[0])
    return not data and not _TEXT_HEADINGS.isdisjoint(filled)


def _cell(row: Row, column: int) -> str:
    return (row.cells[column] or "") if 0 <= column < len(row.cells) else ""


def _width(cells: list[str | None]) -> int:
    """The number of cells, less empty ones at the end."""
    return max((index + 1 for index, cell in enumerate(cells) if cell != ""), default=0)
