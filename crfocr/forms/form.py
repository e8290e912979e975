"""Scans in, a record for each page out."""

import itertools
import os
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple, Self

from crfocr.data.sample import Sample
from crfocr.data.sources import SINGLE_INPUTS, Input, read_samples
from crfocr.files import BASE
from crfocr.forms import joint
from crfocr.forms.crop import Crop
from crfocr.forms.layout import Layout, blamed
from crfocr.forms.page import PageReading, PageStatus, file_and_page
from crfocr.forms.pixels import mapped_box
from crfocr.forms.rules import Operand, operand
from crfocr.forms.template import NOT_THIS_FORM, Cut, Template
from crfocr.forms.ticks import TICK, read_tick
from crfocr.image.picture import Picture
from crfocr.reading.evidence import CANDIDATES, candidates, revised
from crfocr.reading.options import MIN_CONFIDENCE, Options
from crfocr.reading.reading import Reading
from crfocr.reading.recognizer import Recognizer

_PAGES_A_BATCH = 16  # the search is much faster on several pictures at once
_FIRST_BATCHES = 1, 3, 8  # but the first rows should show at once
_ALIGNERS = 2  # threads: more would only wait for the one that decodes and searches
_RIVALS_SHOWN = 4  # of the candidates that were checked: the rest would only swell the output
_NOT_EMPTY = "its box is not empty, but nothing in it can be read"


class _Scan(NamedTuple):
    """What is kept of a page once it is cut."""

    source: str
    cut: Cut | None
    error: str | None


@dataclass(frozen=True, eq=False)
class Form:
    layout: Layout
    template: Template
    recognizers: Mapping[str, Recognizer]
    """For each field but the ticks."""

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        checkpoint: str | os.PathLike[str] = BASE,
        device: str = "auto",
        threads: int | None = None,
    ) -> Self:
        """Open a form file. `checkpoint` reads the fields that name none of their own."""
        layout = Layout.load(path)
        model = cache(lambda name: Recognizer.load(name, device, threads))
        recognizers = {}
        for name, field in layout.fields.items():
            if field.type is not TICK:
                default = None if field.checkpoint else model(os.fspath(checkpoint))
                with blamed(str(path), f"field '{name}'"):
                    recognizer = default or model(field.checkpoint)
                    narrowed = recognizer.constrain(field.lexicon, field.type.pattern)
                recognizers[name] = replace(narrowed, type=field.type)
        return cls(layout, Template.of(layout), recognizers)

    @property
    def names(self) -> list[str]:
        return list(self.layout.fields)

    def read(
        self, inputs: Input | Iterable[Input], *, min_confidence: float = MIN_CONFIDENCE
    ) -> list[PageReading]:
        """A record for each page in paths, bytes, Pillow images or arrays, even a bad one."""
        return list(self.stream(inputs, min_confidence=min_confidence))

    def stream(
        self, inputs: Input | Iterable[Input], *, min_confidence: float = MIN_CONFIDENCE
    ) -> Iterator[PageReading]:
        """Like `read`, but lazily, so that memory stays flat."""
        options = Options(CANDIDATES, min_confidence)
        scans = self._scans(inputs)
        sizes = itertools.chain(_FIRST_BATCHES, itertools.repeat(_PAGES_A_BATCH))
        while batch := list(itertools.islice(scans, next(sizes))):
            cuts = [(scan.source, scan.cut) for scan in batch if scan.cut]
            columns = {name: self._read_field(name, cuts, options) for name in self.names}
            for source, cut, error in batch:
                if cut:
                    readings = {name: next(column) for name, column in columns.items()}
                    yield self._page(source, cut, self._jointly(readings, min_confidence))
                else:
                    status: PageStatus = "error" if error else "no_match"
                    yield PageReading(
                        *file_and_page(source), status, problem=error or NOT_THIS_FORM
                    )

    def broken_rules(self, texts: Mapping[str, str]) -> list[str]:
        """The rules that these texts break. One with a missing or invalid field is not judged."""
        operands = {name: self._operand(name, text) for name, text in texts.items()}
        known = {name: x for name, x in operands.items() if x is not None}
        return [rule.text for rule in self.layout.rules if rule.holds(known) is False]

    def suspects(self, broken_rules: Sequence[str]) -> set[str]:
        """Any field of a broken rule may be the one that is misread, or miswritten."""
        return {x for rule in self.layout.rules if rule.text in broken_rules for x in rule.names}

    def judged(self, page: PageReading) -> PageReading:
        """With the rules that its fields break, and the statuses that follow."""
        fields = dict(page.fields)
        broken = self.broken_rules({name: x.text for name, x in fields.items() if x.confidence})
        for name in self.suspects(broken):
            fields[name] = fields[name]._replace(status="review")
        broken += [f"{name}: {x.problem}" for name, x in fields.items() if x.problem]
        page = page._replace(fields=fields, broken_rules=broken)
        return page._replace(status="review" if page.to_review or page.problem else "ok")

    def _scans(self, inputs: Input | Iterable[Input]) -> Iterator[_Scan]:
        """Pages are aligned in the background, a few ahead of the one that is wanted."""

        def cut(sample: Sample) -> _Scan:
            crops = self.template.cut(sample.writing.greys) if sample.writing else None
            return _Scan(sample.source, crops, sample.error)

        pending: deque[Future[_Scan]] = deque()
        with ThreadPoolExecutor(_ALIGNERS) as pool:
            for item in [inputs] if isinstance(inputs, SINGLE_INPUTS) else inputs:
                for sample in read_samples(item, letter_folders=False):
                    pending.append(pool.submit(cut, sample))
                    if len(pending) > 2 * _ALIGNERS:
                        yield pending.popleft().result()
            yield from (future.result() for future in pending)

    def _read_field(
        self, name: str, cuts: Sequence[tuple[str, Cut]], options: Options
    ) -> Iterator[Reading]:
        """One field of several pages."""
        crops = [cut.crops[name] for _, cut in cuts]
        recognizer, cells = self.recognizers.get(name), self.layout.fields[name].type.cells
        in_cells = cells if recognizer and recognizer.framer.cuts_letters else None
        if cells:
            crops = [crop.boxed() if in_cells else crop.closed_up(cells) for crop in crops]
        samples = [
            Sample(f"{source}:{name}", Picture(crop.clean, in_cells))
            for (source, _), crop in zip(cuts, crops, strict=True)
        ]
        if recognizer:
            readings = list(recognizer.stream(samples, replace(options, isolated=bool(cells))))
        else:
            pairs = zip(samples, crops, strict=True)
            readings = [read_tick(x, crop.inked, options.min_confidence) for x, crop in pairs]
        return map(_placed, readings, crops, strict=True)

    def _jointly(self, readings: dict[str, Reading], min_confidence: float) -> dict[str, Reading]:
        rules = self.layout.rules
        fields = {
            name: [joint.Candidate(x, p, self._operand(name, x)) for x, p in candidates(reading)]
            for name, reading in readings.items()
            if any(name in rule.names for rule in rules)
        }
        chosen = {
            name: self.layout.fields[name].type.valued(
                revised(readings[name], guesses, min_confidence)
            )
            for name, guesses in joint.choose(fields, rules).items()
            if readings[name].confidence
        }
        return {name: _explained(x, min_confidence) for name, x in (readings | chosen).items()}

    def _operand(self, name: str, text: str) -> Operand | None:
        meaning = self.layout.fields[name].type.meaning(text)
        return None if meaning.problem else operand(meaning.value)

    def _page(self, source: str, cut: Cut, readings: dict[str, Reading]) -> PageReading:
        fields = {name: x._replace(rivals=x.rivals[:_RIVALS_SHOWN]) for name, x in readings.items()}
        boxes = {name: mapped_box(crop.box, crop.to_scan) for name, crop in cut.crops.items()}
        pictures = {name: crop.scanned for name, crop in cut.crops.items()}
        page = PageReading(*file_and_page(source), "ok", fields, (), cut.problem, boxes, pictures)
        return self.judged(page)


def _placed(reading: Reading, crop: Crop) -> Reading:
    """With its letters' boxes in the scan, and no confidence if it may miss some writing."""
    letters = [x._replace(box=x.box and crop.in_scan(x.box)) for x in reading.letters]
    if crop.problem:
        reading = reading._replace(status="review", confidence=0.0, problem=crop.problem)
    elif crop.marked and reading.status == "blank":
        reading = reading._replace(status="review", confidence=0.0, problem=_NOT_EMPTY)
    return reading._replace(letters=letters)


def _explained(reading: Reading, min_confidence: float) -> Reading:
    """Says what is written, where that is clear but the field does not allow it."""
    free = reading.free
    if reading.problem or not free or free.text == reading.text:
        return reading
    if reading.confidence < min_confidence <= free.confidence:
        return reading._replace(value=None, problem=f"looks like '{free.text}'")
    return reading
