"""Takes the names of files and folders as labels, unless they may mean something else."""

import re
from collections import defaultdict
from pathlib import Path

from crfocr.alphabet import normalise
from crfocr.data import names
from crfocr.errors import CrfocrError

_COUNTER = re.compile(r"(?<=.)(?:[._](\d+)| \((\d+)\))$")
_NUMBERED = re.compile(r"(.*?)([0-9]+)")
_STOCK_NAME = re.compile(  # as cameras, scanners and scripts call their files
    r"(?i)(img|image|pic|photo|dsc|scan|page|line|word|crop|sample|frame|file|train|val|test)[\W\d_]*"
)
_ADVICE = "List the labels in a table, or name the files as label_1.png"
_COUNTS_A_FILE = 10  # a counter may run this far ahead, where the files are a sample of more
_SMALL_COUNT = 99  # is a counter among however few files


def labels_in_names(paths: list[Path]) -> dict[Path, str | CrfocrError]:
    """The label of each picture or folder of letters, or the doubt about it."""
    members = defaultdict(list)
    for path in paths:
        members[path.parent].append(path)
    labels: dict[Path, str | CrfocrError] = {}
    named: dict[Path, str] = {}
    for folder, files in members.items():
        letter = normalise(folder.name)
        if len(letter) == 1 and names.is_series(files):  # in a/1.png, the folder has the name
            labels |= dict.fromkeys(files, letter)
        else:
            own = {path: normalise(path.name if path.is_dir() else path.stem) for path in files}
            _refuse_running_numbers(own)
            named |= own
    _refuse_running_numbers(named)
    if named and all(map(_STOCK_NAME.fullmatch, named.values())):
        numbered = [path for path, name in named.items() if re.search(r"\d", name)]
        if numbered:
            raise _merely_numbered(numbered)
    largest_count = max(_SMALL_COUNT, _COUNTS_A_FILE * len(paths))
    return labels | {path: _label(path, name, largest_count) for path, name in named.items()}


def _refuse_running_numbers(named: dict[Path, str]) -> None:
    """Labels that are numbers lie far apart; most of 0001, 0002 and so on are there."""
    series: dict[str, dict[Path, int]] = defaultdict(dict)
    for path, name in named.items():
        if (numbered := _NUMBERED.fullmatch(name)) and not _COUNTER.search(name):
            series[numbered[1]][path] = int(numbered[2])
    longest = max(series.values(), key=len, default={})
    numbers = set(longest.values())
    if (
        len(longest) > max(1, len(named) / 2)
        and len(numbers) > (max(numbers) - min(numbers) + 1) / 2
    ):
        raise _merely_numbered(list(longest))


def _merely_numbered(paths: list[Path]) -> CrfocrError:
    return CrfocrError(
        f"{names.some(paths)}: no labels were found, and these names look like running numbers. "
        + _ADVICE
    )


def _label(path: Path, name: str, largest_count: int) -> str | CrfocrError:
    """`cat.png`, `cat.2.png`, `cat_2.png` and `cat (2).png` all say `cat`."""
    counter = _COUNTER.search(name)
    if not counter:
        return name
    label = name[: counter.start()]
    if re.search(r"\d\.\d+$", name) or int(counter[1] or counter[2]) > largest_count:
        return CrfocrError(f"{path}: is the label {name!r} or {label!r}? {_ADVICE}")
    return label
