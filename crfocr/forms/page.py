"""What a form says about one scanned page."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from crfocr.data import names
from crfocr.image.picture import Box, Greys
from crfocr.reading.reading import Reading, Value

PageStatus = Literal["ok", "review", "no_match", "error"]
COLUMNS_BEFORE = ("source", "page", "status")
COLUMNS_AFTER = ("to_review", "broken_rules", "problem")
"""The columns of a row, on each side of the fields."""
_NOTHING: Mapping[str, Any] = MappingProxyType({})


class PageReading(NamedTuple):
    source: str
    page: int
    """From 1."""
    status: PageStatus
    fields: Mapping[str, Reading] = _NOTHING
    """Empty if the page was not read. Each sample is the picture that the model saw."""
    broken_rules: Sequence[str] = ()
    """Rules as the form file has them, then `name: problem` for each field that has one."""
    problem: str | None = None
    """Why the page was not read, or why it is in doubt as a whole."""
    boxes: Mapping[str, Box] = _NOTHING
    """Where each field lies in the scan."""
    pictures: Mapping[str, Greys] = _NOTHING
    """Each field as it was scanned, but upright."""

    def __repr__(self) -> str:
        return f"<PageReading {self.source} page {self.page}: {self.status}>"

    @property
    def to_review(self) -> list[str]:
        return [name for name, x in self.fields.items() if x.status not in ("ok", "blank")]

    def row(self, names: Sequence[str]) -> list[Value | None]:
        """A field gives its value or, if it has a problem, what is written."""
        readings = (self.fields.get(name) for name in names)
        cells = [x and (x.text if x.problem else x.value) for x in readings]
        notes = ", ".join(self.to_review), "; ".join(self.broken_rules), self.problem
        return [self.source, self.page, self.status, *cells, *(note or None for note in notes)]

    def to_dict(self) -> dict[str, Any]:
        return {
            "source": self.source,
            "page": self.page,
            "status": self.status,
            "broken_rules": list(self.broken_rules),
            "problem": self.problem,
            "fields": {
                name: {**reading.to_dict(), "box": self.boxes[name]}
                for name, reading in self.fields.items()
            },
        }


def header(names: Sequence[str]) -> list[str]:
    return [*COLUMNS_BEFORE, *names, *COLUMNS_AFTER]


def file_and_page(source: str) -> tuple[str, int]:
    """Of `file#N`, or of a file with one page."""
    file, page = names.file_and_page(source)
    return file, page or 1
