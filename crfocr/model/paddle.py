"""PaddleOCR's network as a feature. It stays frozen, and a correction learns on top of it."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from crfocr.crf.scores import Scores
from crfocr.errors import UsageError
from crfocr.files import PADDLE
from crfocr.model.feature import Batch, Feature, Shape, register, weights
from crfocr.model.paddle_layers import KEPT, corrected, correction_shapes, guard_shapes
from crfocr.model.workers import Workers

_DROPOUT = 0.5  # of what the mixers see


@register(PADDLE)
class Paddle(Feature):
    head: Tensor

    def __init__(self, shape: Shape) -> None:
        from crfocr.model.paddle_network import network_of

        super().__init__(shape)
        if shape.frozen is None:
            raise UsageError(f"the feature '{PADDLE}' comes with its model: give --init {PADDLE}")
        self.network = network = network_of(shape.frozen)
        self.register_buffer("head", torch.from_numpy(network.head(shape.letters)), False)
        sizes = correction_shapes(network.pooled, network.hidden, shape.labels)
        self.correction = nn.ParameterDict({name: weights(*x) for name, x in sizes.items()})
        for name, matrix in self.correction.items():
            if name not in ("out", "head"):  # so the correction starts from 0
                nn.init.normal_(matrix, std=(3 * matrix.shape[-2]) ** -0.5)
        self.guard = nn.Module()  # fitted apart, and only carried along here
        for name, size in guard_shapes(network.pooled, network.hidden, shape.height).items():
            self.guard.register_buffer(name, torch.zeros(size))

    @property
    def is_network(self) -> bool:
        return True

    def forward(self, batch: Batch) -> Scores[Tensor]:
        lengths = batch.packing.lengths
        strings = np.split(batch.frames.cpu().numpy(), lengths.cumsum()[:-1])
        running = Workers(torch.get_num_threads()).start(self.network.remembered, strings)
        columns = torch.from_numpy(np.concatenate(running())).to(self.head)
        hidden = columns[:, self.network.pooled :]
        seen = functional.dropout(columns, _DROPOUT, self.training)
        share = 1 if self.training else KEPT
        return Scores(corrected(hidden, self.head, seen, lengths, dict(self.correction), share))
