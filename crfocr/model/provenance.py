"""What `eval` and tuning need to know of a model's data. It stays in the run folder.

A checkpoint gets passed around, and these things would give its training data away.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from crfocr.data.sample import Example
from crfocr.files import CHECKPOINT
from crfocr.model.checkpoint import Checkpoint, damage_reported
from crfocr.model.migration import provenance_of_format_1
from crfocr.model.tensor_file import Arrays, TensorFile, load_tensor_file, prefixed, under
from crfocr.record import Record

FILE_NAME = "provenance.safetensors"


class TestData(Record):
    paths: tuple[Path, ...]
    folds: tuple[int, ...] = ()
    """If any, only these folds."""
    dealt_in_turn: bool = False
    """Samples without a fold got one by their place, as in format 1, not by their pixels."""


class _Header(Record):
    test: TestData | None
    texts: dict[str, list[str]]
    private_ngram: bool


@dataclass(frozen=True)
class Provenance:
    seen: frozenset[int] = field(default=frozenset(), repr=False)
    """The `digest` of each training text."""
    test: TestData | None = None
    rehearsal: list[Example] = field(default_factory=list, repr=False)
    """Some training examples, so that tuning does not forget them."""
    held_out: list[Example] = field(default_factory=list, repr=False)
    """Some validation examples, to show whether it did."""
    private_ngram: bool = False
    """The model's n-gram spells single labels, as format 1 did, so is not to be handed on."""

    def save(self, folder: Path) -> None:
        arrays: Arrays = {"seen": np.array(sorted(self.seen), np.int64)}
        groups = {"rehearsal": self.rehearsal, "held_out": self.held_out}
        for name, examples in groups.items():
            arrays |= prefixed(name, _packed(examples))
        texts = {name: [x.text for x in examples] for name, examples in groups.items()}
        header = _Header(test=self.test, texts=texts, private_ngram=self.private_ngram)
        TensorFile(arrays, header.model_dump_json()).save(folder / FILE_NAME)

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> Self:
        """Empty for a checkpoint that has left its run folder."""
        path = checkpoint.path
        if path is None or path.suffix == ".onnx":
            return cls()
        if path.name == CHECKPOINT and path.with_name(FILE_NAME).exists():
            path = path.with_name(FILE_NAME)
        file = load_tensor_file(path)
        if path == checkpoint.path and file.version > 1:
            return cls()
        with damage_reported(path):
            if file.version == 1:
                file = provenance_of_format_1(file)
            header = _Header.model_validate(json.loads(file.header))
            size = checkpoint.architecture.framer.height, checkpoint.architecture.framer.width
            rehearsal, held_out = (
                _unpacked(under(name, file.arrays), header.texts[name], size)
                for name in ("rehearsal", "held_out")
            )
            seen = frozenset(file.arrays["seen"].tolist())
        return cls(seen, header.test, rehearsal, held_out, header.private_ngram)


def _packed(examples: list[Example]) -> Arrays:
    if not examples:
        return {}
    frames = [example.frames for example in examples]
    return {"frames": np.concatenate(frames), "lengths": np.array(list(map(len, frames)))}


def _unpacked(arrays: Arrays, texts: list[str], size: tuple[int, int]) -> list[Example]:
    if not texts:
        return []
    if arrays["frames"].shape[1:] != size:
        raise ValueError("the examples do not fit the model")
    frames = np.split(arrays["frames"], arrays["lengths"].cumsum()[:-1])
    return [Example(*pair) for pair in zip(frames, texts, strict=True)]
