"""Preconditioned L-BFGS, an iteration at a time.

torch.optim.LBFGS takes no preconditioner, and importing it takes longer than a linear model's fit.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from crfocr.model.torch_scorer import TorchScorer
from crfocr.training.objective import Labelled, Objective, in_batches, labelled
from crfocr.training.preconditioner import Preconditioner
from crfocr.training.processes import Processes
from crfocr.training.warm_start import warm_start

_MEMORY = 30
_MEMORY_VALUES = 1 << 26  # a large model remembers fewer steps
_WARM_START_VALUES = 1 << 20  # a rough start needs only a few thousand letters


class Descent:
    """Minimises `function`, which gives the value and the gradient at a vector."""

    def __init__(
        self,
        function: Callable[[Tensor], tuple[float, Tensor]],
        point: Tensor,
        precondition: Callable[[Tensor], Tensor],
        processes: Processes,
    ) -> None:
        self.function, self.point, self.precondition = function, point, precondition
        self.processes = processes
        self.value, self.gradient = function(point)
        self.moves = self.changes = point.new_zeros(0, len(point))
        self.memory = min(max(_MEMORY_VALUES // len(point), 3), _MEMORY)

    def step(self) -> float:
        """Move downhill, and give the share of the value that this gained."""
        direction = self._direction()
        # Machines round differently, yet all must try the same points.
        direction, slope = self.processes.broadcast((direction, float(direction @ self.gradient)))
        direction, size = direction.to(self.point.device), 1.0
        for _ in range(20 if slope < 0 else 0):
            point = self.point + size * direction
            value, gradient = self.function(point)
            if value <= self.value + 1e-4 * size * slope:
                move, change = point - self.point, gradient - self.gradient
                if move @ change > 0:
                    self.moves = torch.cat([self.moves[1 - self.memory :], move[None]])
                    self.changes = torch.cat([self.changes[1 - self.memory :], change[None]])
                gain = (self.value - value) / max(abs(value), 1)
                self.point, self.value, self.gradient = point, value, gradient
                return gain
            # Go to the lowest point of the parabola through what is known.
            excess = value - self.value - size * slope
            size *= max(-size * slope / (2 * excess), 0.1) if math.isfinite(value) else 0.1
        if slope < 0 and not math.isfinite(value):
            raise FloatingPointError
        return 0.0

    def _direction(self) -> Tensor:
        """The two-loop recursion, with each loop written as a triangular solve."""
        moves, changes, gradient = self.moves, self.changes, self.gradient
        if not len(moves):
            return -self.precondition(gradient)
        products = (moves @ changes.T).triu()
        alpha = torch.linalg.solve_triangular(products, (moves @ gradient)[:, None], upper=True)
        scale = products[-1, -1] / (changes[-1] @ self.precondition(changes[-1]))
        inner = scale * self.precondition(gradient - alpha[:, 0] @ changes)
        rest = products.diagonal()[:, None] * alpha - (changes @ inner)[:, None]
        beta: Tensor = torch.linalg.solve_triangular(products.T, rest, upper=False)
        return -(inner + beta[:, 0] @ moves)


class Lbfgs:
    """Descent on the whole of the training data. An epoch is one iteration."""

    def __init__(self, objective: Objective, tolerance: float) -> None:
        self.objective, self.tolerance = objective, tolerance
        self.model = model = objective.model.eval()
        self.converged = False
        mine = objective.processes.shard(objective.examples)
        self.batches = [labelled(model, part) for part in in_batches(model, mine)]
        point = objective.point()
        if model.topology.aligned and not objective.tuning:
            point = warm_start(objective, _sample(objective, _WARM_START_VALUES))
            point = objective.processes.broadcast(point).to(model.device)
            objective.place(point)
        whole = len(self.batches) == objective.processes.count == 1
        sample = self.batches[0] if whole else _sample(objective, TorchScorer.batch_values)
        self._precondition = Preconditioner(objective, sample)
        self.descent = Descent(self._evaluate, point, self._precondition, objective.processes)

    def epoch(self, number: int, report: Callable[[float], None]) -> float:
        """Gives the loss a letter."""
        self.converged = self.descent.step() <= self.tolerance
        self.objective.place(self.descent.point)
        return self.descent.value / self.objective.letters

    def state(self) -> dict[str, Tensor]:
        vectors = {name: getattr(self.descent, name) for name in ("point", "moves", "changes")}
        return {**vectors, "converged": torch.tensor(self.converged)}

    def restore(self, state: dict[str, Tensor]) -> None:
        self.descent = descent = Descent(
            self._evaluate, state["point"], self._precondition, self.objective.processes
        )
        descent.moves, descent.changes = state["moves"], state["changes"]
        self.converged = bool(state["converged"])

    def _evaluate(self, point: Tensor) -> tuple[float, Tensor]:
        self.objective.place(point)
        value, gradient = self.objective.gradient(map(self.objective.loss, self.batches))
        return value, torch.cat([part.flatten() for part in gradient])


def _sample(objective: Objective, values: int) -> Labelled:
    """Examples with about so many pixels and scores, the same in every process."""
    model = objective.model
    a_letter = model.shape.height * model.shape.width + TorchScorer(model).values_a_frame
    return labelled(model, objective.examples[:: objective.letters * a_letter // values + 1])
