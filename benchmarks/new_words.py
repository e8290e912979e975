"""Accuracy on words that training never saw: `new_words.py english|defaults [FOLDER]`.

Split k of five tests on the words whose place among the sorted 55 is k modulo 5. The 55 are taken
out of the word list. Runs stay in FOLDER, where `language.py` finds them.
"""

import gzip
import statistics
import sys
from pathlib import Path

from common import LETTERS, WORD_LIST, header, row

import crfocr
from crfocr.config import load_config

FOLDER = Path("runs/new-words")


def write_splits(folder):
    samples = list(crfocr.read_samples(LETTERS))
    words = sorted({sample.text for sample in samples})
    owners = [words.index(sample.text) % 5 for sample in samples for _ in sample.text]
    lines = gzip.decompress(LETTERS.read_bytes()).splitlines(keepends=True)
    folder.mkdir(parents=True, exist_ok=True)
    for split in range(5):
        for part, wanted in (("train", False), ("test", True)):
            rows = (x for x, owner in zip(lines, owners, strict=True) if (owner == split) == wanted)
            (folder / f"{part}{split}.data").write_bytes(b"".join(rows))
    # The n-gram reads the list in lower case, with and without each word's first letter.
    entries = WORD_LIST.read_text(encoding="utf-8").lower().split()
    others = [entry for entry in entries if entry not in words and entry[1:] not in words]
    (folder / "others.txt").write_text("\n".join(others), encoding="utf-8")


def main(kind, folder=FOLDER):
    folder = Path(folder)
    write_splits(folder)
    header("split", "letter error", "word error", "letters alone", "calibration error", "seconds")
    figures = []
    for split in range(5):
        settings = [f"data.{part}={folder / part}{split}.data" for part in ("train", "test")]
        if kind == "english":
            config = load_config("english", [*settings, f"context.source={folder / 'others.txt'}"])
        else:
            config = load_config({}, settings)
        metrics = crfocr.train(config, folder / f"{kind}{split}", resume=True).metrics
        test = metrics["test"]
        rights = (
            test["letter_accuracy"],
            test["word_accuracy"],
            test["letters_alone"]["letter_accuracy"],
        )
        figures.append(
            [*(1 - x for x in rights), test["calibration_error"], metrics["fit_seconds"]]
        )
        show(split, figures[-1])
    show("mean", list(map(statistics.mean, zip(*figures, strict=True))))


def show(name, figures):
    row(name, *(f"{x:.2%}" for x in figures[:3]), f"{figures[3]:.3f}", f"{figures[4]:.0f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
