"""One safetensors file that holds all that reading needs, and names no code to run."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import safetensors.torch
import torch
from pydantic import Field, ValidationError

from crfocr.config import Section
from crfocr.data.sample import Ink
from crfocr.errors import CrfocrError, UsageError
from crfocr.files import write_atomically
from crfocr.language import Automaton
from crfocr.model import Architecture, Model

FORMAT_VERSION = 1
FILE_NAME = "model.safetensors"
Weight = Annotated[float, Field(ge=0, le=100)]
ContextName = Literal["ngram", "prior"]
Exemplars = list[tuple[str, Ink]]
"""Letters, each with the frames of one picture of it."""


class Weights(Section):
    """How much each source of evidence counts. Fitting them also calibrates the confidence."""

    letters: Weight = 1
    transitions: Weight = 1
    ngram: Weight = 0
    prior: Weight = 0
    """How much of the letter frequencies of training is taken out again."""


class Epoch(Section):
    epoch: int
    seconds: float
    loss: float
    """The objective, for each letter."""
    train_letters: float | None = None
    train_words: float | None = None
    validation_letters: float | None = None
    validation_words: float | None = None


class Provenance(Section):
    history: list[Epoch] = []
    test: Path | None = None
    test_folds: list[int] = []


class _Header(Section):
    architecture: Architecture
    weights: Weights
    context: dict[ContextName, int]
    """The start state of each automaton."""
    exemplars: str
    provenance: Provenance


@dataclass
class Checkpoint:
    model: Model
    weights: Weights
    context: dict[ContextName, Automaton]
    seen: frozenset[int]
    """The `digest` of each training text."""
    provenance: Provenance
    exemplars: Exemplars = field(default_factory=list)
    """For tuning. A finished run has them."""

    def automata(self) -> list[tuple[Automaton, float]]:
        weights = {"ngram": self.weights.ngram, "prior": -self.weights.prior}
        return [(part, weights[name]) for name, part in self.context.items() if weights[name]]

    def to(self, device: torch.device) -> Self:
        self.model.to(device)
        self.context = {name: automaton.to(device) for name, automaton in self.context.items()}
        return self

    def save(self, path: Path) -> None:
        tensors = prefixed("model", self.model.state_dict())
        tensors["seen"] = torch.tensor(sorted(self.seen), dtype=torch.int64)
        for name, automaton in self.context.items():
            tensors |= prefixed(name, automaton.tensors())
        if pictures := [frames for _, frames in self.exemplars]:
            tensors["exemplar.frames"] = torch.from_numpy(np.concatenate(pictures))
            tensors["exemplar.lengths"] = torch.tensor(list(map(len, pictures)))
        header = _Header(
            exemplars="".join(letter for letter, _ in self.exemplars),
            architecture=self.model.architecture,
            weights=self.weights,
            context={name: automaton.start for name, automaton in self.context.items()},
            provenance=self.provenance,
        )
        save_tensors(path, tensors, header.model_dump_json())

    @classmethod
    def load(cls, path: Path) -> Self:
        """`path` is the file, or the run folder that holds it."""
        path = path / FILE_NAME if path.is_dir() else path
        tensors, text = load_tensors(path)
        try:
            header = _Header.model_validate_json(text)
            model = Model(header.architecture)
            model.load_state_dict(under("model", tensors))
            context = {
                name: Automaton(len(model.alphabet), start, **under(name, tensors))
                for name, start in header.context.items()
            }
            for automaton in context.values():
                automaton.check()
            if not all(tensor.isfinite().all() for tensor in tensors.values()):
                raise ValueError("a weight is not finite")
            seen = frozenset(tensors["seen"].tolist())
            exemplars = _exemplars(header, under("exemplar", tensors))
        except UsageError as error:
            raise CrfocrError(f"{path}: {error}") from None
        except ValidationError as error:
            fault = error.errors()[0]
            key = ".".join(map(str, fault["loc"])) or "header"
            raise CrfocrError(f"{path}: damaged checkpoint: {key}: {fault['msg']}") from None
        except ValueError as error:
            raise CrfocrError(f"{path}: damaged checkpoint: {error}") from None
        except (RuntimeError, TypeError, KeyError):
            raise CrfocrError(f"{path}: damaged checkpoint: tensors and header differ") from None
        return cls(model.eval(), header.weights, context, seen, header.provenance, exemplars)


def _exemplars(header: _Header, tensors: dict[str, torch.Tensor]) -> Exemplars:
    if not header.exemplars:
        return []
    frames, expected = tensors["frames"], header.architecture.preprocess
    fits = (frames.dtype, *frames.shape[1:]) == (torch.uint8, expected.height, expected.width)
    if not fits or set(header.exemplars) - set(header.architecture.alphabet):
        raise ValueError("the exemplars do not fit the model")
    pictures = frames.split(tensors["lengths"].tolist())
    return [(x, picture.numpy()) for x, picture in zip(header.exemplars, pictures, strict=True)]


def digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=7).digest())


def digests(texts: Iterable[str]) -> frozenset[int]:
    return frozenset(map(digest, set(texts)))


def prefixed(prefix: str, tensors: dict[str, Any]) -> dict[str, torch.Tensor]:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def under(prefix: str, tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    names = (name for name in tensors if name.startswith(f"{prefix}."))
    return {name.removeprefix(f"{prefix}."): tensors[name] for name in names}


def save_tensors(path: Path, tensors: dict[str, torch.Tensor], header: str) -> None:
    plain = {
        name: tensor.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)
        for name, tensor in tensors.items()
    }
    metadata = {"crfocr_format": str(FORMAT_VERSION), "header": header}
    write_atomically(path, safetensors.torch.save(plain, metadata))


def load_tensors(path: Path) -> tuple[dict[str, torch.Tensor], str]:
    if not path.is_file():
        raise CrfocrError(f"{path}: no such checkpoint")
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            version = metadata.get("crfocr_format")
            if version is None:
                raise CrfocrError(f"{path}: a safetensors file from another program than crfocr")
            if version != str(FORMAT_VERSION):
                raise CrfocrError(
                    f"{path}: written in format {version[:20]!r} by a newer crfocr; "
                    f"this one reads format {FORMAT_VERSION}, so upgrade it"
                )
            names = file.keys()
            return {name: file.get_tensor(name).clone() for name in names}, metadata.get(
                "header", ""
            )
    except OSError as error:
        raise CrfocrError(f"{path}: {error}") from None
    except (safetensors.SafetensorError, RuntimeError):
        with path.open("rb") as raw:
            ours = raw.read(9)[8:] in (b"", b"{")
        cause = "the checkpoint is cut short or damaged" if ours else "not a crfocr checkpoint"
        raise CrfocrError(f"{path}: {cause}") from None
