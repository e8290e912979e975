"""The form file: a page, the boxes on it and the rules, all checked before any work."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationError

from crfocr import limits
from crfocr.config import parse_yaml
from crfocr.errors import CrfocrError, UsageError, suggest
from crfocr.files import BASE, PADDLE, read_text
from crfocr.forms.page import COLUMNS_AFTER, COLUMNS_BEFORE, file_and_page
from crfocr.forms.rules import Rule
from crfocr.forms.ticks import TICK
from crfocr.image.files import read_pages
from crfocr.image.picture import Box, Greys
from crfocr.reading.notation import is_quantity
from crfocr.reading.types import Type
from crfocr.record import Record

_SMALLEST_BOX = 6  # pixels: no letter or tick can be made out in fewer


class FieldEntry(Record):
    box: tuple[float, float, float, float]
    type: str | None = None
    pattern: str | None = Field(default=None, min_length=1)
    lexicon: Path | None = None
    cells: int | None = Field(default=None, ge=1, le=limits.STRING_LETTERS)
    checkpoint: str | None = Field(default=None, min_length=1)


class FormFile(Record):
    page: str = Field(min_length=1)
    filled: bool | None = None
    fields: dict[str, Any] = Field(min_length=1)
    rules: list[str] = []


@dataclass(frozen=True)
class FormField:
    box: Box
    type: Type
    lexicon: Path | None = None
    checkpoint: str | None = None


@dataclass(frozen=True, eq=False)
class Layout:
    path: Path
    page: Greys
    filled: bool | None
    """Whether the page has writing in its boxes, if the file says."""
    fields: Mapping[str, FormField]
    rules: list[Rule]

    @classmethod
    def load(cls, file: str | os.PathLike[str]) -> Self:
        path = Path(file)
        with blamed():
            tree = parse_yaml(read_text(path), str(path))
        with blamed(str(path)):
            form = FormFile.model_validate(_entries(tree, FormFile))
            with blamed("page"):
                page = one_page(path.parent / form.page)
            rules, fields = [], {}
            for text in form.rules:
                with blamed(f"rule '{text[:80]}'"):
                    rules.append(Rule.parse(text, form.fields))
            for name, keys in form.fields.items():
                with blamed(f"field '{name}'"):
                    entry = FieldEntry.model_validate(_entries(keys, FieldEntry))
                    fields[name] = _field(name, entry, rules, page, path.parent)
            for rule in rules:
                with blamed(f"rule '{rule.text[:80]}'"):
                    _check_kinds(rule, fields)
        return cls(path, page, form.filled, fields, rules)


@contextmanager
def blamed(*places: str) -> Iterator[None]:
    """Makes whatever goes wrong a mistake at that place of the form file."""
    try:
        yield
    except ValidationError as error:
        fault = error.errors()[0]
        key, cause = str(fault["loc"][0]), fault["msg"].lower()
        if key == "box":
            cause = "give four numbers, [left, top, right, bottom]"
        elif fault["type"] == "missing":
            cause = "is required"
        raise UsageError(": ".join([*places, key, cause])) from None
    except CrfocrError as error:
        raise UsageError(": ".join([*places, str(error)])) from None


def _entries(tree: Any, schema: type[Record]) -> dict[str, Any]:
    """Those of its keys that have a value."""
    if not isinstance(tree, Mapping):
        raise UsageError(f"must hold `key: value` entries: {', '.join(schema.model_fields)}")
    for key in tree:
        if key not in schema.model_fields:
            raise UsageError(f"unknown key '{key}'; {suggest(key, schema.model_fields)}")
    return {key: value for key, value in tree.items() if value not in ("", "~", "null")}


def one_page(path: Path) -> Greys:
    """The first page of the file, or page N of `file#N`."""
    file, wanted = file_and_page(str(path))
    page = next(read_pages(Path(file), numbers=[wanted]))
    if page.writing is None:
        raise UsageError(page.error)
    return page.writing.greys


def _field(name: str, entry: FieldEntry, rules: list[Rule], page: Greys, folder: Path) -> FormField:
    if name in (*COLUMNS_BEFORE, *COLUMNS_AFTER):
        raise UsageError("the spreadsheet has a column of that name already; choose another")
    checkpoint = entry.checkpoint
    if checkpoint and checkpoint not in (BASE, PADDLE):
        checkpoint = str(folder / checkpoint)
    lexicon = entry.lexicon and folder / entry.lexicon
    sums = [rule for rule in rules if rule.numeric and name in rule.names]
    return FormField(_box(entry, page), _type(entry, sums), lexicon, checkpoint)


def _check_kinds(rule: Rule, fields: Mapping[str, FormField]) -> None:
    """Text never equals a number, so such a rule would say the same of every page."""
    numbers = [name for name in rule.names if is_quantity(fields[name].type.name)]
    texts = [name for name in rule.names if name not in numbers]
    if numbers and texts:
        raise UsageError(f"'{texts[0]}' is text, but '{numbers[0]}' is not; give them one type")


def _box(entry: FieldEntry, page: Greys) -> Box:
    box, (height, width) = Box(*map(round, entry.box)), page.shape
    if min(box.width, box.height) < _SMALLEST_BOX:
        raise UsageError(f"box {list(box)} is too small; its order is left, top, right, bottom")
    if min(box) < 0 or box.right > width or box.bottom > height:
        raise UsageError(f"box {list(box)} leaves the page, which is {width}x{height} pixels")
    return box


def _type(entry: FieldEntry, sums: list[Rule]) -> Type:
    if entry.type == TICK.name:
        if extra := sorted(entry.model_fields_set - {"box", "type"}):
            raise UsageError(f"a tick takes no {extra[0]}")
        return TICK
    # Arithmetic on a field says that it holds a number.
    typed = Type.of(entry.type or ("amount" if sums else None), entry.pattern, entry.cells)
    if sums and not is_quantity(typed.name):
        raise UsageError(f"rule '{sums[0].text}' needs a number, but the type is {typed.name}")
    return typed
