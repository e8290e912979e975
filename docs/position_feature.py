"""A feature of your own: a weight for each pair of labels at each of the first positions."""

import torch

import crfocr

POSITIONS = 8


@crfocr.register("pair-at-position")
class PairAtPosition(crfocr.Feature):
    def __init__(self, shape):
        super().__init__(shape)
        self.weight = torch.nn.Parameter(torch.zeros(POSITIONS, shape.labels, shape.labels))

    def forward(self, batch):
        # transitions[i, previous, label] is the weighted f(previous, label, x, i).
        # x is batch.frames: (positions, height, width).
        return crfocr.Scores(transitions=self.weight[batch.positions.clamp(max=POSITIONS - 1)])
