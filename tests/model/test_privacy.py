"""A checkpoint gets passed around, so it must give nothing of its training data away."""

import json
import shutil
from pathlib import Path

import pytest
from safetensors import safe_open
from support import FIXTURES, random_texts, spell, taskar_rows

import crfocr
from crfocr.model.checkpoint import Checkpoint

SECRET = "zqxjk"


def ngrams(checkpoint):
    """Every string that the arcs of its n-gram spell, up to five letters."""
    ngram, letters = checkpoint.context["ngram"], checkpoint.architecture.alphabet
    level = {("", state) for state in range(len(ngram.final))}
    found = set()
    for _ in range(5):
        level = {
            (text + letters[ngram.label[arc]], ngram.target[arc])
            for text, state in level
            for arc in range(ngram.first_arc[state], ngram.first_arc[state + 1])
            if not text or state  # from the empty context, any letter may follow any
        }
        found |= {text for text, _ in level}
    return found


@pytest.mark.parametrize("drop_first", [False, True])
def test_a_checkpoint_holds_no_picture_hash_path_or_rare_ngram(words, tmp_path, drop_first):
    texts = [*random_texts("aeo", 200), "zaqaxajaka", "zeqexejeke", SECRET]
    Path("data").write_text(taskar_rows(spell(words, texts)))
    settings = {"data": {"train": "data", "test": "data"}, "model": {"features": ["pixel"]}}
    folder = crfocr.train({**settings, "context": {"drop_first": drop_first}}).folder
    with safe_open(folder / "model.safetensors", "np") as file:
        names, header = file.keys(), file.metadata()["header"]
    assert {name.split(".")[0] for name in names} == {"model", "ngram", "prior"}
    assert set(json.loads(header)) == {"architecture", "calibration", "context", "history"}
    assert tmp_path.name not in header
    spelt = ngrams(Checkpoint.load(folder))
    assert "aeo" in spelt and not {"zq", "qx", "xj", "jk"} & spelt


def test_eval_needs_the_run_folder_only_to_find_its_data(run, linear_run, small_table):
    shutil.copy(linear_run.folder / "model.safetensors", ".")
    assert "name the data" in run("eval", "model.safetensors").err
    alone, at_home = (
        json.loads(run("eval", model, small_table, "--json").out)
        for model in ("model.safetensors", linear_run.folder)
    )
    assert alone["word_accuracy"] == at_home["word_accuracy"]
    assert (alone["seen"]["words"], at_home["seen"]["words"]) == (0, at_home["words"])


def test_tuning_does_not_hand_on_the_labels_of_a_format_1_model(words):
    old = FIXTURES / "linear.safetensors"
    Path("data").write_text(taskar_rows(spell(words, random_texts("aeo", 100))))
    new = crfocr.train({"data": {"train": "data"}, "init": old}).recognizer.checkpoint
    assert "omman" in ngrams(Checkpoint.load(old))
    assert not new.context or "omman" not in ngrams(new)
