"""What the optimisers minimise: summed negative log-likelihood plus an L2 penalty."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from crfocr.alphabet import UNREADABLE
from crfocr.crf.scores import Scores
from crfocr.data.sample import Example
from crfocr.model.feature import Batch
from crfocr.model.model import Model
from crfocr.model.torch_scorer import TorchScorer
from crfocr.reading.batching import batched
from crfocr.training.processes import Processes

_NEVER = -1e4  # log-odds


class Labelled(NamedTuple):
    batch: Batch
    labels: Tensor
    counts: list[int]
    unreadable: list[bool]


def labelled(model: Model, examples: Sequence[Example]) -> Labelled:
    labels, counts = model.alphabet.encode([example.text for example in examples])
    batch = model.batch([example.frames for example in examples])
    unreadable = [example.text == UNREADABLE for example in examples]
    return Labelled(batch, torch.from_numpy(labels).to(model.device), counts.tolist(), unreadable)


def in_batches(model: Model, examples: Iterable[Example]) -> Iterator[list[Example]]:
    """Of like length, so that lines can go through a network together."""
    ordered = sorted(examples, key=lambda example: -len(example.frames))
    sized = ((example, len(example.frames), example.frames.size) for example in ordered)
    return map(list, batched(sized, TorchScorer(model).values_a_frame, TorchScorer.batch_values))


@dataclass
class Objective:
    model: Model
    examples: list[Example]
    l2: float
    processes: Processes
    tuning: bool
    absent: str = ""
    """Letters that the model knows and the new data lacks. Their transitions stay as they are."""

    def __post_init__(self) -> None:
        self.parameters = list(self.model.parameters())
        self.letters = sum(len(example.text) for example in self.examples)
        # In tuning, the penalty pulls towards the old weights rather than towards 0.
        self.anchors = [
            weights.detach().clone() if self.tuning else torch.zeros_like(weights)
            for weights in self.parameters
        ]
        self.held = torch.zeros(self.model.shape.labels, dtype=torch.bool, device=self.model.device)
        self.held[self.model.alphabet.encode([self.absent])[0]] = True

    def loss(self, examples: Labelled, transitions: bool = True, guide: float = 0) -> Tensor:
        whole: Scores[Tensor] = self.model(examples.batch)
        scores = whole.weighted(1, transitions)
        if self.absent and (links := scores.transitions) is not None:
            links = torch.where(self.held[:, None] | self.held, links.detach(), links)
            scores = replace(scores, transitions=links)
        batch, labels, counts, unreadable = examples
        log_p = self.model.topology.log_prob(scores, batch.packing, labels, counts)
        if any(unreadable) and whole.independent:
            # Any frame may say so, and the others what they see. If those had to be blank,
            # struck-out letters would teach a network to drop the letters that it doubts.
            odds = log_odds(scores.emissions, self.model.alphabet.letters.index(UNREADABLE))
            strings = list(odds.split(batch.packing.lengths.tolist()))
            said = in_any_frame(pad_sequence(strings, padding_value=_NEVER))
            log_p = torch.where(torch.tensor(unreadable, device=log_p.device), said, log_p)
        loss = -log_p.sum(dtype=torch.float64)
        return loss + guide * _evenly_spaced(scores.emissions, examples) if guide else loss

    def gradient(self, losses: Iterable[Tensor], share: float = 1.0) -> tuple[float, list[Tensor]]:
        """All processes' `losses` plus `share` of the penalty, and the gradient of that."""
        value = torch.zeros(1, dtype=torch.float64, device=self.model.device)
        self.model.zero_grad()
        for loss in losses:
            loss.backward()
            value += loss.detach()
        gradient = [torch.zeros_like(x) if x.grad is None else x.grad for x in self.parameters]
        self.processes.all_reduce([value, *gradient])
        if self.l2:
            for part, distance in zip(gradient, self._distances(), strict=True):
                value += share * self.l2 * _squared_norm(distance)
                part.add_(distance, alpha=2 * share * self.l2)
        return float(value), gradient

    @torch.no_grad()
    def value(self) -> float:
        """On all of the examples, undistorted, by this process alone."""
        self.model.eval()
        batches = (labelled(self.model, part) for part in in_batches(self.model, self.examples))
        losses = sum(float(self.loss(batch)) for batch in batches)
        return losses + self.penalty()

    def penalty(self) -> float:
        return self.l2 * sum(_squared_norm(x) for x in self._distances())

    def point(self) -> Tensor:
        """All weights of the model, as one vector."""
        return torch.cat([weights.detach().flatten() for weights in self.parameters])

    def place(self, point: Tensor) -> None:
        """Give the model these weights."""
        parts = point.split([weights.numel() for weights in self.parameters])
        for weights, part in zip(self.parameters, parts, strict=True):
            weights.detach().copy_(part.view(weights.shape))

    def _distances(self) -> list[Tensor]:
        pairs = zip(self.parameters, self.anchors, strict=True)
        return [weights.detach() - anchor for weights, anchor in pairs]


def _squared_norm(tensor: Tensor) -> float:
    return float(tensor.square().sum(dtype=torch.float64))


def log_odds(emissions: Tensor, label: int) -> Tensor:
    others = torch.cat([emissions[..., :label], emissions[..., label + 1 :]], -1)
    return emissions[..., label] - others.logsumexp(-1)


def in_any_frame(odds: Tensor) -> Tensor:
    """log p that a label with these log-odds, (frames, strings), is said at least once."""
    # Summed over the first frame to say it. As p = odds * (1 - p), the product may include that.
    return (odds + functional.logsigmoid(-odds).cumsum(0)).logsumexp(0)


def _evenly_spaced(emissions: Tensor, examples: Labelled) -> Tensor:
    """The loss if the letters of each uncut line stood at equal steps across its ink.

    A network that knows no letter yet can settle on guessing whole strings at the margins, and
    never look at the ink. A few steps of this rough guess start it on the letters instead.
    """
    frames, lengths = examples.batch.frames, examples.batch.packing.lengths.tolist()
    rows = torch.arange(len(frames), device=frames.device).split(lengths)
    contrasts = (frames.amax((1, 2)) - frames.amin((1, 2))).split(lengths)
    centres = []
    for line, contrast, count in zip(rows, contrasts, examples.counts, strict=True):
        inked = line[contrast >= contrast.max() / 2]
        steps = (torch.arange(count, device=line.device) + 0.5) / count
        centres.append(inked[0] + (steps * (inked[-1] - inked[0] + 1)).long())
    return functional.cross_entropy(emissions[torch.cat(centres)], examples.labels, reduction="sum")
