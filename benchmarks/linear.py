"""The linear model against python-crfsuite: training, tagging, start-up and scale."""

import gc
import gzip
import json
import sys
import tempfile
from pathlib import Path

import crfsuite_script
import pycrfsuite
from common import CRFOCR, CRFSUITE, LETTERS, command, header, race, row

import crfocr


def compare(work, ours, theirs):
    row(work, f"{ours:.3g} s", f"{theirs:.3g} s", f"{theirs / ours:.2f}x")


def history(run):
    return [json.loads(line) for line in (run / "history.jsonl").read_text().splitlines()]


def main(folder):
    header("work", "crfocr", "peer", "ratio")
    peer_model, run = folder / "model.crfsuite", folder / "run0"
    command(*CRFSUITE, "train", LETTERS, peer_model)
    iterations = json.loads(Path(f"{peer_model}.json").read_text())["iterations"]
    theirs, _ = command(
        *CRFSUITE, "train", LETTERS, peer_model, iterations
    )  # no longer than needed
    train = [*CRFOCR, "train", "--config", "taskar-linear", "--out"]
    ours, memory = command(*train, folder / "run{}", repeat=5)
    samples = list(crfocr.read_samples(LETTERS))
    letters = sum(len(sample.text) for sample in samples if sample.fold)
    near = sorted(
        next(
            x["seconds"]
            for x in history(path)
            if x["loss"] * letters <= crfsuite_script.NEAR_MINIMUM
        )
        for path in folder.glob("run*")
    )[2]
    compare(
        "fit to within 1e-4 of the minimum",
        near,
        json.loads(Path(f"{peer_model}.json").read_text())["seconds"],
    )
    compare(f"`train`, whole command ({memory:.0f} MB)", ours, theirs)

    recognizer, tagger = crfocr.Recognizer.load(run), pycrfsuite.Tagger()
    tagger.open(str(peer_model))
    lists = [items for items, _, _ in crfsuite_script.words(LETTERS)]
    built = [pycrfsuite.ItemSequence(items) for items in lists]
    gc.freeze()  # or whoever allocates would pay for collecting among the peer's inputs
    ours, from_lists, from_built = race(
        lambda: recognizer.read(samples, letters=False),
        lambda: [tagger.tag(items) for items in lists],
        lambda: [tagger.tag(items) for items in built],
        seconds=6,
    )
    compare("tag 6,877 words in memory; the peer from lists", ours, from_lists)
    compare("the same; the peer from ready `ItemSequence`s", ours, from_built)

    text = gzip.decompress(LETTERS.read_bytes())
    word, once, tenfold = folder / "word.data", folder / "once.data", folder / "tenfold.data"
    word.write_bytes(b"".join(text.splitlines(keepends=True)[:9]))
    once.write_bytes(text)
    tenfold.write_bytes(text * 10)
    predict = [*CRFOCR, "predict", "--checkpoint", run]
    ours, large = command(*predict, tenfold, repeat=3)
    compare(
        "`predict`, ten times the letters set",
        ours,
        command(*CRFSUITE, "tag", tenfold, peer_model)[0],
    )
    ours = command(*predict, word, repeat=9)[0]
    compare(
        "`predict`, one word; the peer is `import torch`",
        ours,
        command(sys.executable, "-c", "import torch", repeat=9)[0],
    )
    compare(
        "`predict`, one word; the peer is CRFsuite",
        ours,
        command(*CRFSUITE, "tag", word, peer_model, repeat=3)[0],
    )

    header("scale", "letters set", "ten times that")
    row("`predict`, peak memory", *(f"{x:.0f} MB" for x in (command(*predict, once)[1], large)))
    row(
        "`eval`, peak memory",
        *(f"{command(*CRFOCR, 'eval', run, x)[1]:.0f} MB" for x in (once, tenfold)),
    )
    for config, epochs in (("taskar-linear", 20), ("taskar-cnn", 2)):
        cells = []
        for data in (once, tenfold):
            out, settings = (
                folder / f"{config}-{data.stem}",
                [f"data.train={data}", f"training.epochs={epochs}"],
            )
            _, memory = command(
                *CRFOCR,
                "train",
                "--config",
                config,
                "--out",
                out,
                *(f"--set={x}" for x in settings),
            )
            first, *_, last = history(out)
            seconds = (last["seconds"] - first["seconds"]) / (last["epoch"] - 1)
            cells.append(f"{seconds:.3g} s, {memory:.0f} MB")
        row(f"`{config}`, an epoch", *cells)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
