"""Reads, frames, checks and splits the labelled data."""

import itertools
import logging
import unicodedata
import zlib
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from crfocr.config import Config, DataConfig
from crfocr.data.sample import Example, Sample
from crfocr.data.sources import read_with_labels
from crfocr.data.splits import fold_of, hold_out, pixel_digest
from crfocr.errors import CrfocrError, unusable
from crfocr.image.framer import Framer, Frames
from crfocr.reading.recognizer import Framed
from crfocr.training.recipes import recipe_for

log = logging.getLogger("crfocr")


@dataclass(frozen=True)
class Dataset:
    train: list[Example]
    texts: list[str]
    """The labels of `train`, as written."""
    validation: list[Framed]
    """Framed as reading would frame them, without the help of their labels."""
    unwritten: list[Framed]
    """Those of both whose label is empty."""
    test: list[Sample]
    """Only the test folds of the training files; separate test data is streamed."""

    @property
    def letters(self) -> set[str]:
        return set("".join(example.text for example in self.train))

    def checksum(self) -> int:
        held = ((frames.pixels, sample.text) for sample, frames in self.validation)
        checksum = 0
        for frames, text in itertools.chain(self.train, held):
            checksum = zlib.crc32(frames.tobytes() + str(text).encode(), checksum)
        return checksum


class _Row(NamedTuple):
    source: str
    text: str
    digest: int
    frames: Frames
    example: Example

    @property
    def framed(self) -> Framed:
        return Sample(self.source, text=self.text), self.frames


def read_training_samples(data: DataConfig, letter_folders: bool) -> Iterator[Sample]:
    for path in data.train:
        yield from read_with_labels(path, letter_folders=letter_folders)


def load_dataset(
    config: Config, samples: Iterable[Sample], framer: Framer, known: str, seen: Collection[int]
) -> Dataset:
    """The model starts with the `known` letters, and has `seen` the texts of these digests."""
    data = config.data
    rows, test, faults, tested = [], [], [], set()
    for sample in samples:
        try:
            if sample.error:
                raise CrfocrError(sample.error)
            if data.test_folds and not data.test and fold_of(sample) in data.test_folds:
                test.append(sample)
            else:
                rows.append(_row(sample, framer, data.alphabet))
        except CrfocrError as error:
            faults.append(str(error))
    if data.test:  # a fault in it should show now, not after training
        for sample in read_with_labels(data.test, letter_folders=framer.cuts_letters):
            try:
                _frames(sample, framer)
                tested.add(pixel_digest(sample))
            except CrfocrError as error:
                faults.append(str(error))
    if faults:
        raise unusable(faults)

    if shared := [row.source for row in rows if row.text and row.digest in tested]:
        log.warning(
            f"{len(shared):,} training samples, such as {shared[0]}, are in data.test too, "
            "so its figures flatter the model."
        )
    if blanks := sum(not len(row.example.frames) for row in rows):
        log.info("%d empty fields need no training: they are read as blank.", blanks)
        rows = [row for row in rows if len(row.example.frames)]
    texts, place = [row.text for row in rows], ", ".join(map(str, data.train))
    if data.test_folds and not data.test and not test:
        raise CrfocrError(f"{place}: no sample is in data.test_folds {data.test_folds}")
    if len(set(texts)) < 2 and not data.render.wanted:
        found = f"every label is {texts[0]!r}" if texts else "there are no samples to train on"
        raise CrfocrError(f"{place}: {found}; training needs at least two different strings")

    digests, by_text = [row.digest for row in rows], data.hold_out == "strings"
    held = hold_out(texts, digests, data.validation, by_text, config.training.seed, known, seen)
    train = [row for index, row in enumerate(rows) if index not in held]
    validation = [rows[index].framed for index in sorted(held)]
    unwritten = [row.framed for row in rows if not row.text]
    examples, labels = [row.example for row in train], [row.text for row in train]
    return Dataset(examples, labels, validation, unwritten, test)


def _row(sample: Sample, framer: Framer, allowed: str | None) -> _Row:
    written = text = sample.text or ""
    frames = _frames(sample, framer)
    pixels, can_spell = frames.pixels, framer.topology.can_spell
    if framer.cuts_letters and not can_spell(text, len(pixels)):
        text = text.replace(" ", "")  # an empty cell is not a glyph
        pixels = _frames(sample, framer, text).pixels
    if text and framer.is_blank(pixels):
        raise CrfocrError(f"{sample.source}: the picture is blank, but its label is {text!r}")
    if not can_spell(text, len(pixels)):
        raise CrfocrError(f"{sample.source}: {recipe_for(framer).misfit(text, len(pixels))}")
    if allowed and (foreign := set(text).difference(allowed)):
        letter = min(foreign)
        raise CrfocrError(f"{sample.source}: the label holds {letter!r}, which data.alphabet lacks")
    if not text.isascii() and sum(unicodedata.bidirectional(x) in ("R", "AL") for x in text) > 1:
        raise CrfocrError(
            f"{sample.source}: the label is written right to left; crfocr reads left to right"
        )
    return _Row(sample.source, written, pixel_digest(sample), frames, Example(pixels, text))


def _frames(sample: Sample, framer: Framer, text: str | None = None) -> Frames:
    if sample.writing is None:
        raise CrfocrError(sample.error)
    try:
        return framer.frames(sample.writing, text)
    except CrfocrError as error:
        raise CrfocrError(f"{sample.source}: {error}") from None
