"""PaddleOCR's files: a graph built by hand with known answers, the hub, and what is refused."""

import shutil
from pathlib import Path

import huggingface_hub
import numpy as np
import onnx
import onnxruntime
import pytest
import yaml
from PIL import Image
from support import FIXTURES

from crfocr import Recognizer
from crfocr.model import paddle_network
from crfocr.model.checkpoint import SHIPPED
from crfocr.model.scorer import load_checkpoint
from crfocr.training.frozen import trainable


def write_graph(path, listed="d\nl", height=48, last="Softmax", gain=40):
    """Reads a dark column as its first character, a light one as its second, grey as blank."""
    node, weights = onnx.helper.make_node, onnx.numpy_helper.from_array
    matrix = np.float32([[0, -gain, gain, 0], [0] * 4, [0] * 4])
    nodes = [
        node("AveragePool", ["a"], ["b"], kernel_shape=[height, 8], strides=[height, 8]),
        node("Squeeze", ["b"], ["c"], axes=[2]),
        node("Transpose", ["c"], ["d"], perm=[0, 2, 1]),
        node("Constant", [], ["e"], value=weights(matrix)),
        node("MatMul", ["d", "e"], ["f"]),
        node("Identity", ["f"], ["g"]),
        node("Add", ["g", "h"], ["i"]),
        node(last, ["i"], ["j"], **{"axis": 2} if last == "Softmax" else {}),
    ]
    shapes = {"a": [1, 3, height, "width"], "j": [1, "columns", 4]}
    ends = ([onnx.helper.make_tensor_value_info(x, 1, shape)] for x, shape in shapes.items())
    graph = onnx.helper.make_graph(nodes, "g", *ends, [weights(np.float32([9, 0, 0, 0]), "h")])
    opset = [onnx.helper.make_opsetid("", 11)]
    model = onnx.helper.make_model_gen_version(graph, opset_imports=opset)
    onnx.helper.set_model_props(model, {"character": listed} if listed else {})
    Path(path).parent.mkdir(exist_ok=True)
    onnx.save(model, path)


def write_folder(folder, characters=("0", "\\")):
    """As the makers publish it."""
    write_graph(f"{folder}/inference.onnx", listed=None)
    settings = {"PostProcess": {"name": "CTCLabelDecode", "character_dict": list(characters)}}
    Path(folder, "inference.yml").write_text(yaml.safe_dump(settings))


def stripes():
    """Dark, light, dark; with specks at both ends, so that none of it is cropped."""
    pixels = np.uint8([0, 255, 0]).repeat(40)[None].repeat(48, 0)
    pixels[::4, [1, -2]] = 255
    return Image.fromarray(pixels)


def test_the_blank_is_first_and_black_is_negative():
    write_graph("m.onnx")
    (reading,) = Recognizer.load("m.onnx").read(stripes())
    assert (reading.status, reading.text) == ("ok", "dld")


def test_a_folder_brings_its_characters_in_its_settings():
    write_folder("model")
    for name in ("model", "model/inference.onnx"):
        assert Recognizer.load(name).read(stripes())[0].text == "0\\0"


@pytest.fixture
def hub(monkeypatch):
    """Stands in for the hub, and lists what was downloaded."""
    fetched = []

    def download(repository, name):
        Path("cache").mkdir(exist_ok=True)
        fetched.append(f"{repository}/{name}")
        return shutil.copy(f"hub/{name}", "cache")

    def cached(repository, name):
        return f"cache/{name}" if Path("cache", name).exists() else None

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", cached)
    return fetched


def test_the_name_paddle_is_downloaded_once(hub):
    write_folder("hub")
    assert [Recognizer.load("paddle").read(stripes())[0].text for _ in "12"] == ["0\\0"] * 2
    repository = "PaddlePaddle/PP-OCRv6_small_rec_onnx"
    assert sorted(hub) == [f"{repository}/inference.onnx", f"{repository}/inference.yml"]


def test_without_the_hub_it_says_how_to_name_a_copy(hub, run, monkeypatch):
    stripes().save("a.png")
    code, _, err = run("predict", "a.png", "--checkpoint", "paddle")
    assert code == 1 and "cannot be downloaded" in err and "CRFOCR_PADDLE" in err
    write_graph("copy.onnx")
    monkeypatch.setenv("CRFOCR_PADDLE", "copy.onnx")
    assert "\tdld\t" in run("predict", "a.png", "--checkpoint", "paddle").out


FAULTS = {
    "not an ONNX": lambda: Path("m/inference.onnx").write_bytes(b""),
    "no list of characters": lambda: Path("m/inference.yml").unlink(),
    "not a YAML file": lambda: Path("m/inference.yml").write_text("a: [b"),
    "no PostProcess.character_dict": lambda: Path("m/inference.yml").write_text("a: b"),
    "4 labels, but 5 characters": lambda: write_folder("m", "abcde"),
    "2 ONNX files": lambda: write_graph("m/other.onnx"),
    "and a softmax": lambda: write_graph("m/inference.onnx", last="Sigmoid"),
    "48 pixels high": lambda: write_graph("m/inference.onnx", height=32),
}


@pytest.mark.parametrize("message", FAULTS)
def test_what_cannot_be_used_gets_one_line(run, message):
    write_folder("m")
    FAULTS[message]()
    code, _, err = run("predict", FIXTURES / "word.png", "--checkpoint", "m")
    assert code == 1 and message in err and err.count("\n") == 1


@pytest.mark.parametrize("name", ["PP-OCRv6_det_small", "ch_ppocr_mobile_v2.0_cls_mobile"])
def test_the_other_models_of_paddleocr_are_refused(run, paddle_file, name):
    other = paddle_file.with_name(f"{name}.onnx")
    code, _, err = run("predict", FIXTURES / "word.png", "--checkpoint", other)
    assert code == 1 and "no PaddleOCR recognition model" in err and err.count("\n") == 1


def test_export_is_refused(run):
    write_folder("m")
    code, _, err = run("export", "m", "--out", "out.onnx")
    assert code == 2 and "cannot be exported" in err and not Path("out.onnx").exists()


def save_checkpoint(name):
    load_checkpoint(name).to_file().save(Path("c.safetensors"))


def test_an_edited_graph_is_refused_before_it_is_run(run, monkeypatch):
    write_graph("m.onnx")
    save_checkpoint("m.onnx")
    model = onnx.load("m.onnx")
    model.graph.node[0].op_type = "MaxPool"
    onnx.save(model, "edited.onnx")
    Path("m.onnx").unlink()
    monkeypatch.setenv("CRFOCR_PADDLE", "edited.onnx")
    monkeypatch.setattr(onnxruntime, "InferenceSession", lambda *_: pytest.fail("it was run"))
    code, _, err = run("predict", FIXTURES / "word.png", "--checkpoint", "c.safetensors")
    assert code == 1 and "another model" in err


def test_a_folder_does_not_hide_the_name_paddle(monkeypatch):
    write_graph("m.onnx")
    monkeypatch.setenv("CRFOCR_PADDLE", "m.onnx")
    Path("paddle").mkdir()
    shutil.copy(SHIPPED, "paddle/model.safetensors")
    assert load_checkpoint("paddle").architecture.frozen
    assert not load_checkpoint("./paddle").architecture.frozen


def test_a_checkpoint_finds_its_model_without_naming_the_home_folder(monkeypatch, tmp_path):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    write_graph("m.onnx")
    save_checkpoint("m.onnx")
    assert tmp_path.name.encode() not in Path("c.safetensors").read_bytes()
    assert Recognizer.load("c.safetensors").read(stripes())[0].text == "dld"


def test_further_tuning_drops_a_dead_path(monkeypatch):
    write_graph("m.onnx")
    checkpoint = load_checkpoint("m.onnx")
    monkeypatch.setenv("CRFOCR_PADDLE", shutil.move("m.onnx", "moved.onnx"))
    assert trainable(checkpoint, 0).architecture.frozen.source == "paddle"


def test_a_folder_with_an_export_of_ours_is_called_so(run):
    write_graph("m/a.onnx")
    model = onnx.load("m/a.onnx")
    onnx.helper.set_model_props(model, {"crfocr_format": "2"})
    onnx.save(model, "m/a.onnx")
    code, _, err = run("predict", FIXTURES / "word.png", "--checkpoint", "m")
    assert code == 1 and "exported by crfocr" in err


@pytest.mark.parametrize("value", ["missing.onnx", FIXTURES / "word.png"])
def test_a_bad_variable_is_named(run, monkeypatch, value):
    monkeypatch.setenv("CRFOCR_PADDLE", str(value))
    code, _, err = run("predict", FIXTURES / "word.png", "--checkpoint", "paddle")
    assert code == 1 and "CRFOCR_PADDLE: " in err and err.count("\n") == 1


def test_columns_are_remembered_up_to_a_size_and_the_unused_go_first(monkeypatch):
    write_graph("m.onnx")
    network = paddle_network.open_network("m.onnx")
    often, once, *others = (np.full((10, 48, 8), shade / 8) for shade in range(6))
    kept, lost = map(network.remembered, (often, once))
    monkeypatch.setattr(paddle_network, "_REMEMBERED", 3 * kept.nbytes)
    for frames in others:
        network.remembered(frames)
        assert network.remembered(often) is kept
    assert network.remembered(once) is not lost
