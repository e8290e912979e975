"""Epoch after epoch: validate, keep the best model, save, and know when to stop."""

import copy
import itertools
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from torch import Tensor

from crfocr.data.sample import Sample
from crfocr.errors import CrfocrError
from crfocr.evaluation.metrics import Accuracy
from crfocr.image.framer import Frames
from crfocr.model.checkpoint import Checkpoint, Epoch
from crfocr.model.tensor_file import prefixed, under
from crfocr.model.torch_scorer import TorchScorer
from crfocr.reading.options import Options
from crfocr.reading.recognizer import Framed, Recognizer
from crfocr.training.lbfgs import Lbfgs
from crfocr.training.plan import Plan
from crfocr.training.run_folder import Position, RunFolder
from crfocr.training.stochastic import Stochastic

_SAVE_EVERY = 1.0  # seconds at least
_SAVING_SHARE = 0.02  # of the time, at most
_WATCHED = 64  # training examples whose accuracy is followed, and at most one in:
_WATCHED_STEP = 8
_WATCH_EVERY = 6  # iterations of L-BFGS, since each takes hardly longer than watching
_LEAST_PATIENCE = 10
_TELLING_VALIDATION = 200  # samples: on fewer, a model improves without its errors falling
_NOT_READING = 0.7  # a share of wrong letters, as in the first epochs on uncut lines
_DEVIATIONS = 1.5  # error counts are noisy, so a later epoch wins unless it is this much worse
_QUICK = Options(letters=False, beam=4)


class Progress(NamedTuple):
    done: float
    """Epochs so far, with the part of the one under way."""
    epochs: int
    history: Sequence[Epoch]


@dataclass
class Loop:
    plan: Plan
    optimizer: Stochastic | Lbfgs
    folder: RunFolder
    position: Position
    on_progress: Callable[[Progress], None]

    def __post_init__(self) -> None:
        self.processes = self.optimizer.objective.processes
        self.epochs = self.plan.config.training.epochs or 0
        fewest = 1 if self.plan.config.training.patience else _TELLING_VALIDATION
        self.may_stop_early = len(self.plan.dataset.validation) >= fewest
        self.state: dict[str, Tensor] = {}
        self.watcher = Recognizer(self.plan.initial, TorchScorer(self.optimizer.model))
        train = self.plan.dataset.train
        some = train[:: max(len(train) // _WATCHED + 1, _WATCHED_STEP)]
        self.watched = [(Sample("", text=x.text), Frames(x.frames)) for x in some]

    def restore(self, state: dict[str, Tensor]) -> None:
        self.state = {name: tensor.to(self.processes.device) for name, tensor in state.items()}
        self.optimizer.restore(copy.deepcopy(under("optimizer", self.state)))

    def run(self, started: float) -> None:
        """Whatever ends it, the run folder then holds the last whole epoch."""
        history = self.position.history
        started -= history[-1].seconds if history else 0
        due, saved_epochs = time.perf_counter() + _SAVE_EVERY, len(history)
        try:
            while self.processes.broadcast(self._should_go_on()):
                self._epoch(len(self.position.history) + 1, started)
                if (now := time.perf_counter()) > due:
                    self._save()
                    saved_epochs = len(self.position.history)
                    due = now + max(_SAVE_EVERY, (time.perf_counter() - now) / _SAVING_SHARE)
        except FloatingPointError:
            raise CrfocrError(
                f"the loss stopped being a number in epoch {len(self.position.history) + 1}; "
                "what was saved before is unharmed. Lower training.lr, or check your own features"
            ) from None
        finally:
            if len(self.position.history) > saved_epochs:
                self._save()

    def kept(self) -> Checkpoint:
        """The model of the epoch that validation chose, not yet calibrated."""
        weights = {name: x.cpu().numpy() for name, x in under("kept", self.state).items()}
        return replace(self.plan.initial, weights=weights, history=self.position.history)

    def _save(self) -> None:
        if self.processes.is_main:
            self.folder.save(self.position, self.state, self.kept())

    def _should_go_on(self) -> bool:
        done = len(self.position.history)
        patience = self.plan.config.training.patience or max(self.epochs // 2, _LEAST_PATIENCE)
        stale = self.may_stop_early and done - self.position.best_epoch >= patience
        return done < self.epochs and not stale and not self.optimizer.converged

    def _epoch(self, number: int, started: float) -> None:
        history = self.position.history
        loss = self.optimizer.epoch(
            number, lambda part: self.on_progress(Progress(number - 1 + part, self.epochs, history))
        )
        weights = self.optimizer.model.state_dict()
        if not math.isfinite(loss + sum(float(tensor.sum()) for tensor in weights.values())):
            raise FloatingPointError
        validation = self._accuracy(self.plan.dataset.validation)
        watch = isinstance(self.optimizer, Stochastic) or number % _WATCH_EVERY == 1
        train = self._accuracy(self.watched if watch else [])
        record = Epoch(
            epoch=number,
            seconds=time.perf_counter() - started,
            loss=loss,
            train_letters=train.of_letters,
            train_words=train.of_words,
            validation_letters=validation.of_letters,
            validation_words=validation.of_words,
        )
        position, kept = _after(self.position, record, validation), under("kept", self.state)
        if position.kept_epoch == number:
            kept = {name: tensor.clone() for name, tensor in weights.items()}
        state = prefixed("kept", kept) | prefixed("optimizer", self.optimizer.state())
        self.position, self.state = position, state
        self.on_progress(Progress(number, self.epochs, position.history))

    def _accuracy(self, samples: list[Framed]) -> Accuracy:
        batches = self.watcher.read_framed(samples if self.processes.is_main else [], _QUICK)
        return Accuracy.of(itertools.chain(*batches), self.watcher.framer.topology.aligned)


def _after(position: Position, epoch: Epoch, validation: Accuracy) -> Position:
    errors = validation.wrong_letters
    first = position.fewest_errors is None
    fewest = errors if position.fewest_errors is None else position.fewest_errors
    improved = first or errors < fewest or fewest > _NOT_READING * validation.letters
    keep = errors <= fewest + 1 + _DEVIATIONS * math.sqrt(fewest)
    changes = {
        "history": (*position.history, epoch),
        "fewest_errors": min(errors, fewest),
        "best_epoch": epoch.epoch if improved else position.best_epoch,
        "kept_epoch": epoch.epoch if keep else position.kept_epoch,
    }
    return position.model_copy(update=changes)
