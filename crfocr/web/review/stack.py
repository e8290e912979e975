"""What is under review: single pictures or the fields of forms, both as items."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

from crfocr.data.sample import Sample
from crfocr.data.splits import digest
from crfocr.errors import CrfocrError
from crfocr.image.framer import Framer
from crfocr.image.picture import Writing
from crfocr.reading.reading import Reading


@dataclass(frozen=True, slots=True)
class Item:
    """One string to check."""

    id: str
    """What requests know it by, so that none names a path. A hash, so also a random order."""
    name: str
    """In the label table."""
    reading: Reading
    """Without its pixels, so that a large stack fits in memory."""

    @classmethod
    def of(cls, name: str, reading: Reading) -> Self:
        return cls(f"{digest(name):014x}", name, without_pixels(reading))

    @property
    def accepted(self) -> bool:
        return self.reading.status in ("ok", "blank")


class Batch(NamedTuple):
    items: list[Item]
    problems: list[str]
    """A message for each file or page that gave no item."""


class Stack(Protocol):
    only_doubtful: bool
    """Whether the work is done once the doubtful items are."""

    def load(self, checkpoint: str) -> None:
        """Take this model from now on."""

    def read(self) -> Iterator[Batch]: ...

    def describe(self, item: Item) -> dict[str, Any]:
        """What the page shows around the reading."""

    def picture(self, item: Item) -> bytes: ...

    def problems_with(self, item: Item, text: str) -> list[str]:
        """The types and rules that this answer would break."""

    def answer(self, item: Item, text: str) -> list[Item]:
        """Save it, and give the items whose status may have changed."""


def without_pixels(reading: Reading) -> Reading:
    return reading._replace(sample=Sample(reading.source))


def is_learnable(framer: Framer, writing: Writing, text: str) -> bool:
    """Training refuses a text on a blank picture, and one that is too long for its picture."""
    letters = text.replace(" ", "") if framer.cuts_letters else text
    try:
        pixels = framer.frames(writing, letters).pixels
    except CrfocrError:
        return False
    return not text if framer.is_blank(pixels) else framer.topology.can_spell(letters, len(pixels))
