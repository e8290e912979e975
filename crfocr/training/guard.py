"""Fits the guard, which says what PaddleOCR cannot: that a picture is empty, or unreadable."""

from collections.abc import Iterable

import numpy as np
import torch
from torch.nn import functional

from crfocr.alphabet import UNREADABLE
from crfocr.data.sample import Example
from crfocr.model.paddle_layers import EMPTY, SPOILED, TEXT, guard_input, guard_scores
from crfocr.model.paddle_network import PaddleNetwork
from crfocr.model.tensor_file import Arrays

_STRINGS_A_STEP = 64
_DROPOUT, _WEIGHT_DECAY = 0.2, 0.1


def fitted_guard(
    start: Arrays,
    network: PaddleNetwork,
    examples: Iterable[Example],
    steps: int,
    lr: float,
    spoiled: float = 1,
) -> Arrays:
    """A spoiled picture counts `spoiled` times as much as another."""
    labelled = [(guard_input(network.remembered(x.frames), x.frames), x.text) for x in examples]
    weights = {name: torch.tensor(x, requires_grad=True) for name, x in start.items()}
    kinds = torch.tensor([{"": EMPTY, UNREADABLE: SPOILED}.get(x, TEXT) for _, x in labelled])
    counts = torch.ones(3)
    counts[SPOILED] = spoiled
    optimizer = torch.optim.AdamW(weights.values(), lr, weight_decay=_WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
    random = np.random.default_rng(0)
    for _ in range(steps):
        chosen = random.integers(len(labelled), size=_STRINGS_A_STEP).tolist()
        strings = [labelled[index][0] for index in chosen]
        columns = np.concatenate(strings, dtype=np.float32)
        columns *= random.random(columns.shape, np.float32) > _DROPOUT
        scores = guard_scores(torch.from_numpy(columns), weights)
        means = torch.stack([x.mean(0) for x in scores.split(list(map(len, strings)))])
        optimizer.zero_grad()
        functional.cross_entropy(means, kinds[chosen], counts).backward()
        optimizer.step()
        schedule.step()
    return {name: x.detach().numpy() for name, x in weights.items()}
