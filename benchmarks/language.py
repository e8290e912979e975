"""Search, lexicons, calibration and scans, on the runs that `new_words.py english` leaves."""

import random
import statistics
import sys
import time
from pathlib import Path

import numpy as np
from common import LETTERS, WORD_LIST, header, race, row
from new_words import FOLDER

import crfocr
from crfocr import examples
from crfocr.language.lattice import Beam, Graph
from crfocr.language.search import search
from crfocr.reading.options import Options


def english_lexicon():
    """The lower-case words of the list less their first letter, and the 55 of the letters set."""
    words = WORD_LIST.read_text(encoding="utf-8").split()
    entries = {x[1:] for x in words if x.isascii() and x.isalpha() and x.islower() and len(x) > 1}
    return entries | {sample.text for sample in crfocr.read_samples(LETTERS)}


def lost(recognizer, samples):
    """How many best strings the usual beam loses, beside one of 512."""
    usual, wide = (
        [x.text for x in recognizer.stream(samples, Options(letters=False, beam=beam))]
        for beam in (None, 512)
    )
    return sum(a != b for a, b in zip(usual, wide, strict=True))


def accuracy(folder, lexicon):
    header(
        "split",
        "word error",
        "calibration error",
        "sure, true word removed",
        "lost: n-gram",
        "lexicon",
    )
    figures, count = [], 0
    for split in range(5):
        free = crfocr.Recognizer.load(folder / f"english{split}")
        samples = list(crfocr.read_samples(folder / f"test{split}.data"))
        bound = free.constrain(lexicon)
        result = crfocr.evaluate(bound, samples).to_dict()
        misled = free.read(samples, lexicon=lexicon - {x.text for x in samples}, letters=False)
        sure = statistics.mean(reading.confidence > 0.9 for reading in misled)
        figures.append([1 - result["word_accuracy"], result["calibration_error"], sure])
        row(split, *formatted(figures[-1]), lost(free, samples), lost(bound, samples))
        count += len(samples)
    row(
        "mean",
        *formatted([statistics.mean(x) for x in zip(*figures, strict=True)]),
        f"of {count}",
        "",
    )


def formatted(figures):
    return f"{figures[0]:.2%}", f"{figures[1]:.3f}", f"{figures[2]:.2%}"


def speed(folder, lexicon):
    header("entries", "built in, s", "search, words a second", "whole reading, words a second")
    free = crfocr.Recognizer.load(folder / "english0")
    samples = list(crfocr.read_samples(folder / "test0.data"))
    scores = free.scorer.start([x.writing.ink for x in samples])()
    lengths = np.array([len(x.text) for x in samples])
    chance, short = random.Random(0), sorted(x for x in lexicon if 3 <= len(x) <= 6)
    large = set(lexicon)
    while len(large) < 500_000:
        large.add(chance.choice(short) + chance.choice(short))
    for entries in (lexicon, large):
        began = time.perf_counter()
        bound = free.constrain(entries)
        built = time.perf_counter() - began
        context = free.checkpoint.weighted_context()
        graph = Graph(free.framer.topology, context, bound.constraint.automaton)
        times = race(
            lambda graph=graph: search(scores, lengths, free.alphabet, graph, Beam(64, 14)),
            lambda bound=bound: bound.read(samples, letters=False),
            seconds=4,
        )
        row(f"{len(entries):,}", f"{built:.2f}", *(f"{len(samples) / x:,.0f}" for x in times))


def scans(run):
    header("fold 0 as", "letters right")
    recognizer, generator = crfocr.Recognizer.load(run), np.random.default_rng(0)
    words = [sample for sample in crfocr.read_samples(LETTERS) if sample.fold == 0]
    row("raw glyphs", f"{crfocr.evaluate(recognizer, words).overall.of_letters:.2%}")
    for name, boxes in (("scans with uneven gaps", 0), ("scans of boxed strips", 16)):
        pictures = (examples.scan(word.writing.ink, generator, boxes) for word in words)
        pairs = zip(pictures, words, strict=True)
        samples = [next(crfocr.read_samples(x))._replace(text=word.text) for x, word in pairs]
        row(name, f"{crfocr.evaluate(recognizer, samples).overall.of_letters:.2%}")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["scans", run]:
            scans(run)
        case ["accuracy" | "speed" as part, *folder]:
            measure = accuracy if part == "accuracy" else speed
            measure(Path(*folder or [FOLDER]), english_lexicon())
        case _:
            sys.exit("usage: language.py accuracy|speed [FOLDER], or language.py scans RUN")
