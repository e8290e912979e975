"""Pictures in, readings out."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from crfocr.alphabet import UNREADABLE, Alphabet
from crfocr.crf.scores import Scores
from crfocr.data.sample import Sample
from crfocr.data.sources import SINGLE_INPUTS, Input, read_samples
from crfocr.errors import CrfocrError, UsageError
from crfocr.files import BASE
from crfocr.image.framer import Framer, Frames
from crfocr.language.automaton import Indices, Weights
from crfocr.model.checkpoint import Checkpoint
from crfocr.model.scorer import Scorer, open_model
from crfocr.reading import gaps, lookalikes, turning
from crfocr.reading.batching import batched
from crfocr.reading.constraint import Constraint, Lexicon
from crfocr.reading.decoding import Decoded, Decoder
from crfocr.reading.evidence import CANDIDATES, wary
from crfocr.reading.legibility import bounded, legibility
from crfocr.reading.options import MIN_CONFIDENCE, Options
from crfocr.reading.reading import Guess, Reading, Status
from crfocr.reading.types import Type

Framed = tuple[Sample, Frames]
_NO_FRAMES = Frames(np.zeros((0, 0, 0), np.uint8))
_BLANK = Decoded("", 1.0)
_LIKE_A_DASH = ("", "一")  # a rule, and the Chinese for one
_VALUES_A_RIVAL = 8  # for each frame


@dataclass(frozen=True)
class Recognizer:
    checkpoint: Checkpoint
    scorer: Scorer
    constraint: Constraint | None = None
    """Over the alphabet and, if that lacks it for empty cells, a space after it."""
    type: Type | None = None

    @classmethod
    def load(
        cls, path: str | os.PathLike[str] = BASE, device: str = "auto", threads: int | None = None
    ) -> Self:
        """Open `base`, `paddle`, a run folder, a checkpoint, or an exported or PaddleOCR graph."""
        return cls(*open_model(path, device, threads))

    @property
    def framer(self) -> Framer:
        return self.checkpoint.architecture.framer

    @cached_property
    def alphabet(self) -> Alphabet:
        return Alphabet(self.checkpoint.architecture.alphabet)

    def constrain(
        self, lexicon: Lexicon | None = None, pattern: str | None = None, type: str | None = None
    ) -> Self:
        """A recognizer that answers only with entries of `lexicon` that fully match `pattern`.

        Under a `type`, or a pattern with a group named `value`, its readings have a value.
        """
        if lexicon is None and pattern is None and type is None:
            return self
        if self.constraint or self.type:
            raise UsageError(
                "this recognizer is constrained already: give lexicon, pattern and type together"
            )
        if type is not None or "(?P<value>" in (pattern or ""):
            typed = Type.of(type, pattern)
            return replace(self._narrowed(lexicon, typed.pattern), type=typed)
        return self._narrowed(lexicon, pattern)

    def _narrowed(self, lexicon: Lexicon | None, pattern: str | None) -> Self:
        if lexicon is None and pattern is None:
            return self
        letters = self.alphabet.letters
        if self.framer.cuts_letters and " " not in letters:
            letters += " "
        return replace(self, constraint=Constraint.of(lexicon, pattern, Alphabet(letters)))

    def read(
        self,
        inputs: Input | Iterable[Input],
        *,
        top: int = 1,
        lexicon: Lexicon | None = None,
        pattern: str | None = None,
        type: str | None = None,
        min_confidence: float = MIN_CONFIDENCE,
        cells: int | None = None,
        letters: bool = True,
    ) -> list[Reading]:
        """A reading for each string in paths, Pillow images, arrays or samples.

        An input that cannot be read gives a reading with the status `error`. Without `letters`,
        the probability and place of each letter are left out, which is faster.
        """
        options = Options(top, min_confidence, cells, letters)
        return list(self.constrain(lexicon, pattern, type).stream(inputs, options))

    def stream(self, inputs: Input | Iterable[Input], options: Options) -> Iterator[Reading]:
        """Like `read`, but lazily, so that memory stays flat."""
        return itertools.chain.from_iterable(self.batches(inputs, options))

    def batches(self, inputs: Input | Iterable[Input], options: Options) -> Iterator[list[Reading]]:
        """The readings in order, in the groups in which they become ready."""
        return self.read_framed(framed(inputs, self.framer.with_cells(options.cells)), options)

    def read_framed(self, items: Iterable[Framed], options: Options) -> Iterator[list[Reading]]:
        search = replace(options, candidates=CANDIDATES) if self.type else options
        for upright in self._read_upright(items, search):
            readings = [wary(x, options.min_confidence) for x in self._with_turns(upright, search)]
            yield [self.type.checked(x, options) for x in readings] if self.type else readings

    def _read_upright(self, items: Iterable[Framed], options: Options) -> Iterator[list[Reading]]:
        sized = ((x, len(x[1].pixels), x[0].writing.size if x[0].writing else 0) for x in items)
        per_frame = self.scorer.values_a_frame + _VALUES_A_RIVAL * options.rivals
        waiting = None
        for batch in batched(sized, per_frame, self.scorer.batch_values):
            ahead, behind = itertools.tee(batch)
            scored = self.scorer.start(frames.pixels for _, frames in ahead if len(frames.pixels))
            started = list(behind), scored
            if waiting:  # is searched while the next is scored
                yield self._readings(*waiting, options)
            waiting = started
        if waiting:
            yield self._readings(*waiting, options)

    def _with_turns(self, readings: list[Reading], options: Options) -> list[Reading]:
        if UNREADABLE not in self.alphabet.letters:
            return readings
        unsure = list(filter(turning.may_be_turned, readings))
        turns = (turn for reading in unsure for turn in turning.turned(reading.sample))
        tries = itertools.chain(*self._read_upright(framed(turns, self.framer), options))
        better = {id(x): turning.reconsidered(x, list(itertools.islice(tries, 3))) for x in unsure}
        return [better.get(id(reading), reading) for reading in readings]

    def _readings(
        self, batch: list[Framed], scored: Callable[[], Scores[Weights]], options: Options
    ) -> list[Reading]:
        written = [frames for _, frames in batch if len(frames.pixels)]
        answers, greedies = self._decode(written, scored(), options) if written else ([], [])
        each = zip(answers, greedies, strict=False)
        results = (next(each) if len(frames.pixels) else (_BLANK, "") for _, frames in batch)
        framer = self.framer
        return [
            _reading(sample, frames, decoded, greedy, framer, options)
            for (sample, frames), (decoded, greedy) in zip(batch, results, strict=True)
        ]

    def _decode(
        self, strings: list[Frames], raw: Scores[Weights], options: Options
    ) -> tuple[list[Decoded], Iterable[str]]:
        """Also gives the greedy strings, if they are wanted."""
        checkpoint, topology = self.checkpoint, self.framer.topology
        lengths = np.array([len(frames.pixels) for frames in strings])
        scores = raw.weighted(checkpoint.calibration.letters, checkpoint.calibration.transitions)
        if options.isolated and self.constraint:
            scores = lookalikes.merged(scores, self.alphabet, self.constraint.automaton)
        context = checkpoint.weighted_context()
        decoder = Decoder(self.alphabet, topology, context, self._letter_constraint, options)
        plain = topology.aligned and not context and not self.constraint and not options.rivals
        if plain and self.scorer.uses_torch:
            from crfocr.reading.viterbi import decode_exactly

            decoded = decode_exactly(decoder, scores, lengths)
        else:
            decoded = decoder.decode(scores, lengths)
        for index, better in self._over_gaps(strings, decoded, decoder, scores, lengths):
            decoded[index] = better
        if UNREADABLE in self.alphabet.letters and raw.independent:
            said = raw if checkpoint.architecture.frozen else scores  # a guard needs no calibration
            legible = legibility(said.emissions, lengths, self.alphabet.letters.index(UNREADABLE))
            decoded = list(map(bounded, decoded, legible, strict=True))
        if options.greedy:
            return decoded, decoder.spelt(raw.emissions.argmax(1), lengths)
        return decoded, itertools.repeat("")

    def _over_gaps(
        self,
        strings: list[Frames],
        decoded: Sequence[Decoded],
        decoder: Decoder,
        scores: Scores[Weights],
        lengths: Indices,
    ) -> Iterator[tuple[int, Decoded]]:
        """Empty cells are spaces. A constraint may have them or not, whichever fits better."""
        gapped = {index: frames.spaces for index, frames in enumerate(strings) if frames.spaces}
        if self.constraint is None:
            yield from ((i, gaps.with_spaces(decoded[i], own)) for i, own in gapped.items())
        elif gapped and self.constraint is not self._letter_constraint:
            spaced = gaps.decode_with_gaps(decoder, self.constraint, scores, lengths, gapped)
            for index, other in zip(gapped, spaced, strict=True):
                if other.text and other.confidence >= decoded[index].confidence:
                    yield index, other

    @cached_property
    def _letter_constraint(self) -> Constraint | None:
        if self.constraint and self.constraint.automaton.labels > len(self.alphabet):
            return gaps.without_space(self.constraint)
        return self.constraint


def framed(inputs: Input | Iterable[Input], framer: Framer) -> Iterator[Framed]:
    """What cannot be framed becomes a sample with an error."""
    read, frame = partial(read_samples, letter_folders=framer.cuts_letters), framer.frames
    for item in [inputs] if isinstance(inputs, SINGLE_INPUTS) else inputs:
        for sample in (item,) if isinstance(item, Sample) else read(item):
            try:
                frames = frame(sample.writing) if sample.writing else _NO_FRAMES
            except CrfocrError as error:
                sample, frames = sample._replace(error=f"{sample.source}: {error}"), _NO_FRAMES
            yield sample, frames


def _reading(
    sample: Sample, frames: Frames, decoded: Decoded, greedy: str, framer: Framer, options: Options
) -> Reading:
    text, confidence, rivals, free, letters, positions, legible = decoded
    if sample.error:
        return Reading(sample, "error", error=sample.error)
    if free and UNREADABLE in free.text:
        free = Guess("", 0.0)
    if frames.spaces:
        greedy = gaps.spaced(greedy, frames.spaces)
    if text is None or UNREADABLE in text:
        status: Status = "unreadable" if text else "no_match"
        return Reading(sample, status, free=free, greedy=greedy, legibility=legible)
    if letters and frames.boxes:
        boxes = iter(framer.letter_boxes(frames, positions))
        cells = bool(frames.spaces)  # a space there is an empty cell, which has no frame
        letters = [x if cells and x.text == " " else x._replace(box=next(boxes)) for x in letters]
    doubtful = frames.doubtful or (text in _LIKE_A_DASH and framer.may_be_dash(frames))
    if doubtful:
        confidence = 0.0
    status = "ok" if text else "blank"
    if confidence < options.min_confidence or doubtful:
        status = "review"
    return Reading(
        sample, status, text, confidence, letters, rivals, free, greedy, legibility=legible
    )
