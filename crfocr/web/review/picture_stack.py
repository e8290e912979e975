"""Pictures of one string each."""

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from crfocr.alphabet import UNREADABLE
from crfocr.data.sources import read_samples
from crfocr.forms.page import file_and_page
from crfocr.image.files import is_picture
from crfocr.image.picture import Writing
from crfocr.reading.options import Options
from crfocr.reading.reading import Reading
from crfocr.reading.recognizer import Recognizer
from crfocr.web.review import images
from crfocr.web.review.labels import Labels
from crfocr.web.review.stack import Batch, Item, is_learnable

_PICTURES_A_BATCH = 64  # a quarter of a second, after which the page has something to show
_TOP = 5  # the reading, and as many rivals as are quicker to pick from than to type


class PictureStack:
    only_doubtful = False

    def __init__(
        self,
        files: list[str],
        labels: Labels,
        open_model: Callable[[str], Recognizer],
        min_confidence: float,
    ) -> None:
        self._files, self._labels, self._open_model = files, labels, open_model
        self._options = Options(_TOP, min_confidence)

    def load(self, checkpoint: str) -> None:
        self._recognizer = self._open_model(checkpoint)

    def read(self) -> Iterator[Batch]:
        samples = (x for file in self._files for x in read_samples(file, letter_folders=False))
        readings = self._recognizer.stream(samples, self._options)
        while some := list(itertools.islice(readings, _PICTURES_A_BATCH)):
            batch = Batch([], [])
            for reading in some:
                name = self._labels.name_of(reading.source)
                if problem := _problem(reading, name):
                    batch.problems.append(problem)
                else:
                    batch.items.append(Item.of(name, reading))
            yield batch

    def describe(self, item: Item) -> dict[str, Any]:
        typed = self._recognizer.type
        return {"title": item.reading.source, "type": typed and typed.name, "page": None}

    def picture(self, item: Item) -> bytes:
        return images.jpeg(_writing(item).greys)

    def problems_with(self, item: Item, text: str) -> list[str]:
        typed = self._recognizer.type
        problem = typed.meaning(text).problem if typed and text != UNREADABLE else None
        return [problem] if problem else []

    def answer(self, item: Item, text: str) -> list[Item]:
        learnable = is_learnable(self._recognizer.framer, _writing(item), text)
        self._labels.put(item.name, text, learnable)
        return []


def _writing(item: Item) -> Writing:
    return images.writing_of(*file_and_page(item.reading.source))


def _problem(reading: Reading, name: str) -> str | None:
    if reading.error:
        return reading.error
    if not is_picture(Path(file_and_page(reading.source)[0])):
        return f"{reading.source}: a label table can name only a file with a picture's ending"
    if "\\" in name or any(x < " " or "\ud800" <= x <= "\udfff" for x in name):
        return f"{reading.source}: a label table cannot hold this name; rename the file"
    return None
