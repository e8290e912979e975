"""Starting from another model: it learns the new, keeps the old, and never gets worse."""

import shutil
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from PIL import Image, ImageDraw
from support import FIXTURES, printed, random_texts, spell, taskar_rows

import crfocr
from crfocr import examples
from crfocr.alphabet import UNREADABLE
from crfocr.config import load_config
from crfocr.training.plan import make_plan


def write_amounts(count, label=str):
    rows = []
    for number, amount in enumerate(np.random.default_rng(0).integers(100, 9999, count)):
        printed(str(amount)).save(f"{number}.png")
        rows.append(f"{number}.png,{label(amount)}\n")
    Path("t.csv").write_text("".join(rows))


@pytest.mark.parametrize("features", [["label", "pixel", "pair"], ["conv", "pair"]])
def test_old_letters_stay_and_new_ones_are_learnt(words, features):
    for name in ("bo", "mo"):
        Path(name).write_text(taskar_rows(spell(words, random_texts(name, 150))))
    epochs = {"training": {"epochs": 20}}
    old = crfocr.train({"data": {"train": "bo"}, "model": {"features": features}, **epochs})
    new = crfocr.train({"data": {"train": "mo"}, "init": old.folder, **epochs})
    before, after = (run.recognizer.checkpoint.weights["pair.weight"] for run in (old, new))
    assert new.recognizer.alphabet.letters == "bom"
    assert (after[0, :2] == before[0]).all() and (after[:2, 0] == before[:, 0]).all()
    test = spell(words, random_texts("bom", 60), folds=[0])
    letters = crfocr.evaluate(new.recognizer, test).to_dict()["per_letter"]
    assert min(figures["accuracy"] for figures in letters.values()) > 0.8


def test_uncut_pictures_start_from_base_and_keep_what_it_knew(uncut_run):
    assert load_config(uncut_run.folder / "config.yaml").init == "base"
    assert uncut_run.metrics["before"]["word_accuracy"] == 0
    struck = printed("48213")
    ImageDraw.Draw(struck).line((4, 22, struck.width - 4, 20), 0, 3)
    pictures = [printed("-150"), printed("river"), Image.new("L", (120, 40), 230), struck]
    readings = uncut_run.recognizer.read(pictures, min_confidence=0.5)
    assert [x.text for x in readings] == ["-150", "river", "", ""]
    assert [x.status for x in readings] == ["ok", "ok", "blank", "unreadable"]


def test_the_alphabet_narrows():
    write_amounts(30)
    data = {"train": "t.csv", "alphabet": "0123456789", "validation": 0.3}
    recognizer = crfocr.train({"data": data, "training": {"epochs": 1}}).recognizer
    assert recognizer.alphabet.letters == "0123456789" + UNREADABLE
    assert recognizer.read(printed("1O5"))[0].text == "105"


@pytest.mark.parametrize(("label", "l2"), [("{}", 4), ("ЖЯ {}", 2), ("ЖЯЖЯЖЯ {}", 1)])
def test_the_weights_are_held_as_far_as_the_letters_are_known(label, l2):
    write_amounts(100, lambda amount: label.format(amount % 90 + 10))
    assert make_plan(load_config({"data": {"train": "t.csv"}})).config.training.l2 == l2


def test_rendered_pictures_may_move_the_weights_freely():
    write_amounts(8)
    render = {"fonts": Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")}
    plan = make_plan(load_config({"data": {"train": "t.csv", "render": render}}))
    assert plan.config.training.l2 == 0


def test_a_rare_correction_is_learnt():
    write_amounts(24)
    for name in ("a", "b"):
        printed("nil", 28 if name == "a" else 24).save(f"{name}.png")
    Path("t.csv").write_text(Path("t.csv").read_text() + "a.png,0\nb.png,0\n")
    config = {"data": {"train": "t.csv", "validation": 0}, "training": {"epochs": 40}}
    assert [x.text for x in crfocr.train(config).recognizer.read(["a.png", "b.png"])] == ["0", "0"]


def test_a_worse_model_is_not_handed_back(run, base):
    write_amounts(30)
    Path("c.yaml").write_text("data: {train: t.csv, validation: 0.3}")
    ruinous = ["--set", "training.lr=30", "--set", "training.epochs=2"]
    code, out, err = run("train", "--config", "c.yaml", *ruinous)
    assert code == 0 and "the starting model is kept" in err and "validation, before" in out
    kept = crfocr.Recognizer.load("runs/c").checkpoint
    np.testing.assert_equal(kept.weights, base.checkpoint.weights)
    assert kept.calibration == base.checkpoint.calibration


def test_tuning_on_its_mistakes_does_not_spoil_a_model(words, small_table):
    first = crfocr.train(load_config("textbook", [f"data.train={small_table}"]))
    readings = first.recognizer.read(words[1::23])
    Path("mistakes").write_text(
        taskar_rows([x.sample for x in readings if x.text != x.sample.text][:46])
    )
    tuned = crfocr.train({"data": {"train": "mistakes"}, "init": first.folder})
    before, after = (crfocr.evaluate(x.recognizer, words[2::7]).to_dict() for x in (first, tuned))
    assert after["word_accuracy"] >= before["word_accuracy"] - 0.01
    assert after["calibration_error"] < before["calibration_error"] + 0.05


@pytest.mark.parametrize("name", ["linear", "conv", "uncut"])
def test_format_1_still_tunes(name, words):
    shutil.copy(FIXTURES / f"{name}.safetensors", "old.safetensors")
    if name == "uncut":
        picture, text = FIXTURES / "code.jpg", "ЖЯ 2027"
        examples.write_codes(Path("new.csv"), 30, seed=2, letters="БФ")
    else:
        picture, text = FIXTURES / "word.png", "ommanding"
        swapped = [x._replace(text=x.text.replace("e", "Ф")) for x in words[::23]]
        Path("new.csv").write_text(taskar_rows(swapped), encoding="utf-8")
    data, training = {"train": "new.csv", "validation": 0.2}, {"epochs": 12}
    result = crfocr.train({"data": data, "init": "old.safetensors", "training": training})
    before, after = (result.metrics[x]["letter_accuracy"] for x in ("before", "validation"))
    assert after > before and "Ф" in result.recognizer.alphabet.letters
    assert text in dict(result.recognizer.read(picture, top=5)[0].alternatives)
