from pathlib import Path

import pytest

from crfocr.config import dump_config, load_config


def test_values_mean_what_was_written():
    Path("c.yaml").write_bytes(
        b"\xef\xbb\xbfdata:\r\n  train: no\r\n  alphabet: 01234567\r\ntraining: {lr: 1e-3}\r\n"
    )
    config = load_config("c.yaml")
    assert (config.data.alphabet, config.training.lr) == ("01234567", 0.001)
    assert config.data.train == [Path("no").resolve()]
    Path("again.yaml").write_text(dump_config(config))
    assert load_config("again.yaml").model_dump() == config.model_dump()


def test_paths_follow_the_file_but_overrides_the_working_directory(tmp_path):
    Path("sub").mkdir()
    Path("sub/c.yaml").write_text("data: {train: a}\ncontext: {source: words.txt}")
    config = load_config("sub/c.yaml", ["data.test=b", "model.features=[pixel, pair]"])
    assert (config.data.train, config.data.test) == ([tmp_path / "sub/a"], tmp_path / "b")
    assert config.context.source == tmp_path / "sub/words.txt"
    assert config.model.features == ["pixel", "pair"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("data: {train: a}\ntraining: {epoch: 3}", "did you mean 'training.epochs'"),
        ("data: {train: a}\nlr: 3", "did you mean 'training.lr'"),
        ("data: {train: a, validation: 2}", "data.validation is '2': input should be less than"),
        ("data: {train: a}\ntraining: {lr: nan}", "training.lr"),
        ("data: {train: a}\ndata: {train: b}", "c.yaml:2: 'data' is set twice"),
        ("data:\n\ttrain: a", "c.yaml:2"),
        ("data: a", "data must hold"),
        ("training: {seed: 1}", "data.train is required"),
        ("data: {train: a}\nmodel: {features: [pixle]}", "did you mean 'pixel'"),
        ("", "must hold"),
        ("data: {train: ~a, cells: 0}", "data.cells"),
    ],
)
def test_a_wrong_config_exits_2_before_any_work(run, text, message):
    Path("c.yaml").write_text(text)
    code, out, err = run("train", "--config", "c.yaml")
    assert (code, out) == (2, "") and message in err and err.count("\n") == 1
    assert not list(Path().glob("runs/*"))


def test_a_misspelt_name_gets_the_nearest(run):
    assert "did you mean 'english'" in run("train", "--config", "englsh").err
