"""Finds the right reader for a path, and the labels that go with it."""

import glob
import io
import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from crfocr.data import names
from crfocr.data.glyph_tables import is_glyph_table, read_glyph_table
from crfocr.data.label_tables import read_label_table
from crfocr.data.sample import Sample
from crfocr.errors import CrfocrError, unusable
from crfocr.image.files import SUFFIXES, Page, read_pages
from crfocr.image.greys import picture_of_image, writing_of_array
from crfocr.image.ink import ink_of
from crfocr.image.picture import Picture


@runtime_checkable
class OpenFile(Protocol):
    def read(self) -> bytes: ...


Input = str | os.PathLike[str] | bytes | bytearray | OpenFile | Sample | Image.Image | NDArray[Any]
SINGLE_INPUTS = (str, os.PathLike, bytes, bytearray, Sample, Image.Image, np.ndarray, OpenFile)

_TABLE_SUFFIXES = {".txt", ".data", ".gz", ".csv", ".tsv", ""}
_LABEL_SUFFIXES = {".txt", ".csv", ".tsv", ".json", ".jsonl", ".xlsx", ".xml"}
_LONGEST_SPELT_WORD = 40  # a larger folder of numbered letters is a collection, not a word
log = logging.getLogger("crfocr")


def read_samples(source: Input, *, letter_folders: bool = True) -> Iterator[Sample]:
    """Stream the samples of a file, folder, glob, image or array.

    What cannot be read becomes a sample with an `error`. With `letter_folders`, a folder of
    numbered one-letter pictures is one string.
    """
    if isinstance(source, Sample):
        yield source
    elif isinstance(source, Image.Image):
        yield from _guarded("<image>", (Sample("<image>", picture_of_image(x)) for x in [source]))
    elif isinstance(source, np.ndarray):
        strings = source if source.ndim == 4 else [source]
        yield from _guarded("<array>", (Sample("<array>", writing_of_array(x)) for x in strings))
    elif isinstance(source, str | os.PathLike):
        yield from _Reader(labelled=False, letter_folders=letter_folders).read(Path(source))
    elif isinstance(source, bytes | bytearray):
        yield from map(sample_of_page, read_pages(bytes(source)))
    else:
        yield from _open_file(source)


def _open_file(file: OpenFile) -> Iterator[Sample]:
    name = getattr(file, "name", None)
    name = name if isinstance(name, str) else "<file>"
    if isinstance(file, io.TextIOBase):
        yield Sample(name, error=f"{name}: is open as text; open it with the mode 'rb'")
        return
    with suppress(AttributeError, OSError):  # a pipe cannot be rewound
        file.seek(0)  # type: ignore[attr-defined]
    yield from map(sample_of_page, read_pages(file.read(), name))


def sample_of_page(page: Page) -> Sample:
    return Sample(page.source, page.writing, error=page.error)


def read_with_labels(
    source: str | os.PathLike[str], *, letter_folders: bool = True
) -> Iterator[Sample]:
    """Stream samples that each have a text or an error."""
    for sample in _Reader(labelled=True, letter_folders=letter_folders).read(Path(source)):
        if sample.text is None and not sample.error:
            sample = Sample(sample.source, error=f"{sample.source}: has no label")
        yield sample


def read_labelled(
    source: str | os.PathLike[str], *, letter_folders: bool = True
) -> Iterator[Sample]:
    """Stream samples that all have a text. The first fault raises, with all that follow it."""
    samples = read_with_labels(source, letter_folders=letter_folders)
    for sample in samples:
        if sample.error:
            raise unusable([sample.error, *(other.error for other in samples if other.error)])
        yield sample


def _guarded(source: str, samples: Iterable[Sample]) -> Iterator[Sample]:
    try:
        yield from samples
    except CrfocrError as error:
        yield Sample(source, error=str(error))
    except OSError as error:
        yield Sample(source, error=f"{source}: {error.strerror}")


@dataclass
class _Reader:
    labelled: bool
    letter_folders: bool

    def read(self, path: Path) -> Iterator[Sample]:
        return _guarded(str(path), self._path(path))

    def _path(self, path: Path) -> Iterator[Sample]:
        if path.is_dir():
            yield from self._folder(path)
        elif path.exists():
            yield from self._files([path])
        elif matches := [x for x in map(Path, glob.glob(str(path))) if not _is_labels(x)]:
            yield from self._files(sorted(matches, key=names.natural))
        else:
            raise CrfocrError(f"{path}: no such file or folder")

    def _folder(self, folder: Path) -> Iterator[Sample]:
        if self.labelled:
            tables = [
                path
                for path in names.listing(folder)
                if path.name.endswith("_words.txt")
                or (path.suffix.lower() in (".csv", ".tsv") and read_label_table(path))
            ]
            if len(tables) > 1:
                choices = " or ".join(table.name for table in tables)
                raise CrfocrError(f"{folder}: holds several sets of labels; name {choices}")
            if tables:
                return self._files(tables)
        found = list(self._walk(folder, top=True))
        paths = [path for path in found if path.is_dir() or _is_picture(path)] or [
            path
            for path in found
            if path.suffix.lower() in _TABLE_SUFFIXES and not names.is_notes(path)
        ]
        if not paths:
            raise CrfocrError(f"{folder}: holds no pictures, arrays or glyph tables")
        return self._files(paths)

    def _walk(self, folder: Path, top: bool = False) -> Iterator[Path]:
        """Every file below `folder`, but a folder that spells one word in place of its files."""
        paths = names.listing(folder)
        if self._spells_a_word(folder, list(filter(_is_picture, paths)), top):
            yield folder
            return
        for path in paths:
            if not path.is_dir():
                yield from [] if _is_labels(path) else [path]
            elif not (path.is_symlink() and path.resolve() in (folder.resolve() / "_").parents):
                yield from self._walk(path)

    def _spells_a_word(self, folder: Path, pictures: list[Path], top: bool) -> bool:
        if not (
            self.letter_folders
            and 1 < len(pictures) <= _LONGEST_SPELT_WORD
            and names.is_series(pictures)
        ):
            return False
        labelled_singly = top or len(folder.name) == 1 or names.sidecar(pictures[0]).exists()
        if self.labelled and labelled_singly and not names.sidecar(folder).exists():
            return False
        try:
            pages = (page.writing for picture in pictures for page in read_pages(picture))
            return all(
                isinstance(page, Picture) and page.greys.shape[1] <= 1.4 * len(page.greys)
                for page in pages
            )
        except CrfocrError:
            return False

    def _files(self, paths: list[Path]) -> Iterator[Sample]:
        by_name = self.labelled and not any(names.sidecar(path).exists() for path in paths)
        if by_name and _is_picture(paths[0]):
            for other in names.listing(paths[0].parent):
                if other.suffix.lower() in _LABEL_SUFFIXES and not names.is_notes(other):
                    raise CrfocrError(
                        f"{other}: if it holds the labels, name it in place of the folder, as a "
                        "CSV or TSV table; if the file names are the labels, move it away"
                    )
            log.info("Taking the names of the files in %s as their labels.", paths[0].parent)
        classes = names.class_folders(paths) if by_name else set()
        for path in paths:
            yield from _guarded(str(path), self._file(path, by_name, classes))

    def _file(self, path: Path, by_name: bool, classes: set[Path]) -> Iterator[Sample]:
        if path.is_dir() or _is_picture(path):
            labels = names.labels_beside(path) if self.labelled else None
            if by_name:  # in a/1.png, the folder has the name
                in_class = path.parent in classes
                labels = [names.label_in_name(path.parent if in_class else path)]
            elif self.labelled and labels is None:
                raise CrfocrError(f"{path}: has no {names.sidecar(path).name} beside it")
            yield from _pictures(path, labels)
        elif is_glyph_table(path):
            for sample in read_glyph_table(path):
                if sample.text is None and (labels := names.labels_beside(path)):
                    sample = sample._replace(text=labels[0])
                yield sample
        elif path.name.endswith("_words.txt") and any(path.parent.glob(_course_glob(path))):
            yield from self._files(sorted(path.parent.glob(_course_glob(path)), key=names.natural))
        elif path.suffix.lower() in _TABLE_SUFFIXES and (entries := read_label_table(path)):
            for line, picture, text in entries:
                labels = None if text is None else [text]
                for sample in _guarded(str(picture), _pictures(picture, labels)):
                    yield sample._replace(error=sample.error and f"{path}:{line}: {sample.error}")
        else:
            raise CrfocrError(
                f"{path}: not a picture (such as PNG, JPEG or TIFF), an array, a glyph table, "
                "or a CSV or TSV table that names picture files with their endings"
            )


def _pictures(path: Path, labels: list[str] | None) -> Iterator[Sample]:
    if path.is_dir():
        found = [x.writing for p in filter(_is_picture, names.listing(path)) for x in read_pages(p)]
        letters = [page for page in found if isinstance(page, Picture)]
        if not letters or len(letters) < len(found):
            raise CrfocrError(f"{path}: not a folder of one picture a letter")
        yield Sample(str(path), _strip(letters), labels[0] if labels else None)
        return
    for index, page in enumerate(read_pages(path)):
        if labels is not None and page.writing and page.pages != len(labels):
            raise CrfocrError(f"{path}: needs one line of label a page, but has {len(labels)}")
        text = labels[index] if labels and page.writing else None
        yield Sample(page.source, page.writing, text, error=page.error)


def _strip(pictures: list[Picture]) -> Picture:
    """Side by side in equal cells, on one paper."""
    letters = [ink_of(picture.greys) for picture in pictures]
    height, width = np.max([letter.shape for letter in letters], axis=0)
    strip = np.zeros((height, len(letters), width), np.uint8)
    for index, letter in enumerate(letters):
        strip[: letter.shape[0], index, : letter.shape[1]] = letter
    return Picture(~strip.reshape(height, -1), cells=len(letters))


def _is_picture(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def _is_labels(path: Path) -> bool:
    return path.name.endswith((".gt.txt", "_words.txt"))


def _course_glob(words: Path) -> str:
    return glob.escape(words.name.removesuffix("words.txt")) + "img*.txt*"
