"""Finds the right reader for a file, folder or glob, and the labels that go with it."""

import glob
import itertools
import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from crfocr.data import label_search, label_tables, names
from crfocr.data.folders import Contents, Walker, read_word
from crfocr.data.glyph_tables import is_glyph_table, read_glyph_table
from crfocr.data.label_tables import Entry, read_label_table
from crfocr.data.name_labels import labels_in_names
from crfocr.data.sample import Sample
from crfocr.errors import CrfocrError
from crfocr.image.files import Page, is_binary, is_picture, read_pages

_TABLE_SUFFIXES = {".data", ".gz", "", *label_tables.SUFFIXES}
_GLYPH_SUFFIXES = _TABLE_SUFFIXES - {".json", ".jsonl", ".xlsx"}
_COURSE_WORDS = "_words.txt"  # the UMass course's labels, for the files that start the same
log = logging.getLogger("crfocr")


def sample_of_page(page: Page, text: str | None = None) -> Sample:
    return Sample(page.source, page.writing, None if page.error else text, error=page.error)


@dataclass(frozen=True)
class PathReader:
    labelled: bool
    letter_folders: bool

    def read(self, path: Path) -> Iterator[Sample]:
        return _guarded(path, self._path(path))

    def _path(self, path: Path) -> Iterator[Sample]:
        walker = Walker(self.labelled, self.letter_folders)
        file, page = names.file_and_page(str(path))
        if path.is_dir():
            yield from self._folder(path, walker.folder(path))
        elif path.exists():
            yield from self._pictures([path]) if _is_picture_file(path) else _table(path)
        elif page is not None and Path(file).is_file():
            yield from map(sample_of_page, read_pages(Path(file), numbers=[page]))
        else:
            yield from self._matches(path, walker.glob(path))

    def _folder(self, folder: Path, contents: Contents) -> Iterator[Sample]:
        pictures, others = contents.pictures, contents.others
        if self.labelled:
            course = [x for x in others if x.parent == folder and _course_files(x)]
            if len(course) > 1:
                choices = " or ".join(words.name for words in course)
                raise CrfocrError(f"{folder}: holds several sets of labels; name {choices}")
            if course:
                return _table(course[0])
            if entries := label_search.table_in(folder, others, pictures):
                return _listed(entries)
        if pictures:
            return self._pictures(pictures, others, folder)
        others = [path for path in others if not path.name.endswith(_COURSE_WORDS)]
        tables = [path for path in others if path.suffix.lower() in _GLYPH_SUFFIXES]
        _report_passed_over([x for x in others if x.suffix.lower() not in _GLYPH_SUFFIXES])
        if not tables:
            raise CrfocrError(f"{folder}: holds no pictures, arrays or glyph tables")
        return _tables(tables)

    def _matches(self, pattern: Path, contents: Contents) -> Iterator[Sample]:
        if contents.pictures:
            return self._pictures(contents.pictures, contents.others)
        tables = [path for path in contents.others if not path.name.endswith(_COURSE_WORDS)]
        if not tables:
            raise CrfocrError(f"{pattern}: no such file or folder")
        return _tables(tables)

    def _pictures(
        self, paths: list[Path], others: Iterable[Path] = (), folder: Path | None = None
    ) -> Iterator[Sample]:
        if not self.labelled:
            _report_passed_over(list(others))
            for path in paths:
                yield from _guarded(path, _pages(path, None))
            return
        if any(names.sidecar(path).exists() for path in paths):
            samples = (x for path in paths for x in _guarded(path, _labelled_beside(path)))
        elif entries := label_search.table_near(paths, folder):
            yield from _listed(entries)
            return
        else:
            labels = labels_in_names(paths)
            log.info("Taking the names of the files in %s as their labels.", paths[0].parent)
            samples = (x for path in paths for x in _guarded(path, _named(path, labels[path])))
        _report_passed_over(list(others))
        yield from samples


def _is_picture_file(path: Path) -> bool:
    """By its ending or, where that is none of a table, by not being text."""
    if is_picture(path):
        return True
    if path.suffix and path.suffix.lower() in _TABLE_SUFFIXES:
        return False
    return is_binary(path) and not is_glyph_table(path)


def _report_passed_over(files: list[Path]) -> None:
    if files:
        log.warning("Passed over, as they are not pictures: %s", names.some(files))


def _guarded(path: Path, samples: Iterable[Sample]) -> Iterator[Sample]:
    try:
        yield from samples
    except CrfocrError as error:
        yield Sample(str(path), error=str(error))
    except OSError as error:
        yield Sample(str(path), error=f"{error.filename or path}: {error.strerror}")


def _labelled_beside(path: Path) -> Iterator[Sample]:
    labels = names.labels_beside(path)
    if labels is None:
        raise CrfocrError(f"{path}: has no {names.sidecar(path).name} beside it")
    yield from _pages(path, labels)


def _named(path: Path, label: str | CrfocrError) -> Iterator[Sample]:
    if isinstance(label, CrfocrError):
        raise label
    yield from _pages(path, [label])


def _pages(path: Path, labels: list[str] | None) -> Iterator[Sample]:
    if path.is_dir():
        yield Sample(str(path), read_word(path), labels[0] if labels else None)
        return
    for index, page in enumerate(read_pages(path)):
        if labels is None or page.error:
            yield sample_of_page(page)
        elif page.pages == len(labels):
            yield sample_of_page(page, labels[index])
        else:
            raise CrfocrError(f"{path}: needs one line of label a page, but has {len(labels)}")


def _tables(paths: list[Path]) -> Iterator[Sample]:
    for path in paths:
        yield from _guarded(path, _table(path))


def _table(path: Path) -> Iterator[Sample]:
    if path.suffix.lower() != ".xlsx" and is_glyph_table(path):
        for sample in read_glyph_table(path):
            if sample.writing and sample.text is None and (labels := names.labels_beside(path)):
                sample = sample._replace(text=labels[0])
            yield sample
    elif course := _course_files(path):
        yield from _tables(course)
    elif path.suffix.lower() in _TABLE_SUFFIXES and (entries := read_label_table(path)):
        yield from _listed(entries)
    else:
        raise CrfocrError(
            f"{path}: not a picture (such as PNG, JPEG or TIFF), a PDF, an array, a glyph table, "
            "or a table (CSV, TSV, JSON or .xlsx) that names picture files with their endings"
        )


def _course_files(words: Path) -> list[Path]:
    if not words.name.endswith(_COURSE_WORDS):
        return []
    pattern = glob.escape(words.name.removesuffix(_COURSE_WORDS)) + "_img*.txt*"
    return sorted(words.parent.glob(pattern), key=names.natural)


def _listed(entries: list[Entry]) -> Iterator[Sample]:
    """Rows that name pages of one file share one opening of it."""
    for (picture, paged), group in itertools.groupby(
        entries, lambda x: (x.picture, x.page is not None)
    ):
        rows = list(group)
        if picture is None:
            yield from (Sample(x.place, error=f"{x.place}: {x.fault}") for x in rows)
        elif paged:
            pages = read_pages(picture, numbers=[row.page or 0 for row in rows])
            for row, page in zip(rows, pages, strict=False):  # a file that fails gives one page
                yield _placed(sample_of_page(page, row.text), row)
        else:
            for row in rows:
                samples = _pages(picture, None if row.text is None else [row.text])
                yield from (_placed(sample, row) for sample in _guarded(picture, samples))


def _placed(sample: Sample, row: Entry) -> Sample:
    return sample._replace(error=f"{row.place}: {sample.error}") if sample.error else sample
