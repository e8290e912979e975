"""Stopping, resuming and failing."""

import errno
import json
import math
import os
import random
import signal
import time
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest
import torch

import crfocr
from crfocr import CrfocrError, Recognizer
from crfocr.training import loop

KINDS = {
    "lbfgs": {"model": {"features": ["label", "pixel", "pair"]}},
    "adam": {},
}


def config(data, kind, epochs, **training):
    return {"data": {"train": data}, **KINDS[kind], "training": {"epochs": epochs, **training}}


def same_model(a, b):
    a, b = (Recognizer.load(folder).checkpoint for folder in (a, b))
    same_weights = all(np.array_equal(x, b.weights[name]) for name, x in a.weights.items())
    return same_weights and a.calibration == b.calibration


@pytest.mark.parametrize("kind", [*KINDS, "uncut", "muon"])
def test_two_epochs_and_two_more_equal_four(small_table, codes, kind):
    def settings(epochs):
        if kind == "uncut":  # so short a tuning may lose on held-out pictures, and be discarded
            data = {"train": codes / "test.csv", "validation": 0}
            return {"data": data, "training": {"epochs": epochs}}
        if kind == "muon":
            return config(small_table, "adam", epochs, optimizer="muon")
        return config(small_table, kind, epochs)

    crfocr.train(settings(4), "straight")
    crfocr.train(settings(2), "resumed")
    assert not same_model("straight", "resumed")
    crfocr.train(settings(4), "resumed", resume=True)
    assert same_model("straight", "resumed")


def test_the_seed_matters_and_the_callers_random_state_does_not(small_table):
    before = torch.get_rng_state()
    for seed in (0, 1):
        crfocr.train(config(small_table, "adam", 1, seed=seed), f"run{seed}")
    assert torch.equal(before, torch.get_rng_state()) and not same_model("run0", "run1")


def test_nothing_is_overwritten_or_ignored(run, small_table):
    Path("data").write_text(small_table.read_text())
    train = ["train", "--config", "textbook", "--set", "data.train=data"]
    assert run(*train).code == run(*train).code == 0
    assert sorted(path.name for path in Path("runs").iterdir()) == ["textbook", "textbook-2"]
    model = Path("runs/textbook-2/model.safetensors").read_bytes()
    for extra, message in [
        (["--out", "runs/textbook-2"], "already holds"),
        (["--resume", "--set", "training.l2=3"], "has training.l2=1.0, not 3.0"),
        (["--resume", "--set", "training.epochs=2"], "has already run"),
    ]:
        code, _, err = run(*train, *extra)
        assert code == 2 and message in err
    Path("data").write_text(small_table.read_text().replace("\t0\n", "\t1\n"))
    assert "the data has changed" in run(*train, "--resume").err
    assert Path("runs/textbook-2/model.safetensors").read_bytes() == model


def test_two_trainings_at_once_get_two_folders_or_a_refusal(small_table):
    settings, folders = config(small_table, "lbfgs", 2), []

    def start_others(progress):
        if not folders:
            folders.append(crfocr.train(settings).folder)
            for resume in (False, True):
                with pytest.raises(CrfocrError, match="another training is using it"):
                    crfocr.train(settings, "runs/run", resume=resume)

    folders.append(crfocr.train(settings, on_progress=start_others).folder)
    assert folders == [Path("runs/run-2"), Path("runs/run")]


def test_resuming_takes_the_run_that_was_saved_last(small_table):
    first, second = (crfocr.train(config(small_table, "lbfgs", 2)).folder for _ in range(2))
    os.utime(second / "resume.safetensors", (0, 0))
    assert crfocr.train(config(small_table, "lbfgs", 3), resume=True).folder == first


def test_a_brief_lock_on_a_file_is_waited_out_and_its_mode_kept(small_table, monkeypatch):
    crfocr.train(config(small_table, "lbfgs", 2), "run")
    Path("run/model.safetensors").chmod(0o600)
    refusals, replace = [PermissionError(errno.EACCES, "in use")] * 2, os.replace

    def scanned(new, old):
        if refusals:
            raise refusals.pop()
        replace(new, old)

    monkeypatch.setattr(os, "replace", scanned)
    assert crfocr.train(config(small_table, "lbfgs", 4), "run", resume=True).metrics["epochs"] == 4
    assert not refusals and Path("run/model.safetensors").stat().st_mode & 0o777 == 0o600


def test_resuming_keeps_what_was_left_open_and_checks_the_context(small_table):
    Path("words.txt").write_text("one two")
    bare = {"data": {"train": small_table}, "context": {"source": "words.txt"}}
    crfocr.train({**config(small_table, "lbfgs", 4, l2=50), **bare}, "straight")
    crfocr.train({**config(small_table, "lbfgs", 2, l2=50), **bare}, "resumed")
    crfocr.train({**bare, "training": {"epochs": 4}}, "resumed", resume=True)
    assert same_model("straight", "resumed")
    Path("words.txt").write_text("three")
    with pytest.raises(CrfocrError, match="has changed"):
        crfocr.train(bare, "resumed", resume=True)


def test_ctrl_c_keeps_the_best_model_so_far(small_table):
    def interrupt(progress):
        if progress.done > 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        crfocr.train(config(small_table, "adam", 3), "stopped", on_progress=interrupt)
    assert len(Recognizer.load("stopped").checkpoint.history) == 2
    assert not Path("stopped/metrics.json").exists()
    crfocr.train(config(small_table, "adam", 3), "stopped", resume=True)
    assert same_model("stopped", crfocr.train(config(small_table, "adam", 3)).folder)


def train_saving_often(settings, folder, started):
    torch.set_num_threads(1)
    loop._SAVE_EVERY, loop._SAVING_SHARE = 0, math.inf
    crfocr.train(settings, folder, resume=True, on_progress=lambda progress: started.send(True))


def test_twenty_kills_lose_nothing(small_table):
    context, chance = get_context("forkserver"), random.Random(0)
    context.set_forkserver_preload(["crfocr.training.run"])
    settings = config(small_table, "lbfgs", 150, tolerance=0, patience=999, l2=0.001)
    killed = 0
    for attempt, folder in enumerate(["killed"] * 21 + ["straight"]):
        heard, started = context.Pipe(duplex=False)
        process = context.Process(target=train_saving_often, args=(settings, folder, started))
        process.start()
        if attempt < 20:
            assert heard.poll(60)
            time.sleep(chance.uniform(0, 0.02))
            process.kill()
        process.join()
        killed += process.exitcode == -signal.SIGKILL
        if Path(folder, "model.safetensors").exists():
            Recognizer.load(folder)
    assert killed == 20 and same_model("killed", "straight")


def test_a_full_disk_spoils_nothing(small_table, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    crfocr.train(config(small_table, "lbfgs", 2), "run")
    before = {path: path.read_bytes() for path in Path("run").iterdir()}
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(CrfocrError, match="No space left"):
        crfocr.train(config(small_table, "lbfgs", 4), "run", resume=True)
    assert {path: path.read_bytes() for path in Path("run").iterdir()} == before


def train_poisoned(data, poison, epochs, **training):
    """From the third epoch on, the first label's score is `poison`."""
    scores = torch.zeros(26)

    @crfocr.register("poisoned")
    class Poisoned(crfocr.Feature):
        def forward(self, batch):
            return crfocr.Scores(emissions=scores[: self.shape.labels].clone())

    def on_progress(progress):
        scores[0] = poison if len(progress.history) >= 2 else 0

    settings = {
        **config(data, "adam", epochs, **training),
        "model": {"features": ["pixel", "poisoned"]},
    }
    return crfocr.train(settings, "run", on_progress=on_progress)


@pytest.mark.parametrize("optimizer", KINDS)
def test_a_loss_that_turns_nan_stops_with_advice(small_table, optimizer):
    with pytest.raises(CrfocrError, match=r"in epoch 3.*training.lr"):
        train_poisoned(small_table, torch.nan, 9, optimizer=optimizer)
    assert len(Recognizer.load("run").checkpoint.history) == 2


def test_early_stopping_keeps_the_better_epoch(small_table):
    metrics = train_poisoned(small_table, 1000, 50, optimizer="adam", patience=4, lr=0.02).metrics
    assert (metrics["kept_epoch"], metrics["epochs"]) == (2, 6)


@pytest.mark.parametrize(("share", "few"), [(0.015, True), (0.3, False)])
def test_it_says_when_too_few_are_held_out(run, small_table, share, few):
    data = {"train": str(small_table), "validation": share, "hold_out": "samples"}
    settings = {"data": data, "model": {"features": ["pixel"]}, "training": {"epochs": 1}}
    Path("c.yaml").write_text(json.dumps(settings))
    code, _, err = run("train", "--config", "c.yaml")
    assert code == 0 and ("figures say little" in err) == few
