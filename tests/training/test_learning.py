import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from support import on_paper, taskar_rows

import crfocr
from crfocr import Sample, examples
from crfocr.config import load_config
from crfocr.metrics import Accuracy


def spell(words, texts, seed=0, folds=range(1, 10)):
    """Samples of any text, from real glyphs."""
    random, glyphs = np.random.default_rng(seed), {}
    for word in words:
        for letter, glyph in zip(word.text, word.pixels, strict=True):
            glyphs.setdefault(letter, []).extend([glyph] * (word.fold in folds))
    picks = ([glyphs[x][random.integers(len(glyphs[x]))] for x in text] for text in texts)
    return [Sample(text, np.stack(pick), text) for text, pick in zip(texts, picks, strict=True)]


def random_texts(letters, count, seed=0):
    return ["".join(row) for row in np.random.default_rng(seed).choice(list(letters), (count, 5))]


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
    """The transitions of 55 words would, if they counted in full."""
    Path("data").write_text(taskar_rows([word for word in words if word.fold][::2]))
    settings = {"data": {"train": "data"}, "model": {"features": ["label", "pixel", "pair"]}}
    recognizer = crfocr.train({**settings, "context": {"source": "labels"}}).recognizer
    assert recognizer.checkpoint.weights.transitions < 0.6
    assert recognizer.checkpoint.weights.ngram < 0.6


def test_a_word_list_helps_on_words_never_seen(english_run, words):
    samples = spell(words, examples.WORDS * 20, folds=[0])
    figures = crfocr.evaluate(english_run.recognizer, samples).to_dict()
    assert (figures["new"]["words"], figures["seen"]["words"]) == (120, 0)
    assert figures["word_accuracy"] > figures["letters_alone"]["word_accuracy"] + 0.1


def test_photographs_in_another_script(uncut_run):
    assert uncut_run.metrics["test"]["word_accuracy"] >= 0.9


def test_uncut_strings_with_transitions(codes):
    settings = {"model": {"features": ["conv", "pair", "start", "stop"], "height": 24}}
    result = crfocr.train(
        {"data": {"train": codes / "train.csv"}, "training": {"epochs": 12}, **settings}
    )
    assert result.metrics["validation"]["letter_accuracy"] > 0.85
    assert result.recognizer.checkpoint.model.pair.weight.any()


@pytest.mark.parametrize("layout", ["gaps", "boxes", "touching", "classes", "folders"])
def test_glyph_models_train_on_pictures(words, layout):
    random = np.random.default_rng(0)
    samples, test = (
        spell(words, random_texts("aelno", 60)),
        spell(words, random_texts("aelno", 20, 1), 1, [0]),
    )
    for number, sample in enumerate(samples):
        name = Path("set", f"{sample.text}_{number}.png")
        pictures = {name: on_paper(sample.pixels, 2)}
        if layout in ("gaps", "boxes"):
            pictures = {name: examples.scan(sample.pixels, random, 7 * (layout == "boxes"))}
        elif layout != "touching":
            folders = [
                Path("set", x) if layout == "classes" else name.with_suffix("") for x in sample.text
            ]
            names = [folder / f"{5 * number + i}.png" for i, folder in enumerate(folders)]
            pictures = {
                x: on_paper([glyph], 2) for x, glyph in zip(names, sample.pixels, strict=True)
            }
        for path, picture in pictures.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            picture.save(path)
    data = {"train": "set", "cut": None if layout in ("classes", "folders") else True}
    recognizer = crfocr.train({"data": data, "model": {"features": ["label", "pixel"]}}).recognizer
    scans = [
        replace(next(crfocr.read_samples(examples.scan(x.pixels, random))), text=x.text)
        for x in test
    ]
    assert Accuracy.of(recognizer.read(scans)).of_letters > 0.75


@pytest.mark.parametrize("features", [["label", "pixel", "pair"], ["conv", "pair"]])
def test_tuning_keeps_old_letters_and_learns_new_ones(words, features):
    for name in ("bo", "mo"):
        Path(name).write_text(taskar_rows(spell(words, random_texts(name, 150))))
    epochs = {"training": {"epochs": 40}}
    old = crfocr.train({"data": {"train": "bo"}, "model": {"features": features}, **epochs})
    new = crfocr.train({"data": {"train": "mo"}, "init": old.folder, **epochs})
    before, after = (run.recognizer.checkpoint.model.pair.weight for run in (old, new))
    assert new.recognizer.checkpoint.model.alphabet.letters == "bom"
    assert torch.equal(after[0, :2], before[0]) and torch.equal(after[:2, 0], before[:, 0])
    test = spell(words, random_texts("bom", 60), folds=[0])
    letters = crfocr.evaluate(new.recognizer, test).to_dict()["per_letter"]
    assert min(figures["accuracy"] for figures in letters.values()) > 0.8


def test_tuning_an_uncut_model_adds_a_letter(uncut_run):
    examples.write_codes(Path("new.csv"), 60, seed=2, letters="БФ")
    result = crfocr.train(
        {"data": {"train": "new.csv"}, "init": uncut_run.folder, "training": {"epochs": 50}}
    )
    random = np.random.default_rng(5)
    texts = ["ФБ 1234", "ЖЯ 5678", "ЛФ 9012"]
    assert [
        x.text for x in result.recognizer.read([examples.photograph(x, random) for x in texts])
    ] == texts


def test_three_thousand_letters_and_one_long_string():
    random = np.random.default_rng(0)
    glyphs, letters = random.choice(np.uint8([0, 255]), (3000, 16, 8)), np.arange(3000)
    strings = [
        *np.split(letters, 500),
        *np.split(random.permutation(letters), [1500, *range(1506, 3000, 6)]),
    ]
    samples = [Sample("", glyphs[x], "".join(chr(0x4E00 + k) for k in x)) for x in strings]
    Path("data").write_text(taskar_rows(samples))
    settings = {"model": {"features": ["pixel"]}, "training": {"epochs": 4}}
    recognizer = crfocr.train(
        {"data": {"train": "data", "validation": 0.02}, **settings}
    ).recognizer
    assert Accuracy.of(recognizer.read(samples[498:503], top=2)).of_letters > 0.99


@pytest.mark.parametrize("optimizer", ["lbfgs", "adam"])
def test_two_processes_reach_what_one_does(small_table, optimizer):
    settings = [f"data.train={small_table}", f"training.optimizer={optimizer}"]
    settings += ["data.validation=0"] if optimizer == "lbfgs" else ["training.epochs=10"]
    alone = crfocr.train(load_config("textbook", settings)).metrics
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launcher += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = ["-m", "crfocr", "train", "--config=textbook", "--out=two", "--device=cpu"]
    done = subprocess.run(
        [*launcher, *command, *(f"--set={setting}" for setting in settings)],
        capture_output=True,
        text=True,
        timeout=120,
    )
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
