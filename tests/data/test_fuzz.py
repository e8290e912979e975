"""Seeded mutations of each kind of file give a result or a clear error, never anything else."""

import gzip
import io
import math
import random
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from support import FIXTURES, printed, taskar_rows

from crfocr import CrfocrError, Recognizer
from crfocr.config import load_config

SPLINTERS = [
    b"",
    b"\n",
    b"\t",
    b",",
    b'"',
    b"\0",
    b"\xff",
    b"-1",
    b"nan",
    b"9" * 12,
    b" ",
    b"[",
    b"0",
]


def mutants(content, count, reach=None):
    chance = random.Random(0)
    for _ in range(count):
        mutant = bytearray(content)
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(min(len(mutant), reach or len(mutant)) or 1)
            if reach:  # keep the length, or little would get past the outer format
                mutant[at : at + 1] = bytes([chance.choice(b'0123456789-ae"')])
            else:
                mutant[at : at + chance.choice([0, 1, 1, 5, 300])] = chance.choice(SPLINTERS)
        yield bytes(mutant[: chance.randint(0, len(mutant))] if chance.random() < 0.1 else mutant)


def saved(save):
    save(buffer := io.BytesIO())
    return buffer.getvalue()


def workbook(file):
    book = openpyxl.Workbook()
    book.active.append(["a.png", "ab"])
    book.save(file)


TABLES = ["t.data", "t.gz", "u.txt", "t.csv", "t.tsv", "t.json", "t.jsonl", "t.xlsx"]


@pytest.mark.parametrize("name", [*TABLES, "a.npy", "p.png", "p.tif", "p.pdf"])
def test_readers(name, words, linear_run):
    printed("ab").save("a.png")
    table = taskar_rows(words[::4000]).encode()
    content = {
        "t.data": table,
        "t.gz": gzip.compress(table, mtime=0),
        "u.txt": b"ab\n" + (b"1 0 " * 160 + b"1\n") * 2,
        "t.csv": b'image,text\na.png,ab\n"./a.png","a,b"\n',
        "t.tsv": b'a.png\tab\n./a.png\t"ab\n',
        "t.json": b'{"a.png": "ab", "./a.png": "ab"}',
        "t.jsonl": b'{"file_name": "a.png", "text": "ab"}\n' * 2,
        "t.xlsx": saved(workbook),
        "p.pdf": saved(lambda file: printed("ab").save(file, "pdf", resolution=200)),
        "a.npy": saved(lambda file: np.save(file, words[0].writing.ink[:1])),
        "p.png": saved(lambda file: printed("ab").save(file, "png")),
        "p.tif": saved(lambda file: printed("ab", 10).save(file, "tiff")),
    }[name]
    statuses = set()
    for mutant in [content, *mutants(content, 150)]:
        Path(name).write_bytes(mutant)
        readings = linear_run.recognizer.read(name)
        assert readings
        for reading in readings:
            statuses.add(reading.status)
            assert name in reading.error if reading.error else 0 <= reading.confidence <= 1
            if name == "t.data" and reading.sample.text:
                assert len(reading.sample.text) == len(reading.sample.writing.ink)
    assert {"error"} < statuses


@pytest.mark.parametrize("region", ["header", "everything"])
def test_checkpoints(region, words):
    content = (FIXTURES / "linear.safetensors").read_bytes()
    reach = 8 + int.from_bytes(content[:8], "little") if region == "header" else len(content)
    outcomes = set()
    for mutant in mutants(content, 200, reach):
        Path("m.safetensors").write_bytes(mutant)
        try:
            (reading,) = Recognizer.load("m.safetensors").read(words[0])
            outcomes.add("read")
            assert not math.isnan(reading.confidence)
        except CrfocrError as error:
            outcomes.add("refused")
            assert "m.safetensors" in str(error) and "\n" not in str(error)
    assert outcomes == {"read", "refused"}


def test_configs():
    content = (
        b"data:\n  train: a\n  test_folds: [0]\nmodel: {glyph: [8, 8]}\ntraining:\n  lr: 1e-3\n"
    )
    outcomes = set()
    for mutant in mutants(content, 300):
        Path("c.yaml").write_bytes(mutant)
        try:
            outcomes.add(load_config("c.yaml").training.lr != 0)
        except CrfocrError as error:
            outcomes.add(error.exit_code)
    assert outcomes == {True, 2}
