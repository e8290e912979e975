"""Adam on distorted batches, with a running average of its weights as the result.

The average does what annealing the learning rate would, but needs no horizon. So the model after
any epoch is a finished one, and a run can be made longer without changing what it did so far.
"""

import copy
import itertools
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor, nn

from crfocr.checkpoint import prefixed, under
from crfocr.config import TrainingConfig
from crfocr.data import Sample
from crfocr.features.conv import Conv
from crfocr.training.augment import distort
from crfocr.training.objective import Objective, labelled

_WARM_UP, _GUIDED, _DECAY_STEPS = 100, 200, 500
_RECENCY = 8  # step t weighs t ** 8 in the average
_LETTERS_A_STEP, _LINES_A_STEP = 256, 16


class Adam:
    converged = False

    def __init__(self, objective: Objective, settings: TrainingConfig) -> None:
        self.objective, self.settings, self.steps = objective, settings, 0
        self.model = copy.deepcopy(objective.model).eval()
        self.networks = [x for x in objective.model.features.values() if isinstance(x, Conv)]
        inner = {weights for network in self.networks for weights in network.parameters()}
        gentle = 0.4 if objective.tuning else 1.0
        decay = 0 if objective.tuning else settings.weight_decay
        # Indicator weights are scores themselves, and have much further to go.
        paces = [(gentle, decay, True), (5.0, 0, False)]
        groups = [
            {"params": members, "pace": pace, "weight_decay": weight_decay}
            for pace, weight_decay, deep in paces
            if (members := [x for x in objective.parameters if (x in inner) == deep])
        ]
        self.optimizer = torch.optim.AdamW(groups, fused=True)

    def epoch(self, number: int, report: Callable[[float], None]) -> float:
        objective, settings, team = self.objective, self.settings, self.objective.team
        # Seeded anew, so that a resumed run needs no saved random state.
        random = np.random.default_rng([settings.seed, number])
        torch.manual_seed(int(random.integers(2**62)) + team.rank)
        objective.model.train()
        averages, latest = (list(m.state_dict().values()) for m in (self.model, objective.model))
        floats = [
            pair for pair in zip(averages, latest, strict=True) if pair[0].is_floating_point()
        ]

        norms = [x for x in objective.model.modules() if isinstance(x, nn.BatchNorm2d)]

        total, batches = 0.0, self._batches(random)
        for done, samples in enumerate(batches, 1):
            for norm in norms:  # so that short runs do not keep the statistics' arbitrary start
                norm.momentum = max(1 / (self.steps + 1), 0.1)
            # Half the time a network must read alone, or it would lean on the training words.
            linked = not self.networks or random.random() < 0.5
            losses = self._losses(list(team.share(samples)), linked)
            value, gradient = objective.gradient(losses, len(samples) / len(objective.samples))
            total += value
            if not np.isfinite(value):
                break
            self._step(gradient, objective.letters / len(batches))
            for average, weights in floats:
                average.lerp_(weights, (_RECENCY + 1) / (self.steps + _RECENCY))
            report(done / len(batches))
        return total

    def state(self) -> dict[str, Tensor]:
        state = {"steps": torch.tensor(self.steps), **prefixed("average", self.model.state_dict())}
        state |= prefixed("latest", self.objective.model.state_dict())
        for index, moments in self.optimizer.state_dict()["state"].items():
            state |= prefixed(str(index), moments)
        return {name: tensor.clone() for name, tensor in state.items()}

    def restore(self, state: dict[str, Tensor]) -> None:
        self.steps = int(state["steps"])
        self.model.load_state_dict(under("average", state))
        self.objective.model.load_state_dict(under("latest", state))
        weights = itertools.chain(*(group["params"] for group in self.optimizer.param_groups))
        for index, like in enumerate(weights):  # the fused kernel needs them laid out alike
            self.optimizer.state[like] = {
                name: saved if name == "step" else torch.empty_like(like).copy_(saved)
                for name, saved in under(str(index), state).items()
            }

    def _losses(self, samples: list[Sample], linked: bool) -> Iterator[Tensor]:
        if samples:
            model = self.objective.model
            examples = labelled(model, samples)
            if self.networks and self.settings.augment:
                batch = distort(examples.batch, model.shape.cut, self.settings.augment)
                examples = examples._replace(batch=batch)
            guided = not (model.shape.cut or self.objective.tuning)
            yield self.objective.loss(examples, linked, guided * max(1 - self.steps / _GUIDED, 0))

    def _step(self, gradient: list[Tensor], letters: float) -> None:
        self.steps += 1
        rate = min(self.steps / _WARM_UP, 1) / (1 + self.steps / _DECAY_STEPS) ** 0.5
        for group in self.optimizer.param_groups:
            group["lr"] = self.settings.lr * rate * group["pace"]
        for weights, part in zip(self.objective.parameters, gradient, strict=True):
            weights.grad = part
        nn.utils.clip_grad_norm_(self.objective.parameters, 2 * letters, foreach=True)
        self.optimizer.step()

    def _batches(self, random: np.random.Generator) -> list[list[Sample]]:
        samples, size = self.objective.samples, self.settings.batch_size
        lengths = np.array([len(sample.pixels) for sample in samples])
        if self.model.shape.cut:
            order = random.permutation(len(samples))
            load = np.arange(1, len(order) + 1) if size else lengths[order].cumsum()
            steps = max(round(load[-1] / (size or _LETTERS_A_STEP)), 1)
            ends = load.searchsorted(np.arange(1, steps) * load[-1] / steps, "right")
        else:  # lines are padded to the longest, so those of like width go together
            order = (lengths * random.uniform(0.8, 1.2, len(samples))).argsort()
            steps = max(round(len(order) / (size or _LINES_A_STEP)), 1)
            leaps = np.flatnonzero(lengths[order][1:] > 2 * lengths[order][:-1]) + 1
            ends = np.union1d(np.arange(1, steps) * len(order) // steps, leaps)
        batches = [[samples[i] for i in part] for part in np.split(order, ends) if len(part)]
        return [batches[index] for index in random.permutation(len(batches))]
