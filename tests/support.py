"""Makes the files that tests read."""

import itertools
import json
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from crfocr import Sample, evaluate
from crfocr.image.picture import Glyphs

ROOT = Path(__file__).parent.parent
LETTERS = ROOT / "data" / "letter.data.gz"
FIXTURES = ROOT / "tests" / "fixtures"


def taskar_rows(samples, separator="\t", fold=True):
    lines = []
    for number, sample in enumerate(samples, 1):
        for place, (letter, glyph) in enumerate(
            zip(sample.text, sample.writing.ink, strict=True), 1
        ):
            following = -1 if place == len(sample.text) else len(lines) + 2
            fields = [len(lines) + 1, letter, following, number, place, *[sample.fold or 0] * fold]
            lines.append(separator.join(map(str, fields + (glyph.ravel() // 255).tolist())))
    return "\n".join(lines) + "\n"


def glyph_sample(ink, text=None):
    return Sample(text or "", Glyphs(ink), text)


def spell(words, texts, seed=0, folds=range(1, 10)):
    """Samples of any text, from real glyphs."""
    random, glyphs = np.random.default_rng(seed), {}
    for word in words:
        if word.fold in folds:
            for letter, glyph in zip(word.text, word.writing.ink, strict=True):
                glyphs.setdefault(letter, []).append(glyph)
    picks = ([glyphs[x][random.integers(len(glyphs[x]))] for x in text] for text in texts)
    return [glyph_sample(np.stack(pick), text) for text, pick in zip(texts, picks, strict=True)]


def random_texts(letters, count, seed=0):
    return ["".join(row) for row in np.random.default_rng(seed).choice(list(letters), (count, 5))]


def letters_right(recognizer, samples):
    return evaluate(recognizer, samples).overall.of_letters


def printed(text, size=28):
    """Black on white."""
    font = ImageFont.load_default(size)
    page = Image.new("L", (round(font.getlength(text)) + 16, size + 16), 255)
    ImageDraw.Draw(page).text((8, 4), text, 0, font)
    return page


def chinese():
    """中日工 in straight strokes, since no font at hand has them."""
    page = Image.new("L", (150, 56), 255)
    boxes = [(12, 18, 46, 36), (28, 8, 30, 48), (63, 9, 89, 47), (63, 27, 89, 29)]
    boxes += [(108, 12, 138, 14), (122, 12, 124, 44), (104, 42, 142, 44)]
    for box in boxes:
        ImageDraw.Draw(page).rectangle(box, outline=0, width=3)
    return page


def on_paper(glyphs, scale=1):
    """Glyphs side by side with nothing between them, black on white."""
    return Image.fromarray(~np.hstack(list(glyphs)).repeat(scale, 0).repeat(scale, 1))


def records(output):
    return [json.loads(line) for line in output.splitlines()]


def enumerate_strings(scores, begin, length, letters):
    """The log of the summed exp(score) of the labellings that spell each string."""
    totals, count = defaultdict(lambda: -np.inf), scores.emissions.shape[1]
    for path in itertools.product(range(count), repeat=length):
        score = sum(scores.emissions[begin + i, label] for i, label in enumerate(path))
        if scores.transitions is not None:
            links = np.broadcast_to(scores.transitions, (len(scores.emissions), count, count))
            score += scores.start[path[0]] + scores.stop[path[-1]]
            score += sum(links[begin + i, path[i - 1], path[i]] for i in range(1, length))
        if count > len(letters):  # the last label is the blank
            path = [label for label, _ in itertools.groupby(path) if label < len(letters)]
        text = "".join(letters[label] for label in path)
        totals[text] = np.logaddexp(totals[text], score)
    return totals
