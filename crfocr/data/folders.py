"""Lists what a folder or glob holds. A folder of one picture a letter counts as one picture."""

import glob
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crfocr.alphabet import normalise
from crfocr.data import names
from crfocr.errors import CrfocrError
from crfocr.image.files import is_picture, read_pages
from crfocr.image.greys import may_be_one_letter
from crfocr.image.ink import ink_of
from crfocr.image.picture import Picture

_LONGEST_SPELT_WORD = 40  # a larger folder of numbered letters is a collection, not a word
_WILDCARD = re.compile(r"[*?]|\[!?(\w-\w)+\]")  # not scan[1].png, which is how browsers name copies


@dataclass(frozen=True)
class Contents:
    pictures: list[Path]
    """Files, and folders that spell a word."""
    others: list[Path]
    """The other files, but for notes and the labels that lie beside pictures."""


@dataclass(frozen=True)
class Walker:
    labelled: bool
    letter_folders: bool

    def folder(self, folder: Path) -> Contents:
        return _sorted_out(self._walk(folder, ()))

    def glob(self, pattern: Path) -> Contents:
        parts = (part if _WILDCARD.search(part) else glob.escape(part) for part in pattern.parts)
        matches = set(map(Path, glob.glob(str(Path(*parts)), recursive=True)))
        # `**` matches a folder and all in it.
        tops = [x for x in matches if x.parent not in matches and not names.is_litter(x)]
        return _sorted_out(self._each(sorted(tops, key=names.natural), (pattern,)))

    def _each(self, paths: list[Path], outer: tuple[Path, ...]) -> Iterator[tuple[Path, bool]]:
        """Each file below `paths`, and whether it is a picture. `outer` are the folders above."""
        for path in paths:
            if not path.is_dir():
                yield path, is_picture(path)
            elif path.resolve() not in outer:  # a link may lead in a circle
                yield from self._walk(path, outer)

    def _walk(self, folder: Path, outer: tuple[Path, ...]) -> Iterator[tuple[Path, bool]]:
        try:
            paths = names.listing(folder)
        except OSError:
            yield folder, True  # reading it tells the cause, and the rest is still read
            return
        if self._spells_a_word(folder, list(filter(is_picture, paths)), top=not outer):
            yield folder, True
            paths = [path for path in paths if not is_picture(path)]
        yield from self._each(paths, (*outer, folder.resolve()))

    def _spells_a_word(self, folder: Path, pictures: list[Path], top: bool) -> bool:
        if not self.letter_folders or not 1 < len(pictures) <= _LONGEST_SPELT_WORD:
            return False
        if not names.is_series(pictures):
            return False
        if self.labelled and not names.sidecar(folder).exists():
            one_letter = len(normalise(folder.name)) == 1
            if top or one_letter or names.sidecar(pictures[0]).exists():
                return False
        pages = (page for picture in pictures for page in read_pages(picture))
        return all(
            page.pages == 1
            and isinstance(page.writing, Picture)
            and may_be_one_letter(*page.writing.greys.shape)
            for page in pages
        )


def _sorted_out(found: Iterable[tuple[Path, bool]]) -> Contents:
    pictures: list[Path] = []
    others: list[Path] = []
    for path, picture in found:
        (pictures if picture else others).append(path)
    others = [x for x in others if not names.is_notes(x) and not x.name.endswith(".gt.txt")]
    return Contents(pictures, without_sidecars(others, pictures))


def without_sidecars(files: list[Path], pictures: list[Path]) -> list[Path]:
    if not files:
        return []
    sidecars = {(x.parent, name) for x in pictures for name in names.sidecar_names(x)}
    return [file for file in files if (file.parent, file.name) not in sidecars]


def read_word(folder: Path) -> Picture:
    """Its pictures side by side in equal cells, on one paper."""
    letters = []
    for picture in filter(is_picture, names.listing(folder)):
        for page in read_pages(picture):
            if not isinstance(page.writing, Picture):
                raise CrfocrError(page.error or f"{page.source}: not a picture of one letter")
            letters.append(ink_of(page.writing.greys))
    if not letters:
        raise CrfocrError(f"{folder}: not a folder of one picture a letter")
    height, width = (max(letter.shape[axis] for letter in letters) for axis in (0, 1))
    strip = np.zeros((height, len(letters), width), np.uint8)
    for index, letter in enumerate(letters):
        strip[: letter.shape[0], index, : letter.shape[1]] = letter
    return Picture(~strip.reshape(height, -1), cells=len(letters))
