"""Tuning on PaddleOCR's frozen network, from the copy inside the rapidocr package."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from support import chinese, printed, random_texts

import crfocr
from crfocr.errors import UsageError
from crfocr.model.checkpoint import Checkpoint
from crfocr.model.scorer import scorer_for
from crfocr.model.torch_scorer import TorchScorer
from crfocr.training import frozen

HOUSE_STYLE = str.maketrans({"4": "Ж", "-": None})
"""The labels have a letter that the network lacks, and leave out one that it reads."""


def write_labels(folder, texts):
    for number, text in enumerate(texts):
        printed(text).save(folder / f"{number}.png")
    rows = (f"{n}.png\t{text.translate(HOUSE_STYLE)}\n" for n, text in enumerate(texts))
    (folder / "labels.tsv").write_text("".join(rows), "utf-8")
    return folder / "labels.tsv"


def codes(count, seed):
    return [f"{text[:2]}-{text[2:4]}" for text in random_texts("2457", count, seed)]


@pytest.fixture(scope="module", autouse=True)
def few_copies():
    with pytest.MonkeyPatch.context() as patch:
        fewer = {"_COPIES": 2, "_REHEARSED": 20, "_SPOILED": 16, "_BLANK": 4, "_GUARD_STEPS": 5}
        for name, count in fewer.items():
            patch.setattr(frozen, name, count)
        yield


@pytest.fixture(scope="module")
def tuned(tmp_path_factory, paddle_file):
    folder = tmp_path_factory.mktemp("paddle")
    shutil.copy(paddle_file, folder / "frozen.onnx")
    data = {"train": write_labels(folder, codes(40, 0))}
    config = {"data": data, "init": folder / "frozen.onnx", "training": {"epochs": 15}}
    return crfocr.train(config, folder / "run")


def test_it_learns_new_letters_and_keeps_those_that_its_labels_lack(tuned):
    texts = codes(10, 1)
    readings = tuned.recognizer.read([*map(printed, texts), printed("Quay"), chinese()])
    expected = [text.translate(HOUSE_STYLE) for text in texts]
    assert [reading.text for reading in readings] == [*expected, "Quay", "中日工"]
    assert tuned.recognizer.read(printed(" "))[0].status == "blank"


def test_numpy_reads_with_what_torch_trained(tuned):
    checkpoint = Checkpoint.load(tuned.folder)
    weights = {name: x * ("guard" not in name) for name, x in checkpoint.weights.items()}
    checkpoint = replace(checkpoint, weights=weights)
    samples = crfocr.read_samples(tuned.folder.parent / "labels.tsv")
    strings = [tuned.recognizer.framer.frames(next(samples).writing).pixels for _ in range(3)]
    together = scorer_for(checkpoint, "cpu", 1).start(strings)().emissions
    trained = TorchScorer.of(checkpoint, "cpu")
    alone = np.concatenate([trained.start([frames])().emissions for frames in strings])
    assert together - together[:, -1:] == pytest.approx(alone - alone[:, -1:], abs=0.05)


def test_the_checkpoint_is_small_and_reads_without_torch(tuned):
    assert (tuned.folder / "model.safetensors").stat().st_size < 2_000_000
    printed("24-57").save("a.png")
    command = [sys.executable, "-X", "importtime", "-m", "crfocr", "predict", "a.png"]
    done = subprocess.run([*command, "--checkpoint", tuned.folder], capture_output=True)
    imported = {line.rpartition(b"|")[2].strip() for line in done.stderr.splitlines()}
    assert "\t2Ж57\t" in done.stdout.decode()
    assert b"onnxruntime" in imported and b"torch" not in imported


def test_it_can_be_tuned_again_to_fewer_letters(tuned, run):
    settings = {"train": str(tuned.folder.parent / "labels.tsv"), "alphabet": "2Ж57"}
    Path("c.yaml").write_text(json.dumps({"data": settings, "training": {"epochs": 1}}))
    assert run("train", "--config", "c.yaml", "--init", tuned.folder, "--out", "again").code == 0
    code, other = crfocr.Recognizer.load("again").read([printed("47-25"), chinese()])
    assert code.text == "Ж725" and set(other.text) <= set("2Ж57")


def test_a_run_that_goes_wrong_keeps_the_starting_model(paddle, paddle_file, tmp_path):
    table = write_labels(tmp_path, random_texts("257", 20))
    data = {"train": table, "validation": 0.3}
    result = crfocr.train({"data": data, "init": paddle_file, "training": {"epochs": 2, "lr": 1}})
    assert result.metrics["kept_epoch"] == 0
    (kept,), (first,) = (x.read(printed("Rate 47352")) for x in (result.recognizer, paddle))
    assert (kept.text, kept.confidence) == (first.text, pytest.approx(first.confidence))


def test_a_run_is_not_resumed_on_another_frozen_model(paddle_file, tmp_path, monkeypatch):
    data = {"train": write_labels(tmp_path, ["25", "57"]), "validation": 0}
    config = {"data": data, "init": "paddle", "training": {"epochs": 1}}
    monkeypatch.setenv("CRFOCR_PADDLE", str(paddle_file))
    crfocr.train(config, "run")
    other = onnx.load(paddle_file)
    other.doc_string = "another export"
    onnx.save(other, "other.onnx")
    monkeypatch.setenv("CRFOCR_PADDLE", "other.onnx")
    with pytest.raises(UsageError, match="PaddleOCR model has changed"):
        crfocr.train(config, "run", resume=True)


def test_it_says_how_to_get_a_frozen_model_that_is_missing_or_differs(
    tuned, run, paddle_file, monkeypatch
):
    printed("24-57").save("a.png")
    arguments = "predict", "a.png", "--checkpoint", tuned.folder
    path, other = tuned.folder.with_name("frozen.onnx"), onnx.load(paddle_file)
    matrix = max(other.graph.initializer, key=lambda tensor: np.prod(tensor.dims))
    matrix.CopyFrom(onnx.numpy_helper.from_array(-onnx.numpy_helper.to_array(matrix), matrix.name))
    try:
        onnx.save(other, path)
        code, _, err = run(*arguments)
        assert code == 1 and "another model" in err and "CRFOCR_PADDLE" in err
        path.unlink()
        code, _, err = run(*arguments)
        assert code == 1 and str(path) in err and "CRFOCR_PADDLE" in err
        monkeypatch.setenv("CRFOCR_PADDLE", str(paddle_file))
        assert "\t2Ж57\t" in run(*arguments).out
    finally:
        shutil.copy(paddle_file, path)
