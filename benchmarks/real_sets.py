"""Accuracy on real pictures, beside Tesseract and PaddleOCR: `real_sets.py DATA [PART...]`.

DATA is the folder of sets that docs/results.md lists. PART is `peers`, `tuned`, `spoiled` or
`disputed`; by default all. Tuned models stay in runs/real-sets: delete that to train them anew.
"""

import itertools
import json
import os
import subprocess
import sys
import time
from functools import cache, partial
from pathlib import Path

import numpy as np
from common import SETS, header, loosely, pattern_for, row
from PIL import Image, ImageDraw
from rapid import MODEL, read_with_rapid

import crfocr

RUNS = Path("runs", "real-sets")
STARTS = {"base": "base", "paddle": str(MODEL)}
FEW = 100
TUNED = [("cheques", FEW), ("washington", FEW), ("cheques", 900)]


@cache
def samples(name):
    return list(crfocr.read_samples(DATA / name / "test.tsv"))


def tuned_run(start, name, count):
    """On the first pictures of the training list."""
    folder = RUNS / f"{start}-{name}-{count}"
    if not (folder / "seconds.json").exists():
        folder.mkdir(parents=True)
        some = itertools.islice(crfocr.read_samples(DATA / name / "train.tsv"), count)
        lines = (json.dumps({"image": x.source, "text": x.text}) + "\n" for x in some)
        (folder / "labels.jsonl").write_text("".join(lines))
        began = time.perf_counter()
        config = {"data": {"train": folder / "labels.jsonl"}, "init": STARTS[start]}
        crfocr.train(config, folder / "run")
        (folder / "seconds.json").write_text(f"{time.perf_counter() - began:.0f}")
    return folder


def recognizer(start, name, count):
    return crfocr.Recognizer.load(tuned_run(start, name, count) / "run" if count else STARTS[start])


@cache
def readings(start, name, count):
    """A tuned model must do without the pattern."""
    pattern = None if count else pattern_for(name)
    return recognizer(start, name, count).read(samples(name), pattern=pattern, letters=False)


def read_with_tesseract(files):
    command = ["tesseract", "stdin", "stdout", "--psm", "7", "-c", "page_separator=\f"]
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}
    done = subprocess.run(
        command, input="\n".join(files), capture_output=True, text=True, env=environment, check=True
    )
    return done.stdout.split("\f")[: len(files)]


def right(texts, name, compared):
    pairs = zip(texts, samples(name), strict=True)
    return np.array([compared(text) == compared(sample.text) for text, sample in pairs])


def trust(found, is_right):
    accepted = np.array([x.status in ("ok", "blank") for x in found])
    return f"{accepted.mean():.0%}", f"{np.sum(accepted & ~is_right)} of {accepted.sum()}"


def peers():
    header("reader", "labels", *SETS)
    for peer, read in (("Tesseract", read_with_tesseract), ("PaddleOCR", read_with_rapid)):
        texts = {name: read([x.source for x in samples(name)]) for name in SETS}
        row(peer, 0, *(f"{right(texts[x], x, partial(loosely, name=x)).mean():.1%}" for x in SETS))
    trusts = []
    for count, start in itertools.product((0, FEW), STARTS):
        shares, cells = dict.fromkeys(SETS, ""), dict.fromkeys(SETS, "")
        for name in (x for x in SETS if not count or (DATA / x / "train.tsv").exists()):
            found = readings(start, name, count)
            is_right = right([x.text for x in found], name, partial(loosely, name=name))
            shares[name], cells[name] = f"{is_right.mean():.1%}", "; ".join(trust(found, is_right))
        row(f"`{start}`", count, *shares.values())
        trusts.append([f"`{start}`", count, *cells.values()])
    header("`ok`; wrong among them", "labels", *SETS)
    for cells in trusts:
        row(*cells)


def tuned():
    header("start", "set", "labels", "seconds", "exactly right", "`ok`", "wrong among `ok`")
    for start, (name, count) in itertools.product(STARTS, TUNED):
        found = readings(start, name, count)
        is_right = right([x.text for x in found], name, str)
        seconds = (tuned_run(start, name, count) / "seconds.json").read_text()
        row(f"`{start}`", name, count, seconds, f"{is_right.mean():.1%}", *trust(found, is_right))


def struck(greys):
    picture, (height, width) = Image.fromarray(greys), greys.shape
    line = 0.03 * width, 0.55 * height, 0.97 * width, 0.45 * height
    ImageDraw.Draw(picture).line(line, int(np.percentile(greys, 1)), 2)
    return picture


def spoiled():
    """Of the test cheques turned or struck through, those that are `ok` and should not be."""
    header("start", "labels", "by a quarter", "by a half", "by three quarters", "struck through")
    pictures = [sample.writing.greys for sample in samples("cheques")]
    for start, count in itertools.product(STARTS, (0, FEW, 900)):
        read, shares = partial(recognizer(start, "cheques", count).read, pattern=r"\d+"), []
        for quarters in (1, 2, 3):
            found = read([np.rot90(greys, quarters) for greys in pictures])
            wrong = ~right([x.text for x in found], "cheques", str)
            shares.append(np.mean(wrong & [x.status == "ok" for x in found]))
        shares.append(np.mean([x.status == "ok" for x in read(map(struck, pictures))]))
        row(f"`{start}`", count, *(f"{share:.1%}" for share in shares))


def disputed():
    """Labels to look at: both untuned models read the same other text, and one is sure of it."""
    header("picture", "label", "reading")
    for name in SETS:
        for ours, other in zip(*(readings(start, name, 0) for start in STARTS), strict=True):
            alike = loosely(ours.text) == loosely(other.text) != loosely(ours.sample.text)
            if alike and "ok" in (ours.status, other.status):
                row(Path(ours.source).relative_to(DATA), ours.sample.text, ours.text)


if __name__ == "__main__":
    DATA, parts = Path(sys.argv[1]).absolute(), [peers, tuned, spoiled, disputed]
    for part in parts:
        if part.__name__ in (sys.argv[2:] or [part.__name__]):
            part()
