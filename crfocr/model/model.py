"""The sum of a list of features, as a torch module."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from crfocr.alphabet import Alphabet
from crfocr.crf.packing import Packing
from crfocr.crf.scores import Scores
from crfocr.errors import UsageError
from crfocr.image.framer import FramePixels
from crfocr.model import conv, indicators, paddle  # noqa: F401  (they register their features)
from crfocr.model.architecture import Architecture
from crfocr.model.feature import Batch, Shape, build


class Model(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.alphabet = Alphabet(architecture.alphabet)
        self.topology = architecture.framer.topology
        self.shape = Shape(
            architecture.labels,
            *architecture.seen_size,
            self.topology.blanks,
            architecture.network,
            architecture.alphabet,
            architecture.frozen,
        )
        self.features = {name: build(name, self.shape) for name in architecture.features}
        for name, feature in self.features.items():
            self.add_module(name, feature)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def has_network(self) -> bool:
        return any(feature.is_network for feature in self.features.values())

    def arrays(self) -> dict[str, NDArray[Any]]:
        """A copy of the weights, as a checkpoint holds them."""
        return {name: x.cpu().numpy().copy() for name, x in self.state_dict().items()}

    def load_arrays(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})

    def batch(self, strings: Sequence[FramePixels]) -> Batch:
        frames = torch.from_numpy(np.concatenate(strings)).to(self.device)
        lengths = np.fromiter(map(len, strings), np.int64, len(strings))
        values = frames.float().mul_(1 / self.architecture.framer.unit)
        return Batch(values, Packing(lengths, self.device))

    def view(self, batch: Batch) -> Batch:
        """The batch as the features see it."""
        if not self.architecture.pool:
            return batch
        pooled = functional.avg_pool2d(batch.frames[:, None], 2, ceil_mode=True)
        return replace(batch, frames=pooled[:, 0])

    def forward(self, batch: Batch) -> Scores[Tensor]:
        batch = self.view(batch)
        total = sum((feature(batch) for feature in self.features.values()), Scores[Tensor]())
        if total.emissions is not None and total.emissions.ndim == 2:
            return total
        zeros = batch.frames.new_zeros(batch.frames.shape[0], self.shape.labels)
        return total + Scores(emissions=zeros)


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name.startswith("cuda") and not torch.cuda.is_available():
        raise UsageError("device cuda: torch finds no GPU here")
    return torch.device(name)
