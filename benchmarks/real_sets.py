"""Accuracy on real pictures: `real_sets.py DATA free|tuned|spoiled [CHECKPOINT]`.

DATA is the folder of sets that docs/results.md lists.
"""

import itertools
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import header, row
from PIL import Image, ImageDraw

import crfocr

SETS = ["receipts", "signs", "washington", "places", "cheques"]
TUNED = [("cheques", 100), ("washington", 100), ("cheques", 900)]


def loosely(text):
    return "".join(filter(str.isalnum, text)).lower()


def pattern_for(name):
    return r"\d+" if name == "cheques" else None


def figures(readings, compared=str):
    """The share that is right, the share that is accepted, and the wrong ones among those."""
    right = np.array([compared(x.text) == compared(x.sample.text) for x in readings])
    accepted = np.array([x.status in ("ok", "blank") for x in readings])
    wrong = f"{np.sum(accepted & ~right)} of {accepted.sum()}"
    return f"{right.mean():.1%}", f"{accepted.mean():.1%}", wrong


def free(data, checkpoint):
    header("set", "right", "`ok`", "wrong among `ok`")
    recognizer = crfocr.Recognizer.load(checkpoint)
    for name in SETS:
        readings = recognizer.read(data / name / "test.tsv", pattern=pattern_for(name))
        row(name, *figures(readings, str if name == "cheques" else loosely))


def tuned(data, checkpoint):
    header("set", "labels", "seconds", "exactly right", "`ok`", "wrong among `ok`", "spoiled, `ok`")
    for name, count in TUNED:
        with tempfile.TemporaryDirectory() as folder:
            samples = itertools.islice(crfocr.read_samples(data / name / "train.tsv"), count)
            for number, sample in enumerate(samples):
                Path(folder, f"{number}.jpg").write_bytes(Path(sample.source).read_bytes())
                Path(folder, f"{number}.gt.txt").write_text(sample.text, encoding="utf-8")
            began = time.perf_counter()
            result = crfocr.train({"data": {"train": folder}, "init": checkpoint}, f"{folder}/run")
            seconds = f"{time.perf_counter() - began:.0f}"
        readings = result.recognizer.read(data / name / "test.tsv")
        shares = spoiled_shares(data, result.recognizer) if name == "cheques" else []
        row(name, count, seconds, *figures(readings), ", ".join(shares))


def spoiled_shares(data, recognizer):
    """Of the test cheques turned or struck through, those that are `ok` and should not be."""
    samples = list(crfocr.read_samples(data / "cheques" / "test.tsv"))
    pictures = [Image.fromarray(sample.writing.greys) for sample in samples]
    shares = []
    for angle in (90, 180, 270):
        readings = recognizer.read([x.rotate(angle, expand=True) for x in pictures], pattern=r"\d+")
        pairs = zip(readings, samples, strict=True)
        shares.append(np.mean([x.status == "ok" and x.text != truth.text for x, truth in pairs]))
    for picture in pictures:
        (width, height), ink = picture.size, int(np.percentile(picture, 1))
        line = 0.03 * width, 0.55 * height, 0.97 * width, 0.45 * height
        ImageDraw.Draw(picture).line(line, ink, 2)
    shares.append(np.mean([x.status == "ok" for x in recognizer.read(pictures, pattern=r"\d+")]))
    return [f"{share:.1%}" for share in shares]


def spoiled(data, checkpoint):
    header("by a quarter", "by a half", "by three quarters", "struck through")
    row(*spoiled_shares(data, crfocr.Recognizer.load(checkpoint)))


if __name__ == "__main__":
    folder, part, *model = sys.argv[1:]
    {"free": free, "tuned": tuned, "spoiled": spoiled}[part](Path(folder), *model or ["base"])
