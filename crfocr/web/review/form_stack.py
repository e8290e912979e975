"""The fields of scanned forms. A field that is answered is saved as a picture to train on."""

import hashlib
import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import cv2
import numpy as np

from crfocr.data.splits import digest
from crfocr.files import write_atomically
from crfocr.forms.correction import corrected
from crfocr.forms.form import Form
from crfocr.forms.page import PageReading
from crfocr.forms.spreadsheet import workbook
from crfocr.image.picture import Picture
from crfocr.web.review import images
from crfocr.web.review.labels import Labels
from crfocr.web.review.stack import Batch, Item, is_learnable, without_pixels

_PAGES_KEPT = 16  # as pictures: those that the browser has just shown, or is about to
_NAME_LETTERS = 40  # of a scan's or a field's name in a file name, which has 255 bytes at most


class _Field(NamedTuple):
    """Its pictures are kept compressed, at about a tenth of their size."""

    page: str
    name: str
    scanned: bytes
    clean: bytes


class FormStack:
    only_doubtful = True

    def __init__(
        self,
        files: list[str],
        labels: Labels,
        open_form: Callable[[str], Form],
        min_confidence: float,
    ) -> None:
        self._files, self._labels, self._open_form = files, labels, open_form
        self._min_confidence = min_confidence
        self._folder = labels.path.with_name(f"{labels.path.stem}-fields")
        self._pages: dict[str, PageReading] = {}  # as the model read them, by name and number
        self._contents: dict[str, str] = {}  # a hash of the file that each page came from
        self._fields: dict[str, _Field] = {}  # by their name in the label table
        self._upright = lru_cache(_PAGES_KEPT)(self._aligned)

    def load(self, checkpoint: str) -> None:
        self._form = self._open_form(checkpoint)

    def read(self) -> Iterator[Batch]:
        hash_of = cache(_file_hash)
        for page in self._form.stream(self._files, min_confidence=self._min_confidence):
            key = f"{self._labels.name_of(page.source)}#{page.page}"
            if page.fields:
                self._contents[key] = hash_of(page.source)
            for name, reading in page.fields.items():
                assert reading.sample.writing
                pictures = (
                    images.jpeg(page.pictures[name]),
                    images.png(reading.sample.writing.greys),
                )
                self._fields[self._label_name(key, name)] = _Field(key, name, *pictures)
            fields = {name: without_pixels(reading) for name, reading in page.fields.items()}
            self._pages[key] = page._replace(fields=fields, pictures={})
            place = "" if page.status == "error" else f"{_title(page)}: "
            yield Batch(self._items(key), [place + page.problem] if page.problem else [])

    def describe(self, item: Item) -> dict[str, Any]:
        field, layout = self._fields[item.name], self._form.layout
        page = self._corrected(field.page)
        fields = [
            {
                "id": other.id,
                "name": name,
                "box": layout.fields[name].box,
                "text": page.fields[name].text,
                "doubtful": name in page.to_review,
            }
            for name, other in zip(page.fields, self._items(field.page), strict=True)
        ]
        return {
            "title": f"{field.name} · {_title(page)}",
            "type": layout.fields[field.name].type.name,
            "page": {"size": layout.page.shape[::-1], "fields": fields},
        }

    def picture(self, item: Item) -> bytes:
        return self._fields[item.name].scanned

    def page_picture(self, item: Item) -> bytes:
        return self._upright(self._fields[item.name].page)

    def problems_with(self, item: Item, text: str) -> list[str]:
        key, name, _, _ = self._fields[item.name]
        page = self._corrected(key, {name: text})
        rules = (rule.text for rule in self._form.layout.rules if name in rule.names)
        broken = [f"breaks the rule {rule}" for rule in rules if rule in page.broken_rules]
        problem = page.fields[name].problem
        return [problem, *broken] if problem else broken

    def answer(self, item: Item, text: str) -> list[Item]:
        field = self._fields[item.name]
        self._folder.mkdir(exist_ok=True)
        write_atomically(self._labels.path.parent / item.name, field.clean)
        self._labels.put(item.name, text, self._is_learnable(field, text))
        return self._items(field.page)

    def spreadsheet(self) -> bytes:
        """As `extract` writes it, but with the answers."""
        boxes = {name: field.box for name, field in self._form.layout.fields.items()}
        with TemporaryDirectory() as folder:
            with workbook(path := Path(folder, "pages.xlsx"), boxes) as add:
                for key in list(self._pages):
                    page = self._corrected(key)
                    doubtful = (self._fields[self._label_name(key, x)] for x in page.to_review)
                    pictures = {x.name: images.decoded(x.scanned) for x in doubtful}
                    add(page._replace(pictures=pictures))
            return path.read_bytes()

    def _is_learnable(self, field: _Field, text: str) -> bool:
        """No model reads a tick, and a crop that lacks some writing does not show its label."""
        recognizer = self._form.recognizers.get(field.name)
        reading = self._pages[field.page].fields[field.name]
        if recognizer is None or (reading.problem and not reading.confidence):
            return False
        return is_learnable(recognizer.framer, Picture(images.decoded(field.clean)), text)

    def _corrected(self, key: str, typed: dict[str, str] | None = None) -> PageReading:
        page = self._pages[key]
        saved = ((name, self._labels.get(self._label_name(key, name))) for name in page.fields)
        answers = {name: text for name, text in saved if text is not None} | (typed or {})
        return corrected(self._form, page, answers, self._min_confidence)

    def _items(self, key: str) -> list[Item]:
        """What the model read, with the status that it has now that other fields are answered."""
        now = self._corrected(key).fields
        return [
            Item.of(self._label_name(key, name), reading._replace(status=now[name].status))
            for name, reading in self._pages[key].fields.items()
        ]

    def _label_name(self, key: str, field: str) -> str:
        """With the file's content in its hash, a new scan under an old name gets no old answer."""
        words = (re.sub(r"\W+", "-", x)[-_NAME_LETTERS:] for x in (Path(key).name, field))
        identity = digest(f"{key}:{self._contents[key]}:{field}")
        file = f"{'-'.join(words)}-{identity:014x}.png"
        return self._labels.name_of(self._folder / file)

    def _aligned(self, key: str) -> bytes:
        """The scan laid over the form's page, so that it is upright and the boxes fit."""
        page = self._pages[key]
        scan = images.writing_of(page.source, page.page).greys
        if alignment := self._form.template.align(scan):
            size = self._form.layout.page.shape[::-1]
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            laid = cv2.warpPerspective(scan, alignment.to_scan, size, flags=flags, borderValue=255)
            scan = laid.astype(np.uint8)
        return images.jpeg(scan)


def _file_hash(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _title(page: PageReading) -> str:
    return f"{page.source}, page {page.page}"
