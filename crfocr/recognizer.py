"""Pictures in, readings out: the one path for validation, `eval` and `predict`."""

import itertools
import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import torch

from crfocr import limits
from crfocr.checkpoint import Checkpoint
from crfocr.data import Input, Prepared, Sample, read_samples
from crfocr.data.sources import SINGLE_INPUTS
from crfocr.decoding import Constraint, Decoder, locate
from crfocr.errors import CrfocrError, UsageError
from crfocr.features import Batch
from crfocr.files import read_text
from crfocr.language import lexicon_automaton, pattern_automaton
from crfocr.model import choose_device
from crfocr.reading import Guess, Letter, Reading

Lexicon = str | os.PathLike[str] | Iterable[str]
"""A file with an entry a line, or the entries."""
_Pending = tuple[Reading, Prepared | None]
log = logging.getLogger("crfocr")


@dataclass(frozen=True)
class Request:
    top: int = 1
    min_confidence: float = 0.0
    cells: int | None = None
    letters: bool = True
    unaided: bool = False
    beam: int | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.top <= limits.TOP:
            raise UsageError(f"top must be from 1 to {limits.TOP}")
        if not 0 <= self.min_confidence <= 1:
            raise UsageError("min_confidence must be from 0 to 1")
        if self.cells is not None and not 1 <= self.cells <= limits.STRING_LETTERS:
            raise UsageError(f"cells must be from 1 to {limits.STRING_LETTERS}")


@dataclass(frozen=True)
class Recognizer:
    checkpoint: Checkpoint
    constraint: Constraint | None = None

    @classmethod
    def load(cls, path: str | os.PathLike[str], device: str = "auto") -> Self:
        """Open a checkpoint file or a run folder."""
        return cls(Checkpoint.load(Path(path)).to(choose_device(device)))

    def constrain(self, lexicon: Lexicon | None = None, pattern: str | None = None) -> Self:
        """A recognizer that answers only with entries of `lexicon` that fully match `pattern`."""
        if lexicon is None and pattern is None:
            return self
        if self.constraint:
            raise UsageError(
                "this recognizer is constrained already: give lexicon and pattern together"
            )
        model = self.checkpoint.model
        constraint = None if pattern is None else pattern_automaton(pattern, model.alphabet)
        if isinstance(lexicon, str | os.PathLike):
            lexicon = [read_text(Path(lexicon))]
        if lexicon is not None:
            constraint = lexicon_automaton(lexicon, model.alphabet, within=constraint)
        assert constraint
        if not (ends := int(constraint.final.isfinite().sum())):
            log.warning("No valid string can be spelt with %r.", model.alphabet.letters[:80])
        return replace(
            self, constraint=Constraint(constraint.to(model.device), 0 if lexicon is None else ends)
        )

    def read(
        self,
        inputs: Input | Iterable[Input],
        *,
        top: int = 1,
        lexicon: Lexicon | None = None,
        pattern: str | None = None,
        min_confidence: float = 0.0,
        cells: int | None = None,
        letters: bool = True,
    ) -> list[Reading]:
        """A reading for each string in paths, Pillow images, arrays or samples.

        An input that cannot be read gives a reading with the status `error`. Without `letters`,
        the probability and place of each letter are left out, which is faster.
        """
        request = Request(top, min_confidence, cells, letters)
        return list(self.constrain(lexicon, pattern).stream(inputs, request))

    def stream(self, inputs: Input | Iterable[Input], request: Request) -> Iterator[Reading]:
        """Like `read`, but lazily, so that memory stays flat."""
        return itertools.chain.from_iterable(self.batches(inputs, request))

    def batches(self, inputs: Input | Iterable[Input], request: Request) -> Iterator[list[Reading]]:
        """The readings in order, in the groups in which they become ready."""
        pending = self._prepare(inputs, request.cells)
        for batch in self.checkpoint.model.batches(pending, request.top):
            readable = [(reading, frames) for reading, frames in batch if frames]
            if readable:
                self._decode(readable, request)
            yield [reading for reading, _ in batch]

    def _prepare(
        self, inputs: Input | Iterable[Input], cells: int | None
    ) -> Iterator[tuple[_Pending, int, int]]:
        preprocess = self.checkpoint.model.preprocess
        if cells and not preprocess.cut:
            raise UsageError("cells is for models that read cut letters; this one needs no cuts")
        for item in [inputs] if isinstance(inputs, SINGLE_INPUTS) else inputs:
            samples = (item,) if type(item) is Sample else read_samples(item, cut=preprocess.cut)
            for sample in samples:
                try:
                    if sample.error:
                        raise CrfocrError(sample.error)
                    prepared = preprocess(sample, cells)
                except CrfocrError as error:
                    yield (Reading(sample, status="error", error=str(error)), None), 0, 0
                    continue
                if frames := len(prepared.frames):
                    yield (Reading(sample), prepared), frames, sample.pixels.size
                else:
                    yield (Reading(sample, "", 1.0, "blank"), None), 0, sample.pixels.size

    @torch.no_grad()
    def _decode(self, batch: list[tuple[Reading, Prepared]], request: Request) -> None:
        model, weights = self.checkpoint.model, self.checkpoint.weights
        if not model.shape.cut:  # lines of one width go through the network together
            batch.sort(key=lambda pair: len(pair[1].frames))
        readings, prepared = [pair[0] for pair in batch], [pair[1] for pair in batch]
        scores = model.eval()(Batch.of([item.frames for item in prepared], model.device))
        tables = scores.weighted(weights.letters, weights.transitions)

        context = self.checkpoint.automata()
        decoder = Decoder(
            model.alphabet, context, self.constraint, request.top, request.letters, request.beam
        )
        decoder.decode(tables, readings)
        if request.letters:
            locate(tables, model.alphabet, readings, prepared)
        if request.unaided:
            texts = decoder.best_paths(scores, scores.emissions.argmax(1))
            for reading, text in zip(readings, texts, strict=True):
                reading.unaided = text
        for reading, item in batch:
            if item.spaces and self.constraint is None:
                _insert_spaces(reading, item.spaces)
            elif not reading.text and reading.status == "ok":
                reading.status = "blank"
            if reading.confidence < request.min_confidence and reading.status != "no_match":
                reading.status = "review"


def _insert_spaces(reading: Reading, places: tuple[int, ...]) -> None:
    """Empty cells between letters read as a space."""

    def spaced(text: str) -> str:
        return "".join(" " * (place in places) + letter for place, letter in enumerate(text))

    reading.text, reading.unaided = spaced(reading.text), spaced(reading.unaided)
    reading.rivals = [Guess(spaced(text), p) for text, p in reading.rivals]
    reading.letters = letters = list(reading.letters)
    for place in reversed(places if letters else ()):
        letters.insert(place, Letter(" ", 1.0, None, None))
