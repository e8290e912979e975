"""The folder of a run: what is in it, which one to use, and how a run goes on from it."""

import itertools
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import torch
from torch import Tensor

from crfocr.config import Config, changed, config_keys, dump_config
from crfocr.errors import UsageError
from crfocr.files import CHECKPOINT, METRICS, RUNS, write_atomically
from crfocr.model.checkpoint import Checkpoint, Epoch
from crfocr.model.provenance import FILE_NAME as PROVENANCE
from crfocr.model.provenance import Provenance
from crfocr.model.tensor_file import FORMAT_VERSION, TensorFile, load_tensor_file
from crfocr.record import Record

_STATE, _CONFIG, _HISTORY, _LOCK = "resume.safetensors", "config.yaml", "history.jsonl", ".lock"
_MAY_CHANGE = {"training.epochs", "training.patience"}


class Position(Record):
    """How far a run has come, and with what."""

    config: Config
    fingerprint: int
    history: tuple[Epoch, ...] = ()
    kept_epoch: int = 0
    best_epoch: int = 0
    fewest_errors: int | None = None


class Saved(NamedTuple):
    position: Position
    tensors: dict[str, Tensor]


@dataclass(frozen=True)
class RunFolder:
    path: Path

    def saved_state(self, config: Config) -> Saved | None:
        """Where the run stopped, if anywhere. What `config` leaves open stays as it was."""
        if not (self.path / _STATE).exists():
            return None
        file = load_tensor_file(self.path / _STATE)
        if file.version < FORMAT_VERSION:
            raise UsageError(
                f"{self.path}: an older crfocr began this run, so it cannot be resumed; "
                "start a new run from its model with --init"
            )
        try:
            position = Position.model_validate_json(file.header)
        except ValueError:
            raise UsageError(f"{self.path / _STATE}: damaged; the run cannot go on") from None
        changes = {}
        for key in config_keys():
            old, new = map(attrgetter(key), (position.config, config))
            if new is not None and key in _MAY_CHANGE:
                changes[key] = new
            elif new is not None and old != new:
                raise UsageError(
                    f"{self.path}: the run has {key}={_shown(old)}, not {_shown(new)}. Resume it "
                    "with that, or start a new run from its model with --init"
                )
        position = position.model_copy(update={"config": changed(position.config, changes)})
        if len(position.history) > (position.config.training.epochs or 0):
            raise UsageError(f"{self.path}: has already run {len(position.history)} epochs")
        return Saved(position, {name: torch.tensor(x) for name, x in file.arrays.items()})

    def save(self, position: Position, tensors: dict[str, Tensor], checkpoint: Checkpoint) -> None:
        """The state goes first: whatever else a crash leaves behind, it can be made again."""
        arrays = {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
        TensorFile(arrays, position.model_dump_json()).save(self.path / _STATE)
        (self.path / METRICS).unlink(missing_ok=True)
        checkpoint.to_file().save(self.path / CHECKPOINT)
        write_atomically(self.path / _CONFIG, dump_config(position.config).encode())
        lines = "".join(epoch.model_dump_json() + "\n" for epoch in position.history)
        write_atomically(self.path / _HISTORY, lines.encode())

    def save_result(self, checkpoint: Checkpoint, provenance: Provenance) -> None:
        checkpoint.to_file().save(self.path / CHECKPOINT)
        provenance.save(self.path)

    def finish(self, metrics: dict[str, Any]) -> None:
        write_atomically(self.path / METRICS, json.dumps(metrics, indent=2).encode() + b"\n")


@contextmanager
def claimed(out: Path | None, name: str, resume: bool) -> Iterator[RunFolder]:
    """A folder that no other training may use meanwhile."""
    is_new = out is None or not out.exists()
    out = out or _default_folder(name, resume)
    if out.exists() and not out.is_dir():
        raise UsageError(f"{out}: a file, not a folder")
    out.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(out / _LOCK, timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise UsageError(f"{out}: another training is using it; choose another --out") from None
    try:
        ours = [CHECKPOINT, _STATE, METRICS, _CONFIG, _HISTORY, PROVENANCE]
        there = [file for file in ours if (out / file).exists()]
        if there and not (resume and _STATE in there):
            advice = "go on with it by --resume, or choose" if _STATE in there else "choose"
            raise UsageError(f"{out}: already holds {there[0]}; {advice} another --out")
        yield RunFolder(out)
    finally:
        lock.release()
        with suppress(OSError):
            (out / _LOCK).unlink(missing_ok=True)
            if is_new:
                out.rmdir()  # only if nothing was saved


def _default_folder(name: str, resume: bool) -> Path:
    """The first that is free of runs/NAME, runs/NAME-2 and so on; to resume, the last one used."""
    numbered = re.compile(rf"{re.escape(name)}(-\d+)?")
    used = [x for x in RUNS.glob("*") if resume and x.is_dir() and numbered.fullmatch(x.name)]
    if used:
        return max(used, key=_last_saved)
    for number in itertools.count(1):
        folder = RUNS / (name if number == 1 else f"{name}-{number}")
        with suppress(FileExistsError):  # of two trainings that start together, one makes it
            folder.mkdir(parents=True)
            break
    return folder


def _last_saved(folder: Path) -> int:
    state = folder / _STATE
    return (state if state.exists() else folder).stat().st_mtime_ns


def _shown(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) and value else str(value)
