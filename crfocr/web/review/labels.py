"""A person's answers, in label tables that are always whole on disk."""

import io
import os
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from crfocr.data.table_rows import text_rows
from crfocr.data.table_writer import csv_writer
from crfocr.errors import UsageError
from crfocr.files import read_text, write_atomically

_HEADER = ["image", "text"]
_real_folder = lru_cache(os.path.realpath)  # thousands of pictures share a few folders


class Labels:
    """Pictures go by their name in the table: a path from its folder, then perhaps `#page`.

    Answers that `train` would refuse or learn nonsense from go in a second table beside it.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._folder = os.path.realpath(path.parent)
        self._learnable = _Table(path, self.name_of)
        self._others = _Table(path.with_stem(f"{path.stem}-untrained"), self.name_of)

    def __len__(self) -> int:
        return len(self._learnable.texts) + len(self._others.texts)

    @property
    def learnable(self) -> int:
        return len(self._learnable.texts)

    def name_of(self, source: str | Path) -> str:
        folder, file = os.path.split(source)
        name = os.path.join(_real_folder(os.path.abspath(folder)), file)
        with suppress(ValueError):  # no relative path leads to another drive
            name = os.path.relpath(name, self._folder)
        name = name.replace(os.sep, "/")
        return f"./{name}" if name[0].isspace() else name  # a cell's margins are dropped

    def get(self, name: str) -> str | None:
        return self._learnable.texts.get(name, self._others.texts.get(name))

    def refresh(self) -> None:
        """Takes in what was edited by hand."""
        self._learnable.refresh()
        self._others.refresh()

    def put(self, name: str, text: str, learnable: bool) -> None:
        own, other = self._learnable, self._others
        if not learnable:
            own, other = other, own
        self.refresh()
        own.write(own.texts | {name: text})
        if name in other.texts:
            other.write({key: x for key, x in other.texts.items() if key != name})


class _Table:
    def __init__(self, path: Path, name_of: Callable[[Path], str]) -> None:
        self.path, self._name_of = path, name_of
        self.texts: dict[str, str] = {}
        self._stamp: tuple[int, int] | None = None
        self.refresh()

    def refresh(self) -> None:
        stamp = self._stamp_on_disk()
        if stamp and stamp != self._stamp:
            self.texts, self._stamp = self._read(), stamp

    def write(self, texts: dict[str, str]) -> None:
        write_row = csv_writer(content := io.StringIO(), _HEADER)
        for row in texts.items():
            write_row(row)
        write_atomically(self.path, content.getvalue().encode("utf-8-sig"))  # as Excel needs it
        self.texts, self._stamp = texts, self._stamp_on_disk()

    def _read(self) -> dict[str, str]:
        """Strictly, since writing would drop whatever was not understood."""
        rows = list(text_rows(self.path, read_text(self.path), ","))
        if rows and rows[0].cells != _HEADER:
            raise UsageError(
                f"{self.path}: review adds only to a table with the header image,text; "
                "choose another --labels"
            )
        texts: dict[str, str] = {}
        for place, cells, fault in rows[1:]:
            if fault or len(cells) != len(_HEADER) or not cells[0]:
                raise UsageError(f"{place}: {fault or 'a row must be a picture and its text'}")
            name, text = self._name_of(self.path.parent / cells[0]), cells[1] or ""
            if texts.setdefault(name, text) != text:
                raise UsageError(f"{place}: {cells[0]} has another label above")
        return texts

    def _stamp_on_disk(self) -> tuple[int, int] | None:
        if not self.path.exists():
            return None
        status = self.path.stat()
        return status.st_mtime_ns, status.st_size
