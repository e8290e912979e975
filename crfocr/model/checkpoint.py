"""One safetensors file that holds all that reading needs, and no code or training data."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, ValidationError

from crfocr.errors import CrfocrError, UsageError
from crfocr.files import BASE, CHECKPOINT
from crfocr.language.automaton import INDEX_TABLES, WEIGHT_TABLES, Automaton
from crfocr.model.architecture import Architecture
from crfocr.model.migration import checkpoint_of_format_1
from crfocr.model.tensor_file import Arrays, TensorFile, load_tensor_file, prefixed, under
from crfocr.record import Record

SHIPPED = Path(__file__).with_name("base.safetensors")
Weight = Annotated[float, Field(ge=0, le=100)]
ContextName = Literal["ngram", "prior"]


class Calibration(Record):
    """How much each source of evidence counts."""

    letters: Weight = 1
    transitions: Weight = 1
    ngram: Weight = 0
    prior: Weight = 0
    """How much of the letter frequencies of training is taken out again."""


class Epoch(Record):
    epoch: int
    seconds: float
    loss: float
    """The objective, for each letter."""
    train_letters: float | None = None
    train_words: float | None = None
    validation_letters: float | None = None
    validation_words: float | None = None


class _Header(Record):
    architecture: Architecture
    calibration: Calibration
    context: dict[ContextName, int]
    """The start state of each automaton."""
    history: tuple[Epoch, ...]


@dataclass(frozen=True)
class Checkpoint:
    architecture: Architecture
    weights: Arrays = field(repr=False)
    """Those of each feature, under its name."""
    calibration: Calibration
    context: Mapping[ContextName, Automaton] = field(repr=False)
    history: tuple[Epoch, ...] = field(default=(), repr=False)
    path: Path | None = None
    """The file that it was read from."""

    def weighted_context(self) -> list[tuple[Automaton, float]]:
        weights = {"ngram": self.calibration.ngram, "prior": -self.calibration.prior}
        return [(part, weights[name]) for name, part in self.context.items() if weights[name]]

    def to_file(self) -> TensorFile:
        arrays = prefixed("model", self.weights)
        for name, automaton in self.context.items():
            arrays |= {f"{name}.{x}": getattr(automaton, x).astype(np.int32) for x in INDEX_TABLES}
            arrays |= {f"{name}.{x}": getattr(automaton, x) for x in WEIGHT_TABLES}
        header = _Header(
            architecture=self.architecture,
            calibration=self.calibration,
            context={name: automaton.start for name, automaton in self.context.items()},
            history=self.history,
        )
        # Of a layer, only what is set; of all else, everything that the model has.
        fields = header.model_dump(mode="json")
        if not self.architecture.frozen:
            del fields["architecture"]["frozen"]
        if network := self.architecture.network:
            fields["architecture"]["network"] = network.model_dump(mode="json", exclude_unset=True)
        return TensorFile(arrays, json.dumps(fields, ensure_ascii=False))

    @classmethod
    def from_file(cls, file: TensorFile, path: Path) -> Self:
        with damage_reported(path):
            if file.version == 1:
                file = checkpoint_of_format_1(file)
            header = _Header.model_validate(json.loads(file.header))
            if not all(np.isfinite(array).all() for array in file.arrays.values()):
                raise ValueError("a weight is not finite")
            letters = len(header.architecture.alphabet)
            context = {
                name: _ngram(letters, start, under(name, file.arrays))
                for name, start in header.context.items()
            }
        weights = under("model", file.arrays)
        return cls(header.architecture, weights, header.calibration, context, header.history, path)

    @classmethod
    def load(cls, name: str | os.PathLike[str]) -> Self:
        path = checkpoint_path(name)
        return cls.from_file(load_tensor_file(path), path)


def checkpoint_path(name: str | os.PathLike[str]) -> Path:
    """`name` is a file, the run folder that holds one, or `base`."""
    if name == BASE:
        return SHIPPED
    return Path(name, CHECKPOINT) if Path(name).is_dir() else Path(name)


@contextmanager
def damage_reported(path: Path | None) -> Iterator[None]:
    """What goes wrong in making a model of a file's content becomes one line."""
    try:
        yield
    except UsageError as error:
        raise CrfocrError(f"{path}: {error}") from None
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"])) or "header"
        raise CrfocrError(f"{path}: damaged checkpoint: {key}: {fault['msg']}") from None
    except ValueError as error:
        raise CrfocrError(f"{path}: damaged checkpoint: {error}") from None
    except RuntimeError, TypeError, LookupError, RecursionError:
        raise CrfocrError(f"{path}: damaged checkpoint: tensors and header differ") from None


def _ngram(letters: int, start: int, arrays: Arrays) -> Automaton:
    tables: Arrays = {name: arrays[name].astype(np.int64, casting="safe") for name in INDEX_TABLES}
    tables |= {name: arrays[name].astype(np.float32) for name in WEIGHT_TABLES}
    automaton = Automaton(letters, start, **tables)
    automaton.check()
    return automaton
