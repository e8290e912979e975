import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from support import (
    ROOT,
    glyph_sample,
    letters_right,
    on_paper,
    printed,
    random_texts,
    spell,
    taskar_rows,
)

import crfocr
from crfocr import examples
from crfocr.config import load_config
from crfocr.model.checkpoint import Calibration


@pytest.mark.parametrize(
    "settings",
    [
        ["model.features=[pixel, label, pair, start, stop, position]"],
        ["model.features=[pixel, pixel-pair]"],
        ["model.pool=true"],
        ["training.optimizer=adam", "training.epochs=25"],
    ],
)
def test_linear_variants_learn(small_table, settings):
    result = crfocr.train(load_config("textbook", [f"data.train={small_table}", *settings]))
    assert result.metrics["validation"]["letter_accuracy"] > 0.65
    loaded = crfocr.evaluate(crfocr.Recognizer.load(result.folder))
    assert loaded.to_dict() == result.metrics["test"]


def test_context_does_not_spoil_new_strings(words):
    """The transitions and n-gram of 55 words would, if they counted in full."""
    Path("data").write_text(taskar_rows([word for word in words if word.fold][::2]))
    settings = {"data": {"train": "data"}, "model": {"features": ["label", "pixel", "pair"]}}
    fitted = crfocr.train({**settings, "context": {"source": "labels"}}).recognizer
    full = Calibration(ngram=1, prior=1)
    trusting = replace(fitted, checkpoint=replace(fitted.checkpoint, calibration=full))
    entries = (ROOT / "data" / "american-english.txt").read_text(encoding="utf-8").split()
    texts = [x for x in entries if x.isascii() and x.isalpha() and x.islower()][::150]
    samples = spell(words, texts, folds=[0])
    figures = crfocr.evaluate(fitted, samples).to_dict()
    assert figures["new"]["words"] == len(texts)
    assert figures["letter_accuracy"] >= figures["letters_alone"]["letter_accuracy"]
    assert figures["letter_accuracy"] > letters_right(trusting, samples) + 0.03


def test_a_trained_model_is_calibrated(small_table, words):
    """With so small a penalty, the model itself is far too sure."""
    settings = [f"data.train={small_table}", "training.l2=0.01", "data.validation=0.3"]
    fitted = crfocr.train(load_config("textbook", settings)).recognizer
    raw = replace(fitted, checkpoint=replace(fitted.checkpoint, calibration=Calibration()))
    errors = [crfocr.evaluate(x, words[1::7]).to_dict()["calibration_error"] for x in (fitted, raw)]
    assert errors[0] < 0.08 and errors[1] > 0.15


def test_a_word_list_helps_on_words_never_seen(english_run, words):
    samples = spell(words, examples.WORDS * 20, folds=[0])
    figures = crfocr.evaluate(english_run.recognizer, samples).to_dict()
    assert (figures["new"]["words"], figures["seen"]["words"]) == (120, 0)
    assert figures["word_accuracy"] > figures["letters_alone"]["word_accuracy"] + 0.1


def test_photographs_in_another_script(uncut_run):
    assert uncut_run.metrics["test"]["word_accuracy"] >= 0.9


def test_uncut_strings_with_transitions_from_nothing():
    texts = {f"{number}.png": text for number, text in enumerate(random_texts("0x7", 120))}
    for name, text in texts.items():
        printed(text[:4]).save(name)
    Path("t.csv").write_text("".join(f"{name},{text[:4]}\n" for name, text in texts.items()))
    model = {"features": ["conv", "pair", "start", "stop"], "height": 16}
    result = crfocr.train({"data": {"train": "t.csv"}, "model": model, "training": {"epochs": 20}})
    assert result.metrics["before"] is None
    assert result.metrics["validation"]["letter_accuracy"] > 0.85
    assert result.recognizer.checkpoint.weights["pair.weight"].any()


def test_a_network_of_ones_own_is_trained_as_one(small_table):
    distorted = []

    @crfocr.register("two-layers")
    class TwoLayers(crfocr.Feature):
        def __init__(self, shape):
            super().__init__(shape)
            self.hidden = torch.nn.Linear(shape.height * shape.width, 64)
            self.out = torch.nn.Linear(64, shape.labels)

        def forward(self, batch):
            distorted.append(self.training and bool(batch.frames.frac().any()))
            return crfocr.Scores(emissions=self.out(self.hidden(batch.frames.flatten(1)).relu()))

    settings = {"model": {"features": ["two-layers"]}, "training": {"epochs": 30}}
    result = crfocr.train({"data": {"train": small_table}, **settings})
    assert load_config(result.folder / "config.yaml").training.optimizer == "adam"
    assert any(distorted) and result.metrics["validation"]["letter_accuracy"] > 0.55


@pytest.mark.parametrize("layout", ["gaps", "boxes", "touching", "classes", "folders"])
def test_glyph_models_train_on_pictures(words, layout):
    random = np.random.default_rng(0)
    samples, test = (
        spell(words, random_texts("aelno", 60)),
        spell(words, random_texts("aelno", 20, 1), 1, [0]),
    )
    for number, sample in enumerate(samples):
        name = Path("set", f"{sample.text}_{number}.png")
        pictures = {name: on_paper(sample.writing.ink, 2)}
        if layout in ("gaps", "boxes"):
            pictures = {name: examples.scan(sample.writing.ink, random, 7 * (layout == "boxes"))}
        elif layout != "touching":
            folders = [
                Path("set", x) if layout == "classes" else name.with_suffix("") for x in sample.text
            ]
            names = [folder / f"{5 * number + i}.png" for i, folder in enumerate(folders)]
            pictures = {
                x: on_paper([glyph], 2) for x, glyph in zip(names, sample.writing.ink, strict=True)
            }
        for path, picture in pictures.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            picture.save(path)
    data = {"train": "set", "cut": None if layout in ("classes", "folders") else True}
    recognizer = crfocr.train({"data": data, "model": {"features": ["label", "pixel"]}}).recognizer
    scans = [
        next(crfocr.read_samples(examples.scan(x.writing.ink, random)))._replace(text=x.text)
        for x in test
    ]
    assert letters_right(recognizer, scans) > 0.75


def test_three_thousand_letters_and_one_long_string():
    random = np.random.default_rng(0)
    glyphs, letters = random.choice(np.uint8([0, 255]), (3000, 16, 8)), np.arange(3000)
    strings = [
        *np.split(letters, 500),
        *np.split(random.permutation(letters), [1500, *range(1506, 3000, 6)]),
    ]
    samples = [glyph_sample(glyphs[x], "".join(chr(0x4E00 + k) for k in x)) for x in strings]
    Path("data").write_text(taskar_rows(samples))
    settings = {"model": {"features": ["pixel"]}, "training": {"epochs": 4}}
    recognizer = crfocr.train(
        {"data": {"train": "data", "validation": 0.02}, **settings}
    ).recognizer
    assert [x.text for x in recognizer.read(samples[498:503], top=2)] == [
        x.text for x in samples[498:503]
    ]


def in_two_processes(*arguments):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launcher += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    return subprocess.run([*launcher, *arguments], capture_output=True, text=True, timeout=120)


LEAVING = """
import weakref, torch
from crfocr.training.processes import joined
with joined(torch.device("cpu")):
    group = weakref.ref(torch.distributed.group.WORLD)
    torch.optim.AdamW([torch.nn.Parameter(torch.ones(1))]).step()
assert group() is None, "its threads run on, and may abort the process as it exits"
"""


def test_the_process_group_ends_with_the_run(tmp_path):
    (tmp_path / "leaving.py").write_text(LEAVING)
    done = in_two_processes(str(tmp_path / "leaving.py"))
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("optimizer", ["lbfgs", "adam"])
def test_two_processes_reach_what_one_does(small_table, optimizer):
    settings = [f"data.train={small_table}", f"training.optimizer={optimizer}"]
    settings += ["data.validation=0"] if optimizer == "lbfgs" else ["training.epochs=10"]
    alone = crfocr.train(load_config("textbook", settings)).metrics
    command = ["-m", "crfocr", "train", "--config=textbook", "--out=two", "--device=cpu"]
    done = in_two_processes(*command, *(f"--set={setting}" for setting in settings))
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Trained on") == 1
    together = json.loads(Path("two/metrics.json").read_text())
    assert together["objective"] == pytest.approx(alone["objective"], rel=2e-4)
    assert together["test"]["letter_accuracy"] == pytest.approx(
        alone["test"]["letter_accuracy"], abs=0.01
    )


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_checkpoint_moves_between_devices(small_table, words):
    folder = crfocr.train(
        {"data": {"train": small_table}, "training": {"epochs": 20}}, device="cuda"
    ).folder
    cpu, gpu = (crfocr.Recognizer.load(folder, x).read(words[:20], top=2) for x in ("cpu", "cuda"))
    assert [x.confidence for x in cpu] == pytest.approx([x.confidence for x in gpu], abs=1e-2)
