"""What the names of files tell: their order, which belong together, and which are litter."""

import os
import re
from pathlib import Path

from crfocr.alphabet import normalise
from crfocr.files import read_text

_LITTER = (".", "__MACOSX", "~$", "Thumbs.db", "desktop.ini")
_OCROPUS_STAGE = re.compile(r"\.(bin|nrm|raw|dew)$")  # calamari's 010001.bin.png
_NOTES = re.compile(r"(?i)(readme([-_. ]\w+)?|licen[cs]e|notes)(\.(txt|md|rst))?")
_MOST_NAMED = 5


def natural(path: Path) -> list[str | int]:
    """A sort key under which 2.png comes before 10.png."""
    parts = re.split(r"([0-9]+)", str(path))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def listing(folder: Path) -> list[Path]:
    return sorted((path for path in folder.iterdir() if not is_litter(path)), key=natural)


def absolute(path: Path) -> Path:
    """Links are not followed: a file belongs to the folder in which it is seen."""
    return Path(os.path.abspath(path))


def above(folder: Path, levels: int = 1) -> Path:
    """Unlike `parent`, this leads out of `.` too."""
    return Path(os.path.normpath(folder.joinpath(*[".."] * levels)))


def some(paths: list[Path], joint: str = ", ") -> str:
    """The first few, for a message."""
    more = len(paths) - _MOST_NAMED
    rest = [f"{more:,} more"] if more > 0 else []
    return joint.join([*map(str, paths[:_MOST_NAMED]), *rest])


def file_and_page(source: str) -> tuple[str, int | None]:
    """Of `file#N`, or of a plain name."""
    numbered = re.fullmatch(r"(.+)#([0-9]{1,9})", source)
    return (numbered[1], int(numbered[2])) if numbered else (source, None)


def is_litter(path: Path) -> bool:
    return path.name.startswith(_LITTER)


def is_notes(path: Path) -> bool:
    return bool(_NOTES.fullmatch(path.name))


def is_series(paths: list[Path]) -> bool:
    """Whether the names differ in a running number alone, as 1.png, 2.png and 3.png do."""
    names = [re.fullmatch(r"(.*?)([0-9]+)", path.stem) for path in paths]
    stems = {name[1] if name else None for name in names}
    return len(stems) == 1 and None not in stems


def sidecar_names(picture: Path) -> list[str]:
    """What the file with a picture's label may be called, the usual name first."""
    stem = picture.stem
    plain = _OCROPUS_STAGE.sub("", stem)
    return [f"{stem}.gt.txt", f"{picture.name}.gt.txt", f"{plain}.gt.txt", f"{stem}.txt"]


def sidecar(path: Path) -> Path:
    """The file beside a picture or folder that holds its label, or would."""
    if path.is_dir():
        return above(path) / f"{absolute(path).name}.gt.txt"
    choices = sidecar_names(path)
    there = (x for x in choices if x != path.name and path.with_name(x).exists())
    return path.with_name(next(there, choices[0]))


def labels_beside(path: Path) -> list[str] | None:
    """A label for each page, from x.gt.txt beside x.png or as the UMass course keeps them."""
    if (beside := sidecar(path)).is_file():
        return [normalise(line.strip()) for line in read_text(beside).rstrip().split("\n")]
    if course := re.fullmatch(r"(.+)_img([0-9]+)\.txt(?:\.gz)?", path.name):
        words = path.with_name(f"{course[1]}_words.txt")
        if words.is_file():
            return normalise(read_text(words)).split()[int(course[2]) - 1 :][:1] or None
    return None
