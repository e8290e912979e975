"""Makes the shipped model of a run of configs/base.yaml: `ship_base.py RUN DATA`.

It adds the n-gram, calibrates on the training lists of the real sets in DATA, and rounds the
weights to float16 and to int8. No picture of those sets reaches the weights or the n-gram.
"""

import string
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import matplotlib
import numpy as np
from common import header, loosely, pattern_for, row
from int8 import quantised

from crfocr import Recognizer, Sample, read_samples
from crfocr.alphabet import UNREADABLE, Alphabet
from crfocr.config import load_config
from crfocr.data.render.renderer import Renderer
from crfocr.data.render.texts import mixed_texts
from crfocr.image.picture import Picture
from crfocr.language.ngram import ngram_automaton
from crfocr.model.checkpoint import SHIPPED, Calibration, Checkpoint
from crfocr.model.onnx_scorer import INT8_GRAPH
from crfocr.model.scorer import scorer_for
from crfocr.reading.options import Options
from crfocr.reading.recognizer import framed
from crfocr.training.context import with_blank_and_unreadable
from crfocr.training.synthetic import words

SETS = ["cheques", "receipts", "signs", "washington"]
PICTURES = 300  # of each set, so that they count alike
TEXTS, ORDER, LEAST = 300_000, 4, 12  # a megabyte's worth of n-gram, which loads at once
STEPS = [0.2, 0.1, 0.05]
WAYS = np.eye(2)  # letters, n-gram
RIVALS = 12


def with_ngram(checkpoint):
    """Of the texts that the model was trained on, a quarter of which are random codes."""
    letters, random = checkpoint.architecture.alphabet, np.random.default_rng(0)
    draw = mixed_texts(words(load_config("base").data.render.words), letters)
    alphabet = Alphabet(letters)
    texts = with_blank_and_unreadable([draw(random) for _ in range(TEXTS)], alphabet)
    context = {
        "ngram": ngram_automaton(texts, alphabet, ORDER, LEAST),
        "prior": ngram_automaton(texts, alphabet, 1),
    }
    return replace(checkpoint, context=context)


def random_codes():
    """In fonts of matplotlib. With a few blanks, they stand for all that an n-gram could spoil."""
    random, fonts = np.random.default_rng(0), Path(matplotlib.get_data_path(), "fonts", "ttf")
    letters = list(string.ascii_uppercase + 3 * string.digits)
    renderer = Renderer(
        fonts=[fonts / f"{name}.ttf" for name in ("DejaVuSans", "DejaVuSerif", "STIXGeneral")],
        texts=lambda random: "".join(random.choice(letters, random.integers(4, 12))),
    )
    pictures = (renderer(random) for _ in range(PICTURES))
    return [Sample("", Picture(greys), text) for greys, text in pictures if text != UNREADABLE]


class Remembering:
    """A scorer that runs the network only once for each batch."""

    def __init__(self, scorer):
        self.scorer, self.known = scorer, {}

    def __getattr__(self, name):
        return getattr(self.scorer, name)

    def start(self, strings):
        strings = list(strings)
        key = tuple(map(id, strings))
        if key not in self.known:
            self.known[key] = self.scorer.start(strings)()
        return lambda: self.known[key]


def loss(recognizer, sets):
    """The Brier score, with the spellings of a string as one: labels' case and marks are not sure.

    The likelihood would let the strings that the model cannot read at all outvote the others.
    """
    total = 0
    for name, items in sets.items():
        bound = recognizer.constrain(pattern=pattern_for(name))
        for batch in bound.read_framed(items, Options(top=RIVALS, letters=False)):
            for reading in batch:
                errors = Counter({loosely(reading.sample.text): -1})
                for text, p in reading.alternatives:
                    errors[loosely(text)] += p
                total += sum(error**2 for error in errors.values())
    return total / sum(map(len, sets.values()))


def framed_sets(data, framer):
    samples = {name: list(read_samples(data / name / "train.tsv"))[:PICTURES] for name in SETS}
    samples["codes"] = random_codes()
    return {name: list(framed(some, framer)) for name, some in samples.items()}


def calibrated(checkpoint, sets):
    scorer, tried = Remembering(scorer_for(checkpoint, "cpu", None)), {}

    def at(point):
        # A lighter prior would make each letter cost. These sets reward that, as their labels lack
        # marks, but a tuned model then drops digits.
        letters, ngram = point
        return replace(
            checkpoint, calibration=Calibration(letters=letters, ngram=ngram, prior=ngram)
        )

    def cost(point):
        if point not in tried:
            tried[point] = loss(Recognizer(at(point), scorer), sets)
            row(*point, f"{tried[point]:.4f}")
        return tried[point]

    header("letters", "n-gram", "loss")
    point = (1.0, 0.3)
    for step in (sign * size * way for size in STEPS for way in WAYS for sign in (1, -1)):
        while cost(trial := tuple((point + step).clip(0).round(2).tolist())) < cost(point):
            point = trial
    return at(point)


def main(run, data):
    trained = Checkpoint.load(run)
    halved = {k: x.astype(np.float16) if x.ndim > 1 else x for k, x in trained.weights.items()}
    sets = framed_sets(Path(data), trained.architecture.framer)
    shipped = calibrated(with_ngram(replace(trained, weights=halved, history=())), sets)
    strings = [frames.pixels for items in sets.values() for _, frames in items[::5]]
    INT8_GRAPH.write_bytes(quantised(shipped, strings))
    shipped.to_file().save(SHIPPED)
    size = SHIPPED.stat().st_size + INT8_GRAPH.stat().st_size
    print(f"{shipped.calibration}; {size / 1e6:.1f} MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
