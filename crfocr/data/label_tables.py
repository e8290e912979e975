"""CSV and TSV files that list pictures and what each says."""

import csv
import io
import os
import re
from pathlib import Path
from typing import NamedTuple

from crfocr.alphabet import normalise
from crfocr.errors import CrfocrError
from crfocr.files import read_text
from crfocr.image.files import SUFFIXES

_TEXT_HEADINGS = {"text", "label", "transcription", "word", "string", "truth", "gt"}
_FILE_NAME = re.compile(r"\S+\.[A-Za-z]{2,4}|\S*\d")


class Entry(NamedTuple):
    line: int
    picture: Path
    text: str | None


def read_label_table(path: Path) -> list[Entry]:
    """Empty if the file names no picture. Paths are relative to the table."""
    content = read_text(path)
    found = _find_first_row(content, path.parent)
    if found is None:
        return []
    delimiter, first_line, picture_column = found
    rows = _rows(path, content, delimiter)
    above = [row for row in rows if row[0] < first_line]
    rows = rows[len(above) :]
    headed = False
    for line, cells in above:  # titles and the header, unless one is a row that went wrong
        name = cells[min(picture_column, len(cells) - 1)]
        if sum(map(bool, cells)) > 1 and (headed or _FILE_NAME.fullmatch(name)):
            raise CrfocrError(f"{path}:{line}: the row names no picture of a known type")
        headed |= bool(_TEXT_HEADINGS & {cell.lower() for cell in cells})

    header = above[-1][1] if above and _width(above[-1][1]) > max(picture_column, 1) else []
    width = _width(header) or max(_width(rows[0][1]), min(len(rows[0][1]), 2))
    columns = [column for column in range(width) if column != picture_column]
    if len(columns) > 1:
        columns = [
            column for column in columns if header and header[column].lower() in _TEXT_HEADINGS
        ]
        if len(columns) != 1:
            raise CrfocrError(
                f"{path}:{first_line}: {width} columns; head just one of them `text` or `label`, "
                f"and quote labels that hold {delimiter!r}"
            )
    entries: list[Entry] = []
    labels: dict[str, str | None] = {}
    for line, cells in rows:
        if _width(cells) > width or len(cells) <= max([picture_column, *columns]):
            raise CrfocrError(f"{path}:{line}: {len(cells)} fields where {width} belong")
        if not cells[picture_column]:
            raise CrfocrError(f"{path}:{line}: the row names no picture")
        text = normalise(cells[columns[0]]) if columns else None
        if text and "\n" in text:
            raise CrfocrError(f"{path}:{line}: the label spans lines; is a quote left open?")
        if labels.setdefault(cells[picture_column], text) != text:
            raise CrfocrError(f"{path}:{line}: {cells[picture_column]} has another label above")
        entries.append(Entry(line, _locate(path.parent, cells[picture_column]), text))
    return entries


def _find_first_row(content: str, folder: Path) -> tuple[str, int, int] | None:
    """The delimiter, line and column under which a picture is first named."""
    for number, line in enumerate(content.split("\n", 50)[:50], 1):
        readings = []
        for delimiter in "\t;,":
            cells = next(csv.reader([line[:4096]], delimiter=delimiter, skipinitialspace=True), [])
            cells = [cell.strip() for cell in cells]
            header = bool(_TEXT_HEADINGS & {cell.lower() for cell in cells})
            for column, cell in enumerate(cells):
                picture = _locate(folder, cell)
                named = picture.suffix.lower() in SUFFIXES
                # A heading may share its name with a folder, but that is no folder of letters.
                if named or (cell.strip("./") and not header and os.path.isdir(picture)):
                    rank = (
                        not named,
                        not os.path.exists(picture),
                        len(cells) < 2,
                        -content.count(delimiter),
                    )
                    readings.append((rank, delimiter, column))
        if readings:
            _, delimiter, column = min(readings)
            return delimiter, number, column
    return None


def _rows(path: Path, content: str, delimiter: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(
        io.StringIO(content), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    rows, line = [], 1
    try:
        for cells in reader:
            if any(cells := [cell.strip(" \t\xa0") for cell in cells]):
                rows.append((line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise CrfocrError(f"{path}:{line}: a quote is left open or misplaced ({error})") from None
    return rows


def _width(cells: list[str]) -> int:
    """The number of cells, less empty ones at the end."""
    return max((index + 1 for index, cell in enumerate(cells) if cell), default=0)


def _locate(folder: Path, name: str) -> Path:
    return folder / name.replace("\\", "/")
