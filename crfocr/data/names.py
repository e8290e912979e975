"""What the names of files tell: their order, their labels, and which are litter."""

import re
from collections import defaultdict
from pathlib import Path

from crfocr.alphabet import normalise
from crfocr.errors import CrfocrError
from crfocr.files import read_text

_COUNTER = re.compile(r"(?<=.)(?:[._]\d+| \(\d+\))$")


def natural(path: Path) -> list[str | int]:
    """A sort key under which 2.png comes before 10.png."""
    parts = re.split(r"([0-9]+)", str(path))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def listing(folder: Path) -> list[Path]:
    litter = (".", "__MACOSX", "~$")
    return sorted((p for p in folder.iterdir() if not p.name.startswith(litter)), key=natural)


def is_series(paths: list[Path]) -> bool:
    """Whether the names differ in a running number alone, as 1.png, 2.png and 3.png do."""
    names = [re.fullmatch(r"(.*?)([0-9]+)", path.stem) for path in paths]
    stems = {name[1] if name else None for name in names}
    return len(stems) == 1 and None not in stems


def class_folders(paths: list[Path]) -> set[Path]:
    """The folders that are named after one letter and hold merely numbered files."""
    members = defaultdict(list)
    for path in paths:
        members[path.parent].append(path)
    return {
        folder for folder, files in members.items() if len(folder.name) == 1 and is_series(files)
    }


def sidecar(path: Path) -> Path:
    """x.gt.txt for x.png, unless x.png.gt.txt or x.txt is there in its place."""
    stem = path.name if path.is_dir() else path.stem
    choices = [path.with_name(x) for x in (f"{stem}.gt.txt", f"{path.name}.gt.txt", f"{stem}.txt")]
    return next((choice for choice in choices if choice != path and choice.exists()), choices[0])


def is_notes(path: Path) -> bool:
    return path.stem.lower().startswith(("readme", "licen", "notes"))


def labels_beside(path: Path) -> list[str] | None:
    """A label for each page, from x.gt.txt beside x.png or as the UMass course keeps them."""
    if sidecar(path).is_file():
        lines = read_text(sidecar(path)).rstrip().split("\n")
        return [normalise(line.strip()) for line in lines]
    if course := re.fullmatch(r"(.+)_img([0-9]+)\.txt(?:\.gz)?", path.name):
        words = path.with_name(f"{course[1]}_words.txt")
        if words.is_file():
            return normalise(read_text(words)).split()[int(course[2]) - 1 :][:1] or None
    return None


def label_in_name(path: Path) -> str:
    """`cat.png`, `cat.2.png`, `cat_2.png` and `cat (2).png` all say `cat`."""
    name = normalise(path.name if path.is_dir() else path.stem)
    if re.search(r"\d\.\d+$", name):
        raise CrfocrError(
            f"{path}: is the label {name!r} or {name.rpartition('.')[0]!r}? "
            "Number files as label_1.png, or list the labels in a table"
        )
    return _COUNTER.sub("", name)
