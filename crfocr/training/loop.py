"""Epoch after epoch: validate, keep the best model, save, and know when to stop."""

import copy
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from torch import Tensor

from crfocr.checkpoint import Checkpoint, Epoch, prefixed, under
from crfocr.data import Sample
from crfocr.errors import CrfocrError
from crfocr.metrics import Accuracy
from crfocr.recognizer import Recognizer, Request
from crfocr.training.adam import Adam
from crfocr.training.dataset import Dataset
from crfocr.training.lbfgs import Lbfgs
from crfocr.training.run_folder import Position, RunFolder

_SAVE_EVERY = 1.0  # seconds
_WATCHED = 64  # training samples whose accuracy is followed


class Progress(NamedTuple):
    done: float
    """Epochs so far, with the part of the one under way."""
    epochs: int
    history: list[Epoch]


@dataclass
class Loop:
    optimizer: Adam | Lbfgs
    dataset: Dataset
    checkpoint: Checkpoint
    """Its model gets the weights of the epoch that is kept."""
    folder: RunFolder
    position: Position
    on_progress: Callable[[Progress], None]

    def __post_init__(self) -> None:
        self.team = self.optimizer.objective.team
        self.state: dict[str, Tensor] = {}
        self.watcher = Recognizer(replace(self.checkpoint, model=self.optimizer.model))
        self.watched = self.dataset.train[:: len(self.dataset.train) // _WATCHED + 1]
        self.checkpoint.model = copy.deepcopy(self.checkpoint.model).eval()

    def restore(self, state: dict[str, Tensor]) -> None:
        self.state = {name: tensor.to(self.team.device) for name, tensor in state.items()}
        self.optimizer.restore(copy.deepcopy(under("optimizer", self.state)))

    def run(self, epochs: int, patience: int, started: float) -> None:
        """Whatever ends it, the run folder then holds the last whole epoch."""
        history = self.position.history
        started -= history[-1].seconds if history else 0
        saved, resumed_at = time.perf_counter(), len(history)
        try:
            while self.team.follow(self._should_go_on(epochs, patience)):
                self._epoch(len(self.position.history) + 1, epochs, started)
                if time.perf_counter() - saved > _SAVE_EVERY:
                    self.save()
                    saved = time.perf_counter()
        except (KeyboardInterrupt, FloatingPointError) as error:
            if len(self.position.history) > resumed_at:
                self.save()
            if isinstance(error, KeyboardInterrupt):
                raise
            raise CrfocrError(
                f"the loss stopped being a number in epoch {len(self.position.history) + 1}; "
                "what was saved before is unharmed. Lower training.lr, or check your own features"
            ) from None
        self._load_kept()

    def save(self) -> None:
        if self.team.leads:
            self._load_kept()
            self.folder.save(self.position, self.state, self.checkpoint)

    def _load_kept(self) -> None:
        if self.team.leads:
            self.checkpoint.model.load_state_dict(under("kept", self.state))
            self.checkpoint.provenance.history = self.position.history

    def _should_go_on(self, epochs: int, patience: int) -> bool:
        done = len(self.position.history)
        stale = bool(self.dataset.validation) and done - self.position.best_epoch >= patience
        return done < epochs and not stale and not self.optimizer.converged

    def _epoch(self, number: int, epochs: int, started: float) -> None:
        history = self.position.history
        loss = self.optimizer.epoch(
            number, lambda part: self.on_progress(Progress(number - 1 + part, epochs, history))
        )
        weights = self.optimizer.model.state_dict()
        if not math.isfinite(loss + sum(float(tensor.sum()) for tensor in weights.values())):
            raise FloatingPointError
        validation = self._accuracy(self.dataset.validation)
        # An iteration of L-BFGS takes hardly longer than this, so it is not done after each.
        watch = isinstance(self.optimizer, Adam) or number % 6 == 1
        train = self._accuracy(self.watched if watch else [])
        record = Epoch(
            epoch=number,
            seconds=time.perf_counter() - started,
            loss=loss / self.optimizer.objective.letters,
            train_letters=train.of_letters,
            train_words=train.of_words,
            validation_letters=validation.of_letters,
            validation_words=validation.of_words,
        )

        position = self.position.model_copy(update={"history": [*history, record]})
        errors, fewest = validation.wrong_letters, position.fewest_errors
        # While nothing is read yet, as in the first epochs on uncut lines, patience is not spent.
        if fewest is None or errors < fewest or fewest > 0.7 * validation.letters:
            position.best_epoch, position.fewest_errors = number, min(errors, fewest or errors)
        kept = under("kept", self.state)
        # Counts this small are noisy, so a later epoch wins unless it is clearly worse.
        if fewest is None or errors <= fewest + 1 + 1.5 * math.sqrt(fewest):
            position.kept_epoch, kept = number, {k: tensor.clone() for k, tensor in weights.items()}
        state = prefixed("kept", kept) | prefixed("optimizer", self.optimizer.state())
        self.position, self.state = position, state
        self.on_progress(Progress(number, epochs, position.history))

    def _accuracy(self, samples: list[Sample]) -> Accuracy:
        return Accuracy.of(
            self.watcher.stream(samples * self.team.leads, Request(letters=False, beam=4))
        )
