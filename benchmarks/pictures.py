"""Whole commands on 1,600 real pictures, beside Tesseract and RapidOCR: `pictures.py DATA`.

Each peer runs as one process a core, with one thread each: its fastest way to use them all.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from common import CRFOCR, WORD_LIST, header, race, row
from rapid import MODEL

import crfocr

SETS = ["receipts", "signs", "washington", "places"]
TESSERACT = ["tesseract", "{}", "stdout", "--psm", "7"]
RAPID = [
    sys.executable,
    "-c",
    "import rapid; rapid.read_with_rapid(open('{}').read().splitlines())",
]
LEXICON = 50_000


def together(*commands, **environment):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    environment = {
        k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"
    } | environment
    running = [
        subprocess.Popen(x, cwd=Path(__file__).parent, env=environment, **quiet) for x in commands
    ]
    assert not any(process.wait() for process in running)


def main(data, folder):
    samples = [x for name in SETS for x in crfocr.read_samples(data / name / "test.tsv")]
    paths, cores = [sample.source for sample in samples], os.cpu_count()
    shares = [folder / f"{core}.txt" for core in range(cores)]
    for core, share in enumerate(shares):
        share.write_text("\n".join(paths[core::cores]))
    entries = dict.fromkeys([x.text for x in samples] + WORD_LIST.read_text("utf-8").split())
    (folder / "lexicon.txt").write_text("\n".join(list(entries)[:LEXICON]), "utf-8")

    def peer(command):
        commands = [[word.format(share) for word in command] for share in shares]
        return partial(together, *commands, OMP_THREAD_LIMIT="1", OMP_NUM_THREADS="1")

    def predict(*options):
        return partial(together, [*CRFOCR, "predict", "--checkpoint", "base", *options, *paths])

    commands = {
        "`predict`": predict(),
        "`predict --format jsonl`, with each letter's place": predict("--format", "jsonl"),
        "`--pattern '[\\w .,:-]+'`, which most pictures match": predict("--pattern", r"[\w .,:-]+"),
        "`--lexicon` of 50,000": predict("--lexicon", folder / "lexicon.txt"),
        "`--pattern '\\d+'`, which few match": predict("--pattern", r"\d+"),
        "`--type amount`, which few match": predict("--type", "amount"),
        "`--type iban`, which none matches": predict("--type", "iban"),
        "`Recognizer.read`, after loading": partial(crfocr.Recognizer.load().read, paths),
        "`predict --checkpoint paddle`": predict("--checkpoint", MODEL),
        "Tesseract": peer(TESSERACT),
        "RapidOCR": peer(RAPID),
    }
    times = race(*commands.values(), seconds=0)
    header("command", "seconds", "pictures a second", "times as long")
    for name, seconds in zip(commands, times, strict=True):
        row(name, f"{seconds:.2f}", f"{len(paths) / seconds:.0f}", f"{seconds / times[0]:.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).absolute(), Path(scratch))
