"""Starts a model from another one, so that it learns new data and keeps what it knew.

A run folder keeps some of its training examples, which tuning rehearses, and some of its
validation examples, which tuning validates on beside its own.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import torch

from crfocr.alphabet import Alphabet
from crfocr.data.sample import Example, Sample
from crfocr.data.splits import digest
from crfocr.image.framer import Frames
from crfocr.model.architecture import Architecture
from crfocr.model.checkpoint import Checkpoint
from crfocr.model.model import Model
from crfocr.model.provenance import Provenance
from crfocr.model.tensor_file import Arrays
from crfocr.model.torch_scorer import model_of
from crfocr.training.dataset import Dataset

_KEPT_EXAMPLES = 300  # and more, until each letter is there so often:
_KEPT_OF_A_LETTER = 4
_KEPT_VALIDATION = 100


def inherited(old: Checkpoint, architecture: Architecture) -> Checkpoint:
    """The same model for another alphabet. The weights of a new letter are 0."""
    new_label, _ = Alphabet(architecture.alphabet).encode([old.architecture.alphabet])
    letters, labels = len(architecture.alphabet), architecture.labels
    places = np.append(new_label, np.arange(letters, labels))  # the blank stays last
    kept = np.flatnonzero(places >= 0)
    # The axes of labels are those that grow with the alphabet.
    known = model_of(old).arrays()
    weights = _zeros(architecture)
    longer = _zeros(architecture.model_copy(update={"alphabet": architecture.alphabet + "\0"}))
    for name, array in weights.items():
        of_labels = np.not_equal(array.shape, longer[name].shape)
        whole = [np.arange(size) for size in array.shape]
        source = [kept if grows else axis for grows, axis in zip(of_labels, whole, strict=True)]
        target = [places[x] if grows else x for grows, x in zip(of_labels, source, strict=True)]
        array[np.ix_(*target)] = known[name][np.ix_(*source)]
    context = {name: part.relabelled(new_label, letters) for name, part in old.context.items()}
    return Checkpoint(architecture, weights, old.calibration, context)


def _zeros(architecture: Architecture) -> dict[str, np.ndarray]:
    with torch.random.fork_rng(devices=[]):
        return {name: np.zeros_like(x) for name, x in Model(architecture).arrays().items()}


def between(old: Arrays, new: Arrays, share: float) -> Arrays:
    return {name: old[name] + share * (x - old[name]) for name, x in new.items()}


def with_earlier(dataset: Dataset, earlier: Provenance, letters: str, validate: bool) -> Dataset:
    """Adds the earlier run's examples, less those that the new data has again."""
    held = (frames.pixels for _, frames in dataset.validation)
    present = {digest(x.tobytes()) for x in (*held, *(x.frames for x in dataset.train))}
    spelt = set(letters + " ")

    def usable(examples: Iterable[Example]) -> list[Example]:
        others = (x for x in examples if digest(x.frames.tobytes()) not in present)
        return [example for example in others if spelt.issuperset(example.text)]

    guards = [
        (Sample("<earlier validation>", text=text), Frames(frames))
        for frames, text in usable(earlier.held_out if validate else [])
    ]
    train = dataset.train + usable(earlier.rehearsal)
    return replace(dataset, train=train, validation=dataset.validation + guards)


def to_rehearse(examples: Sequence[Example]) -> list[Example]:
    chosen: list[Example] = []
    counts: Counter[str] = Counter()
    for index in np.random.default_rng(0).permutation(len(examples)).tolist():
        text = examples[index].text
        if len(chosen) < _KEPT_EXAMPLES or any(counts[x] < _KEPT_OF_A_LETTER for x in text):
            chosen.append(examples[index])
            counts.update(text)
    return chosen


def to_validate_on(dataset: Dataset) -> list[Example]:
    plain = [
        Example(frames.pixels, sample.text or "")
        for sample, frames in dataset.validation
        if len(frames.pixels) and not frames.spaces
    ]
    order = np.random.default_rng(0).permutation(len(plain))
    return [plain[index] for index in order[:_KEPT_VALIDATION]]
