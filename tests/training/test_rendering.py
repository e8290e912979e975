"""Training from fonts, with no labelled picture."""

import re
from pathlib import Path

import matplotlib
import numpy as np
import pytest
import torch

import crfocr
from crfocr import examples
from crfocr.config import RenderConfig
from crfocr.image.line_framer import new_line_framer
from crfocr.training import synthetic
from crfocr.training.muon import orthogonalised
from crfocr.training.recipes import LineRecipe
from crfocr.training.stream import Stream

FONT = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")


def test_a_script_that_base_lacks():
    render = {"fonts": FONT, "pattern": "[ЖЯФ]{2,3}", "pictures": 400, "clutter": 0.3}
    data = {"render": render, "alphabet": "ЖЯФ", "validation": 0.02}
    result = crfocr.train({"data": data, "training": {"epochs": 4, "batch_size": 8}})
    texts, random = ["ЖЯ", "ФЖЯ", "ЯФ"], np.random.default_rng(0)
    readings = result.recognizer.read([examples.photograph(text, random) for text in texts])
    assert [reading.text for reading in readings] == texts


@pytest.mark.parametrize("pattern", [r"[А-Я]{2} \d{4}", r"\d+", "yes|no|[a-c]{9}x?"])
def test_texts_match_their_pattern(pattern):
    texts = synthetic.texts_to_render(RenderConfig(pattern=pattern), None)
    assert all(re.fullmatch(pattern, text) for text in texts) and len(set(texts)) > 1000


def test_workers_make_the_same_batches():
    settings = RenderConfig(fonts=[FONT], pictures=1030)
    sources = [synthetic.rendered(settings, ["a", "bc"], "abc", new_line_framer())]
    streams = (Stream([], sources, LineRecipe(), None, 0, workers) for workers in (0, 1))
    alone, helped = ([x.frames.tobytes() for b in s.batches(1) for x in b] for s in streams)
    assert alone == helped and len(alone) == 1030


@pytest.mark.parametrize("shape", [(8, 40), (40, 8)])
def test_muon_keeps_the_singular_vectors_and_levels_their_values(shape):
    matrix = torch.randn(shape) * torch.linspace(0.2, 5, shape[1])
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    values = left.T @ orthogonalised(matrix) @ right.T
    assert torch.allclose(values, values.diagonal().diag(), atol=1e-4)
    assert ((values.diagonal() - 1).abs() < 0.35).all()
