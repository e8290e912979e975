"""Reads, checks and splits the training data, and settles what depends on it."""

import itertools
import logging
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crfocr import limits
from crfocr.alphabet import normalise
from crfocr.config import Config
from crfocr.data import Preprocess, Sample, read_labelled
from crfocr.data.preprocess import typical_fill
from crfocr.data.splits import hold_out, with_folds
from crfocr.errors import CrfocrError
from crfocr.files import read_text
from crfocr.model import Architecture

log = logging.getLogger("crfocr")


@dataclass
class Dataset:
    """Training and validation samples hold frames, and a text that these frames can spell."""

    architecture: Architecture
    train: list[Sample]
    validation: list[Sample]
    test: list[Sample]
    """Only the test folds of the training file; separate test data is streamed."""
    texts: list[str]
    """The labels of `train`, as written."""

    def fingerprint(self, context: Path | str) -> int:
        checksum = zlib.crc32(read_text(context).encode()) if isinstance(context, Path) else 0
        for sample in self.train + self.validation:
            checksum = zlib.crc32(sample.pixels.tobytes() + str(sample.text).encode(), checksum)
        return checksum


def load_dataset(config: Config, base: Architecture | None) -> Dataset:
    """`base` is the model to be tuned, if any."""
    data = config.data
    may_cut = base.preprocess.cut if base else data.cut is not False
    samples, peek = itertools.tee(with_folds(read_labelled(data.train, cut=may_cut)))
    preprocess = base.preprocess if base else _preprocess(config, peek)
    del peek
    preprocess = preprocess.model_copy(update={"cells": data.cells or preprocess.cells})

    kept, texts, test, blanks = [], [], [], 0
    for sample in samples:
        if not data.test and sample.fold in data.test_folds:
            test.append(sample)
        elif len((example := _example(sample, preprocess)).pixels):
            kept.append(example)
            texts.append(sample.text or "")
        else:
            blanks += 1
    if blanks:
        log.info("%d empty fields need no training: they are read as blank.", blanks)
    if data.test:  # a fault in it should show now, not after training
        for sample in read_labelled(data.test, cut=preprocess.cut):
            preprocess(sample)
    elif data.test_folds and not test:
        raise CrfocrError(f"{data.train}: no sample is in data.test_folds {data.test_folds}")
    if len(set(texts)) < 2:
        found = f"every label is {texts[0]!r}" if texts else "there are no samples to train on"
        raise CrfocrError(f"{data.train}: {found}; training needs at least two different strings")

    alphabet = _alphabet(kept, data.alphabet, base.alphabet if base else "")
    if base:
        architecture = base.model_copy(update={"alphabet": alphabet, "preprocess": preprocess})
    else:
        if preprocess.cut:
            some = kept[:: len(kept) // 32 + 1]
            preprocess.fill = typical_fill(np.concatenate([sample.pixels[:8] for sample in some]))
        linked = preprocess.cut and len(alphabet) <= 256  # more pairs than any data could show
        architecture = Architecture(
            alphabet=alphabet,
            preprocess=preprocess,
            features=config.model.features or ["conv", *["pair", "start", "stop"] * linked],
            pool=config.model.pool,
        )
    held = hold_out(texts, data.validation, data.hold_out == "strings", config.training.seed)
    rest = [index for index in range(len(kept)) if index not in held]
    validation = [kept[index] for index in sorted(held)]
    return Dataset(
        architecture, [kept[i] for i in rest], validation, test, [texts[i] for i in rest]
    )


def _preprocess(config: Config, samples: Iterator[Sample]) -> Preprocess:
    first = next(samples, Sample(""))
    glyphs, cut = first.pixels.ndim == 3, config.data.cut
    if cut is None:
        single = (len(sample.text or "") <= 1 for sample in itertools.chain([first], samples))
        cut = bool(glyphs or first.cells or config.data.cells or all(single))
    return Preprocess.suited_to(first, cut, config.model)


def _example(sample: Sample, preprocess: Preprocess) -> Sample:
    text = sample.text or ""
    frames = preprocess(sample, fit=True).frames
    if preprocess.cut and len(text) != len(frames):
        text = text.replace(" ", "")  # an empty cell is not a glyph
    if text and not len(frames):
        raise CrfocrError(f"{sample.source}: the picture is blank, but its label is {text!r}")
    if preprocess.cut and len(text) != len(frames):
        raise CrfocrError(
            f"{sample.source}: {text!r} has {len(text)} letters but {len(frames)} glyphs"
        )
    if not preprocess.cut and len(text) + sum(a == b for a, b in itertools.pairwise(text)) > len(
        frames
    ):
        raise CrfocrError(
            f"{sample.source}: the picture is too narrow for the {len(text)} letters of its label; "
            "if that is right, crop it to one line or raise model.height"
        )
    if frames is sample.pixels and text == sample.text:
        return sample
    return Sample(sample.source, frames, text)


def _alphabet(samples: list[Sample], allowed: str | None, inherited: str) -> str:
    letters = set("".join(sample.text or "" for sample in samples))
    if allowed and (foreign := letters - set(normalise(allowed) + inherited)):
        sample = next(sample for sample in samples if foreign & set(sample.text or ""))
        letter = min(foreign & set(sample.text or ""))
        raise CrfocrError(f"{sample.source}: the label holds {letter!r}, which data.alphabet lacks")
    alphabet = inherited + "".join(
        sorted((letters | set(normalise(allowed or ""))) - set(inherited))
    )
    if len(alphabet) > limits.ALPHABET:
        raise CrfocrError(
            f"the labels hold {len(alphabet):,} letters; the limit is {limits.ALPHABET:,}"
        )
    return alphabet
