"""What both optimisers minimise: summed negative log-likelihood plus an L2 penalty."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from crfocr.crf import Tables
from crfocr.data import Sample
from crfocr.features import Batch
from crfocr.model import Model
from crfocr.training.team import Team


class Labelled(NamedTuple):
    batch: Batch
    labels: Tensor
    counts: list[int]


def labelled(model: Model, samples: Sequence[Sample]) -> Labelled:
    labels, counts = model.alphabet.encode([sample.text or "" for sample in samples])
    batch = Batch.of([sample.pixels for sample in samples], model.device)
    return Labelled(batch, torch.from_numpy(labels).to(model.device), counts.tolist())


def in_batches(model: Model, samples: Sequence[Sample]) -> Iterator[list[Sample]]:
    """Of like length, so that lines can go through a network together."""
    ordered = sorted(samples, key=lambda sample: -len(sample.pixels))
    return model.batches((sample, len(sample.pixels), sample.pixels.size) for sample in ordered)


@dataclass
class Objective:
    model: Model
    samples: list[Sample]
    l2: float
    team: Team
    tuning: bool
    absent: str = ""
    """Letters that the model knows and the new data lacks. Their transitions stay as they are."""

    def __post_init__(self) -> None:
        self.parameters = list(self.model.parameters())
        self.letters = sum(len(sample.text or "") for sample in self.samples)
        # In tuning, the penalty pulls towards the old weights rather than towards 0.
        self.anchors = [weights.detach() * self.tuning for weights in self.parameters]
        self.held = torch.zeros(self.model.shape.labels, dtype=torch.bool, device=self.model.device)
        self.held[self.model.alphabet.encode([self.absent])[0]] = True

    def loss(self, examples: Labelled, transitions: bool = True, guide: float = 0) -> Tensor:
        tables: Tables = self.model(examples.batch).weighted(1, transitions)
        if self.absent and (links := tables.transitions) is not None:
            tables.transitions = torch.where(self.held[:, None] | self.held, links.detach(), links)
        loss = -tables.log_prob(examples.labels, examples.counts).sum(dtype=torch.float64)
        return loss + guide * _evenly_spaced(tables, examples) if guide else loss

    def gradient(self, losses: Iterator[Tensor], share: float = 1.0) -> tuple[float, list[Tensor]]:
        """The team's summed `losses` plus `share` of the penalty, and the gradient of that."""
        value = torch.zeros(1, dtype=torch.float64, device=self.model.device)
        self.model.zero_grad()
        for loss in losses:
            loss.backward()
            value += loss.detach()
        gradient = [torch.zeros_like(x) if x.grad is None else x.grad for x in self.parameters]
        self.team.add_up([value, *gradient])
        if self.l2:
            for part, distance in zip(gradient, self._distances(), strict=True):
                value += share * self.l2 * _squared_norm(distance)
                part.add_(distance, alpha=2 * share * self.l2)
        return float(value), gradient

    @torch.no_grad()
    def value(self) -> float:
        """On all of the samples, undistorted, by this process alone."""
        self.model.eval()
        batches = (labelled(self.model, part) for part in in_batches(self.model, self.samples))
        losses = sum(float(self.loss(batch)) for batch in batches)
        return losses + self.l2 * sum(_squared_norm(x) for x in self._distances())

    def _distances(self) -> list[Tensor]:
        return [
            x.detach() - anchor for x, anchor in zip(self.parameters, self.anchors, strict=True)
        ]


def _squared_norm(tensor: Tensor) -> float:
    return float(tensor.square().sum(dtype=torch.float64))


def _evenly_spaced(tables: Tables, examples: Labelled) -> Tensor:
    """The loss if the letters of each uncut line stood at equal steps across its ink.

    A network that knows no letter yet can settle on guessing whole strings at the margins, and
    never look at the ink. A few steps of this rough guess start it on the letters instead.
    """
    lengths, inked = tables.packing.lengths.tolist(), examples.batch.frames.amax((1, 2)) > 0.4
    frames, centres = torch.arange(len(inked), device=inked.device), []
    for line, ink, count in zip(
        frames.split(lengths), inked.split(lengths), examples.counts, strict=True
    ):
        line = line[ink] if ink.any() else line
        steps = (torch.arange(count, device=line.device) + 0.5) / count
        centres.append(line[0] + (steps * (line[-1] - line[0] + 1)).long())
    return functional.cross_entropy(
        tables.emissions[torch.cat(centres)], examples.labels, reduction="sum"
    )
