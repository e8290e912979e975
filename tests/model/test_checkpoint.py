import json
from pathlib import Path

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from support import FIXTURES

from crfocr import Recognizer

READINGS = json.loads((FIXTURES / "readings.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", READINGS)
def test_released_checkpoints_read_as_they_did(name):
    recognizer = Recognizer.load(FIXTURES / f"{name}.safetensors")
    for picture, expected in READINGS[name].items():
        (reading,) = recognizer.read(FIXTURES / picture, top=2)
        assert [guess.text for guess in reading.alternatives] == [text for text, _ in expected]
        confidences = [guess.confidence for guess in reading.alternatives]
        # The search of format 1's release was itself up to 0.007 from the exact figure.
        assert confidences == pytest.approx([p for _, p in expected], abs=0.008)


def rewritten(change=lambda header, tensors: None, version="1"):
    source = FIXTURES / "linear.safetensors"
    with safe_open(source, "pt") as file:
        header, tensors = json.loads(file.metadata()["header"]), load_file(source)
    change(header, tensors)
    save_file(tensors, "m", {"crfocr_format": version, "header": json.dumps(header)})


def huge(header, tensors):
    letters = "".join(map(chr, range(0x4E00, 0x4E00 + 8000)))
    header["architecture"].update(alphabet=letters, features=["pixel-pair"])


FAULTS = {
    "cut short": lambda: Path("m").write_bytes((FIXTURES / "linear.safetensors").read_bytes()[:-9]),
    "not a crfocr checkpoint": lambda: torch.save({"weights": torch.ones(3)}, "m"),
    "another program": lambda: save_file({"weights": torch.ones(3)}, "m"),
    "newer crfocr": lambda: rewritten(version="3"),
    "no such checkpoint": lambda: None,
    "the limit is 65,000,000": lambda: rewritten(huge),
    "tensors and header differ": lambda: rewritten(lambda _, t: t.pop("model.pair.weight")),
    "less than or equal to 128": lambda: rewritten(
        lambda h, _: h["architecture"]["preprocess"].update(height=10**6)
    ),
    "unknown feature 'os.system'": lambda: rewritten(
        lambda h, _: h["architecture"].update(features=["os.system"])
    ),
    "not finite": lambda: rewritten(lambda _, t: t["model.pair.weight"].fill_(torch.nan)),
    "points outside": lambda: rewritten(lambda _, t: t["ngram.target"].fill_(10**9)),
    "without end": lambda: rewritten(lambda _, t: t["ngram.fallback"].fill_(0)),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_bad_checkpoint_gets_one_line(run, message):
    FAULTS[message]()
    code, out, err = run("predict", FIXTURES / "word.png", "--checkpoint", "m")
    assert (code, out, err.count("\n")) == (1, "", 1)
    assert err.startswith("error: m: ") and message in err
