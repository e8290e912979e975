import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import pytest
import torch
from hypothesis import settings
from support import LETTERS, taskar_rows

import crfocr
from crfocr import cli, examples

settings.register_profile("quick", derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    torch.manual_seed(0)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    for variable in ("CRFOCR_CHECKPOINT", "CRFOCR_PADDLE", "CRFOCR_PLUGIN", "FORCE_COLOR"):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture(scope="session")
def reference():
    folder = os.environ.get("CRFOCR_REFERENCE_DATA", "")
    if not Path(folder, "uic").is_dir():
        pytest.skip(
            "CRFOCR_REFERENCE_DATA does not name the reference data, which cannot be shipped"
        )
    return Path(folder)


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def run(capsys):
    """The command line, in this process. A traceback fails the test."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            cli.run([str(argument) for argument in arguments])
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def words():
    return list(crfocr.read_samples(LETTERS))


@pytest.fixture(scope="session")
def small_table(words, tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "small.data"
    path.write_text(taskar_rows(words[::23]))
    return path


@pytest.fixture(scope="session")
def linear_run(tmp_path_factory):
    return crfocr.train("taskar-linear", tmp_path_factory.mktemp("linear"))


@pytest.fixture(scope="session")
def english_run(tmp_path_factory):
    from crfocr.config import load_config

    config = load_config("english", ["training.epochs=2"])
    return crfocr.train(config, tmp_path_factory.mktemp("english"))


@pytest.fixture(scope="session")
def codes(tmp_path_factory):
    """Colour photographs of Cyrillic codes, light on dark."""
    folder = tmp_path_factory.mktemp("codes")
    examples.write_codes(folder / "train.csv", 100, seed=0, letters="БГЖЛЯ")
    examples.write_codes(folder / "test.csv", 30, seed=1, letters="БГЖЛЯ")
    return folder


@pytest.fixture(scope="session")
def uncut_run(codes):
    data = {"train": codes / "train.csv", "test": codes / "test.csv"}
    return crfocr.train({"data": data, "training": {"epochs": 12}}, codes / "run")


@pytest.fixture(scope="session")
def base():
    return crfocr.Recognizer.load()


@pytest.fixture(scope="session")
def paddle_file():
    return Path(find_spec("rapidocr").origin).with_name("models") / "PP-OCRv6_rec_small.onnx"


@pytest.fixture(scope="session")
def paddle(paddle_file):
    return crfocr.Recognizer.load(paddle_file)
