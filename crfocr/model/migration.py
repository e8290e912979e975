"""Turns a file of format 1 into the two files of format 2: a checkpoint and its provenance.

Format 1 stated neither its networks nor its framers, so they stand here as they then were.
"""

import json
import math
from typing import Any

import numpy as np

from crfocr.model.tensor_file import Arrays, TensorFile, under

Json = dict[str, Any]
_DISCOUNT = 0.85
_REHEARSED_LETTERS = 5


def checkpoint_of_format_1(file: TensorFile) -> TensorFile:
    header = json.loads(file.header)
    old, frames = header["architecture"], header["architecture"]["preprocess"]
    size = {"height": frames["height"], "width": frames["width"]}
    if frames["cut"]:
        framer = {"kind": "glyphs", **size, "fill": frames["fill"], "cells": frames["cells"]}
        network = _glyph_network(math.ceil(max(size.values()) / (2 if old["pool"] else 1)))
    else:
        framer, network = {"kind": "ink-line", **size}, _line_network(frames["height"])
    architecture = {
        "alphabet": old["alphabet"],
        "framer": framer,
        "features": old["features"],
        "network": network if "conv" in old["features"] else None,
        "pool": old["pool"],
    }
    new = {
        "architecture": architecture,
        "calibration": header["weights"],
        "context": header["context"],
        "history": header["provenance"]["history"],
    }
    return TensorFile(file.arrays, json.dumps(new))


def provenance_of_format_1(file: TensorFile) -> TensorFile:
    header = json.loads(file.header)
    test, folds = header["provenance"]["test"], header["provenance"]["test_folds"]
    texts, arrays = _strings_of_exemplars(header, under("exemplar", file.arrays))
    new = {
        "test": test and {"paths": [test], "folds": folds, "dealt_in_turn": True},
        "texts": {"rehearsal": texts, "held_out": []},
        "private_ngram": _is_of_labels(header["context"], file.arrays),
    }
    return TensorFile({"seen": file.arrays["seen"], **arrays}, json.dumps(new))


def _block(channels: int, size: tuple[int, int] = (3, 3), pool: Any = None) -> list[Json]:
    return [
        {"kind": "conv", "channels": channels, "size": size},
        *([{"kind": "max-pool", "size": pool}] if pool else []),
        {"kind": "batch-norm"},
        {"kind": "relu"},
    ]


def _glyph_network(side: int) -> Json:
    shrink = math.ceil(side / 32)
    layers = [
        {"kind": "average-pool", "size": (shrink, shrink)},
        *_block(32),
        *_block(32, pool=(2, 2)),
        *_block(64),
        *_block(64, pool=(2, 2)),
        {"kind": "flatten"},
        {"kind": "linear", "channels": 256},
        {"kind": "layer-norm"},
        {"kind": "relu"},
        {"kind": "dropout", "rate": 0.2},
    ]
    return {"sees": "frame", "layers": layers}


def _line_network(height: int) -> Json:
    layers = [
        *_block(16, pool=(2, 2)),
        *_block(32, pool=(2, 2)),
        *_block(64),
        *_block(64, pool=(2, 1)),
        *_block(96),
        *_block(96, pool=(math.ceil(height / 8), 1)),
        *_block(160, (1, 1)),
        {"kind": "residual", "inner": [*_block(160, (1, 3)), {"kind": "dropout", "rate": 0.15}]},
    ]
    return {"sees": "line", "layers": layers}


def _strings_of_exemplars(header: Json, arrays: Arrays) -> tuple[list[str], Arrays]:
    """It kept single letters. Random strings of them serve as examples."""
    letters = header["exemplars"]
    if not letters:
        return [], {}
    pictures = np.split(arrays["frames"], arrays["lengths"].cumsum()[:-1])
    # A line needs room for a blank after each letter.
    spare = 0 if header["architecture"]["preprocess"]["cut"] else _REHEARSED_LETTERS // 2 + 1
    picks = np.random.default_rng(0).integers(len(letters), size=(len(letters), _REHEARSED_LETTERS))
    strings = [
        np.pad(np.concatenate([pictures[i] for i in row]), ((spare, spare), (0, 0), (0, 0)))
        for row in picks
    ]
    return ["".join(letters[i] for i in row) for row in picks], {
        "rehearsal.frames": np.concatenate(strings),
        "rehearsal.lengths": np.array(list(map(len, strings))),
    }


def _is_of_labels(context: Json, arrays: Arrays) -> bool:
    """Whether the n-gram may be of the labels: it counted no more strings than they gave.

    A state's backoff is the discount times its arcs over its count, so the counts can be had back.
    """
    if "ngram" not in context:
        return False
    ngram, prior, start = under("ngram", arrays), under("prior", arrays), context["ngram"]
    if start == 0:  # single letters tell nothing
        return False
    strings = _DISCOUNT * np.diff(ngram["first_arc"])[start] / np.exp(ngram["backoff"][start])
    most_symbols = _DISCOUNT / np.exp(prior["backoff"][0])  # exact if they had every letter
    labels = np.exp(prior["final"][0]) * most_symbols + 1
    return bool(strings <= 2 * labels)  # `drop_first` made two strings of each
