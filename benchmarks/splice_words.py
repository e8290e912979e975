"""Makes new words of scanned ones: `splice_words.py WORDS.npz OUT.npz`.

A network soon knows a few thousand words by heart. The shipped model finds their letters, and runs
of letters from words of about the same hand are joined. Neighbours in the file must be mostly by
one writer.
"""

import itertools
import sys

import numpy as np
from PIL import Image
from rapidfuzz.distance import Hamming, Levenshtein

from crfocr import Recognizer

SPLICED = 40_000
ORIGINALS = 4  # copies of each word as it was written
MARGIN = 4
WRONG_LABEL = 0.5  # of its letters misread
WELL_READ = 0.15
NEIGHBOURS, ALIKE = 60, 16  # words either way, and how many of them lie at most the same height
RUN, RUNS = (2, 7), (2, 5)  # letters and runs, the upper end left out


def cuts(ink, reading):
    """The column before each letter, moved to the least ink near it; and the end."""
    density = ink.sum(0)
    columns = [0]
    for letter in reading.letters[1:]:
        near = np.clip(letter.box.left - MARGIN + np.array([0, 1, -1, 2, -2]), 0, len(density) - 1)
        columns.append(max(near[density[near].argmin()], columns[-1]))
    return [*columns, len(density)]


def band(ink):
    """The rows between which the middle of the ink lies."""
    total = ink.sum(1).cumsum()
    return np.interp([0.2, 0.8], total / total[-1], np.arange(len(ink)))


def spliced(words, bands, random):
    first = random.integers(len(words))
    near = np.arange(max(first - NEIGHBOURS, 0), min(first + NEIGHBOURS, len(words)))
    alike = near[abs(bands[near] - bands[first]).sum(1).argsort()[:ALIKE]]
    inks, text = [], ""
    for index in random.choice(alike, random.integers(*RUNS)):
        ink, label, columns = words[index]
        start = random.integers(len(label)) if text else 0
        end = min(start + random.integers(*RUN), len(label))
        if (run := label[start:end]) == run.strip():
            inks.append(ink[:, columns[start] : columns[end]])
            text += run
    return (np.hstack(inks), text) if len(text) > 1 else spliced(words, bands, random)


def main(source, out):
    file = np.load(source)
    inks = np.split(file["ink"], file["widths"].cumsum()[:-1], axis=1)
    readings = Recognizer.load().read([Image.fromarray(255 - np.pad(x, MARGIN)) for x in inks])
    whole, cut = [], []
    for ink, label, reading in zip(inks, file["text"].tolist(), readings, strict=True):
        if Levenshtein.normalized_distance(label, reading.text) <= WRONG_LABEL:
            whole.append((ink, label))
        same_length = len(label) == len(reading.letters)
        if same_length and Hamming.normalized_distance(label, reading.text) <= WELL_READ:
            cut.append((ink, label, cuts(ink, reading)))
    bands, random = np.array([band(ink) for ink, *_ in cut]), np.random.default_rng(0)
    made = (spliced(cut, bands, random) for _ in range(SPLICED))
    inks, texts = zip(*itertools.chain(ORIGINALS * whole, made), strict=True)
    np.savez(out, ink=np.hstack(inks), text=texts, widths=[ink.shape[1] for ink in inks])
    print(f"{len(whole):,} words kept, {len(cut):,} cut into letters")


if __name__ == "__main__":
    main(*sys.argv[1:])
