"""Figures that others published for the same data."""

import numpy as np
import pytest
import torch

from crfocr import Chain, train
from crfocr.data.sources import read_labelled


def padded(rows):
    return torch.nn.utils.rnn.pad_sequence(list(map(torch.as_tensor, rows)), batch_first=True)


def test_the_minimum_of_taskar_linear(linear_run):
    assert linear_run.metrics["objective"] == pytest.approx(17_636.8, rel=1e-4)
    assert linear_run.metrics["test"]["letter_accuracy"] == pytest.approx(0.879, abs=0.002)
    assert linear_run.metrics["test"]["word_accuracy"] == pytest.approx(0.581, abs=0.007)
    assert linear_run.metrics["epochs"] < 30  # a poor start or preconditioner takes 35 and more


def test_uic_decoding(reference):
    numbers = torch.from_numpy(np.loadtxt(reference / "uic" / "decode_input.txt"))
    x, w, t = numbers.split([100 * 128, 26 * 128, 26 * 26])
    chain = Chain((x.view(100, 128) @ w.view(26, 128).T)[None], t.view(26, 26).T)
    best = chain.viterbi()
    assert (best[0] + 1).tolist() == np.loadtxt(reference / "uic" / "decode_output.txt").tolist()
    score = chain.log_prob(best) + chain.log_partition()
    assert score.item() == pytest.approx(200.18515048829, abs=1e-9)


def test_uic_likelihood_and_gradient(reference):
    samples = list(read_labelled(reference / "uic" / "train.txt.gz"))
    weights = torch.from_numpy(np.loadtxt(reference / "uic" / "model.txt")).requires_grad_()
    w, t = weights.split([26 * 128, 26 * 26])
    pixels = padded(sample.writing.ink.reshape(-1, 128) / 255 for sample in samples)
    labels = padded([ord(letter) - ord("a") for letter in sample.text] for sample in samples)
    lengths = [len(sample.text) for sample in samples]
    mean = Chain(pixels @ w.view(26, 128).T, t.view(26, 26).T, lengths).log_prob(labels).mean()
    mean.backward()
    assert mean.item() == pytest.approx(-31.288437439649, abs=1e-9)
    assert np.allclose(weights.grad, np.loadtxt(reference / "uic" / "gradient.txt"), atol=1e-8)


def test_umass_course(reference):
    folder, letters = reference / "umass-course", "etainoshrd"
    samples = list(read_labelled(folder / "data" / "test_words.txt"))
    w, t = (
        torch.from_numpy(np.loadtxt(folder / "model" / f"{x}-params.txt"))
        for x in ("feature", "transition")
    )
    rows = padded(
        1 - sample.writing.ink.swapaxes(1, 2).reshape(-1, 320) / 255 for sample in samples
    )
    chain = Chain(rows @ w[:, 1:].T + w[:, 0], t, [len(sample.text) for sample in samples])
    expected = [78.3196023798, 63.2896723602, 82.4869987360]
    assert chain.log_partition()[:3].tolist() == pytest.approx(expected, abs=1e-9)
    read = ["".join(letters[k] for k in row if k >= 0) for row in chain.viterbi()[:3]]
    assert read == ["trre", "net", "trehd"]
    right = [
        letters[label] == letter
        for sample, row in zip(samples, chain.marginals().argmax(2), strict=True)
        for label, letter in zip(row, sample.text, strict=False)
    ]
    assert (sum(right), len(right)) == (971, 1085)


def test_textbook_is_level_with_the_reference_implementation(reference):
    from crfocr.config import load_config

    paths = [f"data.{part}={reference / 'umass-words' / part}" for part in ("train", "test")]
    figures = train(load_config("textbook", paths)).metrics["test"]
    assert figures["letter_accuracy"] > 0.965 and figures["word_accuracy"] > 0.84
