"""The two small networks on top of PaddleOCR's: the correction and the guard.

Each is written once for torch, which trains it, and for numpy, which reads with it. Both take
the columns of strings that lie end to end: (positions, pooled values + hidden values).
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from crfocr.image.framer import FramePixels
from crfocr.language.automaton import Indices, Weights

Shapes = dict[str, tuple[int, ...]]
TEXT, EMPTY, SPOILED = range(3)
"""What the guard tells apart."""
KEPT = 0.75
"""The share of the correction that reading applies. The whole of it overfits a hundred labels."""
_MIXERS, _WIDTH, _GUARD_WIDTH = 2, 128, 64
_REACH = 3  # columns on each side that a mixer sees
_HIDDEN_GAIN, _HEAD_GAIN, _STROKE_GAIN = 4, 0.1, 20  # so that one learning rate suits all weights
_GRAIN = 0.1  # lest the noise of empty paper be magnified into strokes


def correction_shapes(pooled: int, hidden: int, labels: int) -> Shapes:
    return {
        "pooled": (pooled, _WIDTH),
        "hidden": (hidden, _WIDTH),
        "near": (_MIXERS, 2 * _REACH + 1, _WIDTH),
        "up": (_MIXERS, _WIDTH, 2 * _WIDTH),
        "down": (_MIXERS, 2 * _WIDTH, _WIDTH),
        "out": (_WIDTH, hidden),
        "head": (labels, hidden),
    }


def guard_shapes(pooled: int, hidden: int, height: int) -> Shapes:
    return {
        "pooled": (pooled, _GUARD_WIDTH),
        "hidden": (hidden, _GUARD_WIDTH),
        "strokes": (height, _GUARD_WIDTH),
        "bias": (1, _GUARD_WIDTH),
        "out": (_GUARD_WIDTH, 3),
    }


def corrected[Table: Any](
    hidden: Table,
    head: Table,
    columns: Table,
    lengths: Indices,
    weights: Mapping[str, Table],
    share: float,
) -> Table:
    """The emissions of the frozen `head`, once column mixers have changed it and its input."""
    ends = lengths.cumsum()
    first, last = (ends - lengths).repeat(lengths), (ends - 1).repeat(lengths)
    around = np.arange(ends[-1])[:, None] + np.arange(-_REACH, _REACH + 1)
    neighbours = around.clip(first[:, None], last[:, None])
    x = _projected(columns, weights)
    for near, up, down in zip(weights["near"], weights["up"], weights["down"], strict=True):
        mixed = _standardised(x + (x[neighbours] * near).sum(1))
        x = x + (mixed @ up).clip(0) @ down
    changed = hidden + share * _HIDDEN_GAIN * x @ weights["out"]
    own = share * _HEAD_GAIN * _standardised(changed) @ weights["head"].T
    emissions: Table = changed @ head[:, :-1].T + head[:, -1] + own
    return emissions


def guard_input(columns: Weights, frames: FramePixels) -> Weights:
    """Adds how strongly a stroke runs through each row of a frame: PaddleOCR overlooks those."""
    filled = np.abs(frames).max(1, keepdims=True) > 0  # else it is padding
    greys = frames.astype(np.float32)
    paper = np.median(greys.swapaxes(1, 2)[filled[:, 0]]) if filled.any() else 0
    ink = np.abs(greys - paper) * filled
    across = np.maximum(ink, np.roll(ink, 1, axis=1)).min(2) / (ink.max() + _GRAIN)
    # Few letters have a stroke that goes on into both neighbours, at about the same height.
    near = np.max([np.roll(across, rows, axis=1) for rows in (-1, 0, 1)], axis=0)
    strokes = np.min([across, np.roll(near, 1, axis=0), np.roll(near, -1, axis=0)], axis=0)
    return np.hstack([columns, strokes], dtype=columns.dtype)


def guard_scores[Table: Any](inputs: Table, weights: Mapping[str, Table]) -> Table:
    """(positions, 3). Their mean over a string says how much it looks like each kind."""
    columns, strokes = inputs[:, : -len(weights["strokes"])], inputs[:, -len(weights["strokes"]) :]
    x = _projected(columns, weights) + _STROKE_GAIN * strokes @ weights["strokes"] + weights["bias"]
    scores: Table = x.clip(0) @ weights["out"]
    return scores


def _projected(columns: Any, weights: Mapping[str, Any]) -> Any:
    """The two kinds of value differ sevenfold in size."""
    pooled, hidden = columns[:, : len(weights["pooled"])], columns[:, len(weights["pooled"]) :]
    return _standardised(pooled) @ weights["pooled"] + _standardised(hidden) @ weights["hidden"]


def _standardised(x: Any) -> Any:
    centred = x - x.mean(1)[:, None]
    return centred / ((centred * centred).mean(1)[:, None] + 1e-5) ** 0.5
