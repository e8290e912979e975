"""Fits the guard that ships for PP-OCRv6 small: `ship_guard.py SOURCES CHINESE_FONT`.

SOURCES is the folder that docs/base.md describes. Every picture is rendered.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
from rapid import MODEL

from crfocr.alphabet import UNREADABLE
from crfocr.data.render.renderer import Renderer
from crfocr.data.render.spoiling import spoil
from crfocr.data.render.texts import any_of, mixed_texts
from crfocr.image.paddle_framer import new_paddle_framer
from crfocr.model.paddle_checkpoint import GUARD
from crfocr.model.paddle_layers import guard_shapes
from crfocr.model.paddle_network import open_network
from crfocr.model.tensor_file import TensorFile
from crfocr.training.guard import fitted_guard
from crfocr.training.synthetic import ASCII, Framing, words

PICTURES, STEPS, LR = 12_000, 2500, 5e-3
WAYS = {"upside down": 32, "sideways": 6, "struck": 52, "stacked": 10}
LONGEST = 12  # letters


def examples(sources, chinese_font, letters):
    texts = mixed_texts(words(), ASCII)
    latin = Renderer(
        fonts=[sources / "print", sources / "segments"],
        hands=[sources / "hand"],
        ink=sorted(sources.glob("*.npz")),
        texts=lambda random: texts(random)[:LONGEST].strip(),
    )
    # So that the many strokes of Chinese and Japanese are not taken for a scribble.
    common = [x for x in letters if not x.isascii() and x.isalpha() and x.encode("gbk", "ignore")]
    chinese = Renderer(
        fonts=[chinese_font],
        texts=lambda random: "".join(any_of(common, random) for _ in range(random.integers(1, 6))),
        clutter=0.6,
    )
    empty = Renderer(fonts=[sources / "print"], texts=partial(any_of, [""]))
    shares = {latin: 0.56, chinese: 0.08, partial(spoiled, latin): 0.28, empty: 0.06, paper: 0.02}
    random = np.random.default_rng(0)
    for draw, share in shares.items():
        for _ in range(round(share * PICTURES)):
            yield Framing(draw, new_paddle_framer())(random)


def spoiled(renderer, random):
    while True:
        greys, text = renderer(random)
        if sum(map(str.isalnum, text)) > 1:  # one letter struck out may be another letter
            return spoil(greys, random, text, WAYS), UNREADABLE


def paper(random):
    size = 40, random.integers(40, 300)
    greys = random.normal(random.uniform(0, 255), random.exponential(4), size)
    return greys.clip(0, 255).astype(np.uint8), ""


def ship(sources, chinese_font):
    network, random = open_network(MODEL), np.random.default_rng(0)
    shapes = guard_shapes(network.pooled, network.hidden, new_paddle_framer().height)
    start = {
        name: np.float32(random.normal(0, (3 * x[0]) ** -0.5, x)) for name, x in shapes.items()
    }
    pictures = examples(sources, chinese_font, network.letters)
    TensorFile(fitted_guard(start, network, pictures, STEPS, LR), network.digest).save(GUARD)


if __name__ == "__main__":
    ship(*map(Path, sys.argv[1:]))
