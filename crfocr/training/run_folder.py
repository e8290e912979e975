"""The folder of a run: what is in it, which one to use, and how a run goes on from it."""

import itertools
import json
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor

from crfocr.checkpoint import FILE_NAME, Checkpoint, Epoch, load_tensors, save_tensors
from crfocr.config import Config, Section, config_keys, dump_config
from crfocr.errors import UsageError
from crfocr.files import METRICS, RUNS, write_atomically

_STATE, _CONFIG, _HISTORY = "resume.safetensors", "config.yaml", "history.jsonl"
_MAY_CHANGE = {"training.epochs", "training.patience"}


class Position(Section):
    """How far a run has come, and with what."""

    config: Config
    fingerprint: int
    history: list[Epoch] = []
    kept_epoch: int = 0
    best_epoch: int = 0
    fewest_errors: int | None = None


class Saved(NamedTuple):
    position: Position
    tensors: dict[str, Tensor]


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def choose(cls, out: Path | None, name: str, resume: bool) -> "RunFolder":
        """By default runs/NAME, then runs/NAME-2 and so on; to resume, the last of those."""
        if out is None:
            numbered = (RUNS / (name if n == 1 else f"{name}-{n}") for n in itertools.count(1))
            taken = list(itertools.takewhile(Path.exists, numbered))
            following = RUNS / (f"{name}-{len(taken) + 1}" if taken else name)
            out = taken[-1] if resume and taken else following
        if out.exists() and not out.is_dir():
            raise UsageError(f"{out}: a file, not a folder")
        ours = [FILE_NAME, _STATE, METRICS, _CONFIG, _HISTORY]
        there = [file for file in ours if (out / file).exists()]
        if there and not (resume and _STATE in there):
            advice = "go on with it by --resume, or choose" if _STATE in there else "choose"
            raise UsageError(f"{out}: already holds {there[0]}; {advice} another --out")
        return cls(out)

    def saved_state(self, config: Config) -> Saved | None:
        """Where the run stopped, if anywhere. What `config` leaves open stays as it was."""
        if not (self.path / _STATE).exists():
            return None
        tensors, header = load_tensors(self.path / _STATE)
        try:
            position = Position.model_validate_json(header)
        except ValueError:
            raise UsageError(f"{self.path / _STATE}: damaged; the run cannot go on") from None
        for key in config_keys():
            old, new = map(attrgetter(key), (position.config, config))
            if new is not None and key in _MAY_CHANGE:
                setattr(position.config.training, key.removeprefix("training."), new)
            elif new is not None and old != new:
                raise UsageError(
                    f"{self.path}: the run has {key}={old}, not {new}. Resume it with that, "
                    "or start a new run from its model with --init"
                )
        if len(position.history) > (position.config.training.epochs or 0):
            raise UsageError(f"{self.path}: has already run {len(position.history)} epochs")
        return Saved(position, tensors)

    def save(self, position: Position, tensors: dict[str, Tensor], checkpoint: Checkpoint) -> None:
        """The state goes first: whatever else a crash leaves behind, it can be made again."""
        self.path.mkdir(parents=True, exist_ok=True)
        save_tensors(self.path / _STATE, tensors, position.model_dump_json())
        (self.path / METRICS).unlink(missing_ok=True)
        checkpoint.save(self.path / FILE_NAME)
        write_atomically(self.path / _CONFIG, dump_config(position.config).encode())
        lines = "".join(epoch.model_dump_json() + "\n" for epoch in position.history)
        write_atomically(self.path / _HISTORY, lines.encode())

    def finish(self, metrics: dict[str, Any]) -> None:
        write_atomically(self.path / METRICS, json.dumps(metrics, indent=2).encode() + b"\n")
