import csv
import json
import os
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest
from PIL import Image
from support import FIXTURES, LETTERS, records

import crfocr

CRFOCR = [sys.executable, "-m", "crfocr"]
WORD, MODEL = FIXTURES / "word.png", FIXTURES / "linear.safetensors"


def test_training_eval_and_predict_agree(run, uncut_run, codes):
    figures = json.loads(run("eval", uncut_run.folder, "--json").out)
    assert figures == json.loads((uncut_run.folder / "metrics.json").read_text())["test"]
    out = run("predict", codes / "test", "--checkpoint", uncut_run.folder, "--format", "jsonl").out
    labels = [sample.text for sample in crfocr.read_samples(codes / "test.csv")]
    right = [record["text"] == label for record, label in zip(records(out), labels, strict=True)]
    assert sum(right) / len(right) == pytest.approx(figures["word_accuracy"])


def test_the_three_formats_say_the_same(run):
    text, jsonl, table = (
        run("predict", WORD, "--checkpoint", MODEL, "--top", 2, "--format", name).out
        for name in ("text", "jsonl", "csv")
    )
    (record,), (row,) = records(jsonl), csv.DictReader(table.splitlines())
    first, second = ([x["text"], f"{x['confidence']:.4f}"] for x in record["alternatives"])
    assert text == "\t".join([str(WORD), *first, "review", *second]) + "\n"
    assert [row[key] for key in ("text", "confidence", "text_2", "confidence_2")] == first + second
    assert set(record["letters"][0]) == {"text", "confidence", "runner_up", "box"}


def test_predict_finds_its_checkpoint(run, linear_run, monkeypatch):
    assert run("predict", WORD).err == "Reading with base\n"
    for age, name in enumerate(["old", "new", "unfinished"]):
        shutil.copytree(linear_run.folder, f"runs/{name}")
        os.utime(f"runs/{name}/metrics.json", (age, age))
    Path("runs/unfinished/metrics.json").unlink()
    assert run("predict", WORD).err == f"Reading with {Path('runs/new')}\n"
    monkeypatch.setenv("CRFOCR_CHECKPOINT", str(MODEL))
    assert str(MODEL) in run("predict", WORD).err


@pytest.mark.parametrize("terminal", [False, True])
def test_markup_and_formulas_stay_text(run, monkeypatch, terminal):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    name, label = "=[bold]<img src=x>\x1b.png", "<script>$\\x$[/red]"
    shutil.copy(WORD, name)
    Path("t.csv").write_text(f"{name},{label}\n")
    assert "=[bold]<img src=x>\\x1b.png" in run("predict", name, "--checkpoint", MODEL).out
    table = run("predict", name, "--checkpoint", MODEL, "--format", "csv").out
    assert next(csv.DictReader(table.splitlines()))["source"] == "'" + name
    assert label in run("show", "t.csv").out and run("show", "t.csv", "--out", "s.png").code == 0
    assert run("eval", MODEL, "t.csv", "--report", "r.html").code == 0

    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed(Path("r.html").read_text())
    assert label in texts and "script" not in dict(tags)
    assert [x["src"][:10] for tag, x in tags if tag == "img"] == ["data:image"] * 3


@pytest.mark.parametrize("name", ["linear", "conv", "uncut"])
def test_show_plots_a_checkpoint(run, name):
    code, out, _ = run("show", FIXTURES / f"{name}.safetensors", "--out", "model.png")
    assert code == 0 and "alphabet" in out and Image.open("model.png").width > 1000


def test_show_draws_glyphs_upright(run):
    assert run("show", LETTERS, "--count", 1).out.splitlines()[2].startswith(" ▄▄▄")


def test_crossval_runs_both_protocols(run, small_table):
    settings = ["--set", f"data.train={small_table}", "--set", "training.epochs=5"]
    results = json.loads(run("crossval", "--config", "taskar-linear", *settings, "--json").out)
    nine, one = ([fold["letter_accuracy"] for fold in results[x]["folds"]] for x in ("nine", "one"))
    assert len(set(nine)) == len(set(one)) == 10 and sum(nine) > sum(one)
    assert results["nine"]["letter_accuracy"]["mean"] == pytest.approx(sum(nine) / 10)


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["predict", WORD, "--checkpoint", MODEL, "--pattern", "("], 2),
        (["predict", WORD, "--checkpoint", MODEL, "--top", 1001], 2),
        (["predict", WORD, "--checkpoint", MODEL, "--lexicon", "none.txt"], 1),
        (["predict", WORD, "--checkpoint", FIXTURES / "uncut.safetensors", "--cells", 3], 2),
        (["eval", MODEL], 2),
        (["eval", MODEL, WORD, "--report", "labels.csv"], 2),
        (["show", "."], 1),
        (["train", "--config", "textbook", "--set", "data.train=none"], 1),
        (["train", "--config", "textbook", "--out", WORD], 2),
    ],
)
def test_exit_codes(run, arguments, code):
    outcome = run(*arguments)
    assert outcome.code == code and outcome.err and not outcome.out


@pytest.mark.parametrize("arguments", ["--help", "--version", "train --config english --set lr=1"])
def test_help_and_config_errors_import_no_torch(arguments):
    command = [sys.executable, "-X", "importtime", *CRFOCR[1:], *arguments.split()]
    imported = [
        x.split("|")[-1].strip()
        for x in subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    ]
    assert "typer" in imported and not {"torch", "matplotlib"} & set(imported)


def test_training_ends_with_its_own_last_word(small_table):
    train = ["train", "--config", "textbook", "--set", f"data.train={small_table}"]
    adam = ["--set", "training.optimizer=adam", "--set", "training.epochs=1"]
    output = subprocess.check_output([*CRFOCR, *train, *adam], stderr=subprocess.STDOUT, text=True)
    assert "runs/textbook" in output.splitlines()[-1]


def test_paths_on_standard_input_are_answered_at_once():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONUNBUFFERED"}
    with subprocess.Popen(
        [*CRFOCR, "predict", "-", "--checkpoint", MODEL], **pipes, env=environment
    ) as process:
        for path, status in ((WORD, "review"), ("none.png", "error"), (WORD, "review")):
            process.stdin.write(f"{path}\n")
            process.stdin.flush()
            assert process.stdout.readline().split()[-1] == status
    assert process.returncode == 1


def test_a_closed_pipe_ends_quietly():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*CRFOCR, "predict", LETTERS, "--checkpoint", MODEL], **pipes) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == f"Reading with {MODEL}\n"
