"""ONNX Runtime against torch, and exported files against their checkpoints."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from support import FIXTURES, ROOT, printed, records

import crfocr
from crfocr import Recognizer, examples
from crfocr.config import load_config
from crfocr.model.export import shipped_graph
from crfocr.model.onnx_scorer import GRAPH, OnnxScorer
from crfocr.model.torch_scorer import TorchScorer
from crfocr.reading.recognizer import framed


@pytest.fixture(scope="module")
def pictures():
    random = np.random.default_rng(0)
    texts = ["7", "AB 1234", "ЖЯ 0012", "Twelve Trees Road, 14a", "-1.250,00"]
    return [examples.photograph(text, random) for text in texts for _ in range(4)]


def assert_read_alike(these, those):
    assert [x.text for x in these] == [x.text for x in those]
    assert [x.confidence for x in these] == pytest.approx([x.confidence for x in those], abs=1e-3)


def test_onnx_runtime_and_torch_agree(uncut_run, pictures):
    quick = Recognizer.load(uncut_run.folder)
    assert isinstance(quick.scorer, OnnxScorer)
    in_torch = Recognizer(quick.checkpoint, TorchScorer.of(quick.checkpoint, "cpu"))
    together = quick.read(pictures)
    assert_read_alike(together, in_torch.read(pictures))
    for recognizer in (quick, in_torch):
        assert_read_alike(together, [recognizer.read(picture)[0] for picture in pictures])


def test_the_int8_graph_is_that_of_the_shipped_weights(pictures):
    """Rounding moves a score by about 0.1. Other weights move it by more than 1."""
    base = Recognizer.load()
    strings = [frames.pixels for _, frames in framed(pictures, base.framer)]
    scorers = base.scorer, TorchScorer.of(base.checkpoint, "cpu")
    rounded, exact = (scorer.start(strings)().emissions for scorer in scorers)
    assert 0 < np.abs(rounded - exact).mean() < 0.25
    assert_read_alike(base.read(pictures), [base.read(picture)[0] for picture in pictures])


def test_the_shipped_graph_is_that_of_the_torch_module():
    shipped, fresh = (
        onnx.load(GRAPH, load_external_data=False),
        onnx.load_from_string(shipped_graph()),
    )
    operations = [[node.op_type for node in model.graph.node] for model in (shipped, fresh)]
    assert operations[0] == operations[1], "run `python -m crfocr.model.export`"


def test_predict_imports_no_torch():
    printed("4711").save("a.png")
    command = [sys.executable, "-X", "importtime", "-m", "crfocr", "predict", "a.png"]
    done = subprocess.run(command, capture_output=True, text=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert done.stdout.split("\t")[1] == "4711" and "onnxruntime" in imported
    assert not imported & {"torch", "matplotlib", "cv2", "onnx", "yaml", "rich"}


def test_onnx_runtime_sends_no_telemetry(tmp_path):
    """Left to itself, it starts by storing an identifier under the home folder."""
    (home := tmp_path / "home").mkdir()
    command = [sys.executable, "-m", "crfocr", "predict", FIXTURES / "code.jpg"]
    subprocess.run(command, env={"HOME": str(home)}, check=True, capture_output=True)
    assert not list(home.iterdir())


def test_without_torch_train_says_what_to_install(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    code, _, err = run("train", "--config", "textbook")
    assert code == 2 and "pip install" in err and err.count("\n") == 1


@pytest.mark.parametrize("name", ["base", "linear", "pooled", "conv", "uncut"])
def test_an_exported_file_reads_as_its_checkpoint(run, name):
    checkpoint = name if name == "base" else FIXTURES / f"{name}.safetensors"
    assert run("export", checkpoint, "--out", "m.onnx").code == 0
    arguments = ["predict", FIXTURES / "word.png", FIXTURES / "code.jpg", "--format", "jsonl"]
    first, second = (
        records(run(*arguments, "--checkpoint", x).out) for x in (checkpoint, "m.onnx")
    )
    assert len(first) == 2
    for a, b in zip(first, second, strict=True):
        assert (a["text"], a["confidence"]) == (b["text"], pytest.approx(b["confidence"], abs=1e-3))
    assert str(ROOT).encode() not in Path("m.onnx").read_bytes()
    assert "exists already" in run("export", checkpoint, "--out", "m.onnx").err


def test_a_feature_whose_graph_would_differ_is_refused(run, small_table):
    @crfocr.register("by-length")
    class ByLength(crfocr.Feature):
        def forward(self, batch):
            return crfocr.Scores(emissions=torch.arange(26.0) * int(len(batch.frames) > 9))

    settings = [
        f"data.train={small_table}",
        "model.features=[pixel, by-length]",
        "training.epochs=2",
    ]
    folder = crfocr.train(load_config("textbook", settings)).folder
    code, _, err = run("export", folder, "--out", "m.onnx")
    assert code == 1 and "no ONNX form" in err and not Path("m.onnx").exists()


@pytest.mark.parametrize(
    ("content", "message"), [(b"junk", "not an ONNX"), (None, "another program")]
)
def test_a_foreign_onnx_file_gets_one_line(run, content, message):
    ends = [[onnx.helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, [1])] for x in "xy"]
    graph = onnx.helper.make_graph([onnx.helper.make_node("Relu", ["x"], ["y"])], "g", *ends)
    model = onnx.helper.make_model_gen_version(
        graph, opset_imports=[onnx.helper.make_opsetid("", 17)]
    )
    Path("m.onnx").write_bytes(content or model.SerializeToString())
    code, _, err = run("predict", FIXTURES / "word.png", "--checkpoint", "m.onnx")
    assert code == 1 and message in err and err.count("\n") == 1
