"""Finds the label table that goes with pictures, or the file that may be one."""

import logging
import os
import re
from pathlib import Path

from crfocr.data import label_tables, names
from crfocr.data.folders import without_sidecars
from crfocr.data.glyph_tables import is_glyph_table
from crfocr.data.label_tables import Entry, read_label_table
from crfocr.errors import CrfocrError
from crfocr.files import read_text
from crfocr.image.files import is_picture

_SPREADSHEETS = {".csv", ".tsv", ".xlsx"}
_MAY_HOLD_LABELS = {*label_tables.SUFFIXES, ".xml", ".xls", ".ods", ".parquet", ".mat", ".pkl"}
_NAMED_LIKE_LABELS = re.compile(r"(?i)label|truth|annot|transcri|metadata|(?<![a-z])gt(?![a-z])")
_PREDICTIONS = re.compile(r"\W*source\W.*status\W.*text\W.*confidence")  # `predict`'s first line
_SAMPLED_PICTURES = 20  # enough to tell whether a file speaks of them
log = logging.getLogger("crfocr")


def table_in(folder: Path, files: list[Path], pictures: list[Path]) -> list[Entry]:
    """The rows of the one table among the files of `folder`, if there is one."""
    tables = _tables([file for file in files if file.parent == folder])
    if not tables:
        return []
    table = _only(list(tables), folder)
    _report_unlisted(table, tables[table], pictures)
    return tables[table]


def table_near(pictures: list[Path], whole_folder: Path | None) -> list[Entry]:
    """The rows for `pictures` from a table beside or above them; none if names are the labels.

    `whole_folder` is given if they are all that it holds, so that a row without its file counts.
    """
    homes = {picture.parent for picture in pictures}
    top = whole_folder or _common_folder(homes)
    inner = {top, *(x for home in homes for x in (home, *home.parents) if x.is_relative_to(top))}
    beside = [file for folder in sorted(inner) for file in _files(folder)]
    outer = _files(names.above(top))
    further = [x for x in _files(names.above(top, 2)) if _NAMED_LIKE_LABELS.search(x.name)]

    wanted = {names.absolute(picture) for picture in pictures}
    folders = {picture.parent for picture in wanted}
    tables = {
        table: entries
        for table, entries in _tables([*beside, *outer, *further]).items()
        if any(x.picture and _is_among(x.picture, wanted, folders) for x in entries)
    }
    if not tables:
        _refuse_strays(beside, outer, pictures)
        return []
    table = _only(list(tables), top)
    log.info("Taking the labels from %s.", table)

    def counts(entry: Entry) -> bool:
        if entry.picture is None:
            return whole_folder is not None
        if whole_folder:
            return names.absolute(entry.picture).is_relative_to(names.absolute(whole_folder))
        return _is_among(entry.picture, wanted, wanted)

    entries = list(filter(counts, tables[table]))
    if not entries:
        raise CrfocrError(f"{table}: has no row for {names.some(pictures)}")
    _report_unlisted(table, entries, pictures)
    return entries


def _common_folder(folders: set[Path]) -> Path:
    return Path(os.path.commonpath(list(folders)))


def _files(folder: Path) -> list[Path]:
    """What may hold labels there, but for the files that label one picture each."""
    try:
        paths = names.listing(folder)
    except OSError:  # a folder above the data may be closed to us
        return []
    others = [path for path in paths if not is_picture(path) and not names.is_notes(path)]
    return without_sidecars(others, list(filter(is_picture, paths)))


def _tables(files: list[Path]) -> dict[Path, list[Entry]]:
    """Those of the files that give pictures labels, with their rows."""
    tables = {}
    for file in files:
        if file.suffix.lower() not in label_tables.SUFFIXES or not file.is_file():
            continue
        spreadsheet = file.suffix.lower() in _SPREADSHEETS
        try:
            entries = [] if is_glyph_table(file) else read_label_table(file)
        except CrfocrError as error:
            if spreadsheet or _NAMED_LIKE_LABELS.search(file.name):
                raise CrfocrError(f"{error}; if it holds no labels, move it away") from None
            continue
        # Other text, such as a map of classes, may name folders without meaning them as words.
        labelled = (entry.picture for entry in entries if entry.text is not None)
        if any(picture and (spreadsheet or is_picture(picture)) for picture in labelled):
            tables[file] = entries
    return tables


def _only(tables: list[Path], folder: Path) -> Path:
    if len(tables) > 1:
        raise CrfocrError(
            f"{folder}: has several sets of labels; name {names.some(tables, ' or ')}"
        )
    (table,) = tables
    if table.suffix.lower() != ".xlsx" and _PREDICTIONS.match(read_text(table)):
        raise CrfocrError(
            f"{table}: holds crfocr's own readings of these pictures; if you have corrected them, "
            "name it in place of the pictures; if not, move it away"
        )
    return table


def _is_among(picture: Path, pictures: set[Path], folders: set[Path]) -> bool:
    picture = names.absolute(picture)
    return picture in pictures or picture.parent in folders


def _report_unlisted(table: Path, entries: list[Entry], pictures: list[Path]) -> None:
    listed = {names.absolute(entry.picture) for entry in entries if entry.picture}
    homes = {picture.parent for picture in listed}  # of letters that are listed singly
    unlisted = [
        x for x in pictures if not _is_among(x, listed, listed) and names.absolute(x) not in homes
    ]
    if unlisted:
        log.warning("Left out, as %s gives them no label: %s", table, names.some(unlisted))


def _refuse_strays(beside: list[Path], outer: list[Path], pictures: list[Path]) -> None:
    """Any table or text among the pictures raises a doubt. One above them needs a reason to."""
    strays = [file for file in beside if file.suffix.lower() in _MAY_HOLD_LABELS]
    for path in outer:
        if path.is_dir():
            if re.fullmatch(r"(?i)labels?|gt|annotations?", path.name) and not _holds(
                path, pictures
            ):
                strays.append(path)
        elif path.suffix.lower() in _MAY_HOLD_LABELS and (
            _NAMED_LIKE_LABELS.search(path.name) or _mentions(path, pictures)
        ):
            strays.append(path)
    if strays:
        raise CrfocrError(
            f"{strays[0]}: if it holds the labels, list them in a table with the columns `image` "
            "and `text`; if the file names are the labels, move it away"
        )


def _holds(folder: Path, pictures: list[Path]) -> bool:
    return names.absolute(pictures[0]).is_relative_to(names.absolute(folder))


def _mentions(file: Path, pictures: list[Path]) -> bool:
    """Whether it names them. A lexicon has the names too, but with nothing else on their lines."""
    try:
        content = read_text(file)
    except CrfocrError:
        return False
    stems = "|".join(re.escape(picture.stem) for picture in pictures[:_SAMPLED_PICTURES])
    files = "|".join(re.escape(x.name) for x in pictures[:_SAMPLED_PICTURES] if is_picture(x))
    in_a_row = re.search(rf'(?m)^"?({stems})"?[,;\t]', content)
    return bool(in_a_row or (files and re.search(rf"(?<!\w)({files})", content)))
