"""Adam or Muon on distorted batches, with a running average of the weights as the result.

The average does what annealing the learning rate would, but needs no horizon. So the model after
any epoch is a finished one, and a run can be made longer without changing what it did so far.
"""

import copy
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import Optimizer

from crfocr.config import TrainingConfig
from crfocr.data.sample import Example
from crfocr.model.model import Model
from crfocr.model.tensor_file import prefixed, under
from crfocr.training.muon import Muon
from crfocr.training.objective import Objective, labelled
from crfocr.training.stream import Stream

_WARM_UP, _TUNING_WARM_UP = 100, 20  # steps
_DECAY_STEPS = 500  # Adam's rate falls as the root of the steps, from about here on
_RECENCY = 8  # step t weighs t ** 8 in the average
_INDICATOR_PACE = 5.0  # their weights are scores themselves, and have much further to go
_HEAD_PACE = 8.0  # in tuning, of a network's last layer, where a new letter starts from 0
_CLIP = 2.0  # the longest gradient, for each letter of a step


class Stochastic:
    converged = False

    def __init__(self, objective: Objective, stream: Stream, settings: TrainingConfig) -> None:
        self.objective, self.stream, self.settings, self.steps = objective, stream, settings, 0
        self.model = copy.deepcopy(objective.model).eval()
        self.optimizers = optimizers_for(objective.model, settings, objective.tuning)
        pairs = zip(*(m.state_dict().values() for m in (self.model, objective.model)), strict=True)
        self._averaged = [pair for pair in pairs if pair[0].is_floating_point()]
        self._norms = [x for x in objective.model.modules() if isinstance(x, nn.BatchNorm2d)]
        if objective.tuning and objective.examples:
            _add_dropout(objective.model, stream.recipe.tuning_dropout)

    def epoch(self, number: int, report: Callable[[float], None]) -> float:
        """Gives the loss a letter."""
        objective, processes = self.objective, self.objective.processes
        # Seeded anew, so that a resumed run needs no saved random state.
        random = np.random.default_rng([self.settings.seed, number])
        torch.manual_seed(int(random.integers(2**62)) + processes.rank)
        objective.model.train()
        total, letters, done = 0.0, 0, 0.0
        for examples in self.stream.batches(number):
            for norm in self._norms:  # so that short runs do not keep the statistics' start
                norm.momentum = max(1 / (self.steps + 1), 0.1)
            # Half the time a network must read alone, or it would lean on the training words.
            linked = not self.model.has_network or random.random() < 0.5
            share, own = len(examples) / len(self.stream), sum(len(x.text) for x in examples)
            losses = self._losses(list(processes.shard(examples)), linked)
            value, gradient = objective.gradient(losses, share)
            if not math.isfinite(value):
                return value
            self._step(gradient, self._rate(number - 1 + done), max(own, 1))
            total, letters, done = total + value, letters + own, done + share
            report(min(done, 1))
        return total / max(letters, 1)

    def state(self) -> dict[str, Tensor]:
        state = {"steps": torch.tensor(self.steps), **prefixed("average", self.model.state_dict())}
        state |= prefixed("latest", self.objective.model.state_dict())
        for index, (optimizer, weights) in enumerate(self._trained()):
            state |= prefixed(str(index), optimizer.state[weights])
        return {name: tensor.clone() for name, tensor in state.items()}

    def restore(self, state: dict[str, Tensor]) -> None:
        self.steps = int(state["steps"])
        self.model.load_state_dict(under("average", state))
        self.objective.model.load_state_dict(under("latest", state))
        for index, (optimizer, like) in enumerate(self._trained()):
            optimizer.state[like] = {  # the fused kernel needs them laid out alike
                name: saved if name == "step" else torch.empty_like(like).copy_(saved)
                for name, saved in under(str(index), state).items()
            }

    def _trained(self) -> Iterator[tuple[Optimizer, Tensor]]:
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                yield from ((optimizer, weights) for weights in group["params"])

    def _losses(self, examples: list[Example], linked: bool) -> Iterator[Tensor]:
        if not examples:
            return
        recipe, step = self.stream.recipe, labelled(self.objective.model, examples)
        if self.model.has_network:
            step = step._replace(batch=recipe.prepared(step.batch, self.settings.augment))
        guided = not self.objective.tuning and self.steps < recipe.guided_steps
        guide = 1 - self.steps / recipe.guided_steps if guided else 0
        yield self.objective.loss(step, linked, guide)

    def _rate(self, epochs_done: float) -> float:
        settings, step = self.settings, self.steps + 1
        assert settings.lr and settings.epochs
        rate = settings.lr * min(step / (_TUNING_WARM_UP if self.objective.tuning else _WARM_UP), 1)
        if settings.optimizer == "adam":
            rate /= math.sqrt(1 + step / _DECAY_STEPS)
        if settings.cooldown:
            rate *= min((1 - epochs_done / settings.epochs) / settings.cooldown, 1)
        return rate

    def _step(self, gradient: list[Tensor], rate: float, letters: int) -> None:
        self.steps += 1
        for weights, part in zip(self.objective.parameters, gradient, strict=True):
            weights.grad = part
        nn.utils.clip_grad_norm_(self.objective.parameters, _CLIP * letters, foreach=True)
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = rate * group["pace"]
            optimizer.step()
        for average, weights in self._averaged:
            average.lerp_(weights, (_RECENCY + 1) / (self.steps + _RECENCY))


def _add_dropout(model: Model, rate: float) -> None:
    """By hooks, since a layer of its own would change the names of the weights."""
    for relu in (x for x in model.modules() if isinstance(x, nn.ReLU)):
        relu.register_forward_hook(lambda own, _, out: functional.dropout(out, rate, own.training))


def optimizers_for(model: Model, settings: TrainingConfig, tuning: bool) -> list[Optimizer]:
    """Muon takes only the inner matrices of networks, and leaves the rest to Adam, undecayed."""
    inner, heads, others, indicators = [], [], [], []
    for feature in model.features.values():
        for name, weights in feature.named_parameters():
            # An inner layer may happen to be as wide as the labels are many.
            may_be_head = "head" in name or not hasattr(feature, "head")
            if not feature.is_network:
                indicators.append(weights)
            elif may_be_head and weights.shape[:1] == (model.shape.labels,):
                heads.append(weights)
            elif settings.optimizer == "muon" and weights.ndim > 1 and weights.shape[1] > 1:
                inner.append(weights)
            else:
                others.append(weights)
    decay = 0 if inner else settings.weight_decay
    groups: list[dict[str, Any]] = [
        {"params": others, "pace": 1, "weight_decay": decay},
        {"params": heads, "pace": _HEAD_PACE if tuning else 1, "weight_decay": decay},
        {"params": indicators, "pace": _INDICATOR_PACE, "weight_decay": 0},
    ]
    adam = torch.optim.AdamW([group for group in groups if group["params"]], fused=True)
    if not inner:
        return [adam]
    return [Muon([{"params": inner, "pace": 1, "weight_decay": settings.weight_decay}]), adam]
