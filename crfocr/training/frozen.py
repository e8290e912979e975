"""What a run does differently on a frozen network, which should see each picture only once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import torch
from numpy.random import Generator

from crfocr.alphabet import UNREADABLE
from crfocr.config import TrainingConfig
from crfocr.crf.packing import Packing
from crfocr.data.render.spoiling import WAYS, spoil
from crfocr.data.sample import Example
from crfocr.files import PADDLE
from crfocr.image.framer import Frames
from crfocr.image.paddle_framer import PaddleFramer
from crfocr.image.picture import Greys
from crfocr.model.architecture import Frozen
from crfocr.model.checkpoint import Calibration, Checkpoint
from crfocr.model.feature import Batch
from crfocr.model.model import Model
from crfocr.model.paddle_network import locate, network_of
from crfocr.model.tensor_file import prefixed, under
from crfocr.training import augment, synthetic
from crfocr.training.guard import fitted_guard
from crfocr.training.stream import Source

CALIBRATION = Calibration(letters=0.7, ngram=0.3, prior=0.3)
"""Where calibration starts. It keeps wrong `ok` readings under 3% after a hundred labels."""
_RIVAL = 0.05  # a letter that is given this probability in any column takes part in tuning
_SEARCHED_FOR_RIVALS, _MOST_RIVALS = 1000, 400  # pictures, letters
_COPIES, _MOST_COPIES = 14, 5000  # distorted ones of each picture, and of all together
_COPIES_AN_EPOCH = 9  # of each picture
_REHEARSED, _REHEARSED_AN_EPOCH = 150, 0.5  # rendered lines: in all, and for each picture
_SPOILED, _BLANK = 550, 30  # pictures for the guard
_UNSPOILED, _STRUCK = 0.15, 0.5  # shares of those: the network is blindest to a strike
_FAINTEST = 0.25  # the opacity of one
_SPOILED_WEIGHT = 0.1  # they are far rarer in use than here
_GUARD_STEPS, _GUARD_LR = 200, 1e-3


def trainable(checkpoint: Checkpoint, seed: int) -> Checkpoint:
    """With a correction of 0, if it has none yet, and with the source that the network has now."""
    architecture = checkpoint.architecture
    assert architecture.frozen
    found = architecture.frozen.model_copy(update={"source": locate(architecture.frozen)[0]})
    architecture = architecture.model_copy(update={"frozen": found})
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        fresh = Model(architecture).arrays()
    return replace(checkpoint, architecture=architecture, weights=fresh | checkpoint.weights)


def rivals(frozen: Frozen, examples: Sequence[Example]) -> set[str]:
    """The letters that the network sees in these pictures. Tuning on all would take an hour."""
    network = network_of(frozen)
    head, best = network.head(network.letters), np.zeros(len(network.letters) + 1)
    for frames, _ in examples[:: len(examples) // _SEARCHED_FOR_RIVALS + 1]:
        scores = network.remembered(frames)[:, network.pooled :] @ head[:, :-1].T + head[:, -1]
        best = np.maximum(best, torch.from_numpy(scores).softmax(1).amax(0).numpy())
    likeliest = best[:-1].argsort()[-_MOST_RIVALS:]
    return {network.letters[label] for label in likeliest if best[label] > _RIVAL}


def prepare(
    first: Checkpoint, examples: Sequence[Example], known: str, settings: TrainingConfig
) -> tuple[Checkpoint, list[Source]]:
    """The model with its guard fitted to these pictures, and the sources of further examples."""
    framer, frozen = first.architecture.framer, first.architecture.frozen
    assert isinstance(framer, PaddleFramer) and frozen
    count, pool = len(examples), partial(_Pool, settings.seed)
    _, blank, *rehearsal = synthetic.reminders(examples, known, framer)
    lines = [pool(source.make, _REHEARSED) for source in rehearsal]
    distorted = partial(_distorted, examples, framer, settings.augment)
    copies = pool(distorted, min(_COPIES * count, _MOST_COPIES))
    sources = [Source(copies, min(_COPIES_AN_EPOCH * count, copies.size))]
    sources += [Source(x, round(_REHEARSED_AN_EPOCH * count)) for x in lines]

    guard = under(f"{PADDLE}.guard", first.weights)
    if guard["out"].any():
        written = [x for x in examples if x.text not in ("", UNREADABLE)]
        spoiled = synthetic.Framing(partial(_spoiled, written, framer), framer)
        made = [pool(spoiled, _SPOILED), pool(blank.make, _BLANK), *lines]
        pictures = [x.at(index) for x in made for index in range(x.size)]
        pictures += [
            *examples[:: count // _SPOILED + 1],
            *map(copies.at, range(min(_SPOILED, copies.size))),
        ]
        network = network_of(frozen)
        guard = fitted_guard(guard, network, pictures, _GUARD_STEPS, _GUARD_LR, _SPOILED_WEIGHT)
    return replace(first, weights=first.weights | prefixed(f"{PADDLE}.guard", guard)), sources


@dataclass(frozen=True)
class _Pool:
    """Draws from just so many examples of a maker, each of which is made when first needed."""

    seed: int
    make: Callable[[Generator], Example]
    size: int
    _made: dict[int, Example] = field(default_factory=dict)

    def __call__(self, random: Generator) -> Example:
        return self.at(int(random.integers(self.size)))

    def at(self, index: int) -> Example:
        if index not in self._made:
            self._made[index] = self.make(np.random.default_rng([self.seed, index]))
        return self._made[index]


def _spoiled(
    examples: Sequence[Example], framer: PaddleFramer, random: Generator
) -> tuple[Greys, str]:
    frames, text = examples[int(random.integers(len(examples)))]
    greys, lot = framer.picture(Frames(frames)), random.random()
    if lot < _UNSPOILED:  # or the guard would go by the blur of framing a picture again
        return greys, text
    if lot > _UNSPOILED + _STRUCK:
        return spoil(greys, random, text), UNREADABLE
    struck = spoil(greys, random, text, {**dict.fromkeys(WAYS, 0), "struck": 1})
    opacity = random.uniform(_FAINTEST, 1)
    return (opacity * struck + (1 - opacity) * greys).astype(np.uint8), UNREADABLE


def _distorted(
    examples: Sequence[Example], framer: PaddleFramer, strength: float, random: Generator
) -> Example:
    frames, text = example = examples[int(random.integers(len(examples)))]
    if not strength:
        return example
    line = Batch(
        torch.tensor(frames).float(), Packing(np.array([len(frames)]), torch.device("cpu"))
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(int(random.integers(2**62)))
        copy = augment.distort_lines(line, strength).frames.clamp(-1, 1).half().numpy()
    filled = np.flatnonzero(copy.any((1, 2))).max(initial=0) + 1
    copy = np.pad(copy[:filled], ((0, framer.padding), (0, 0), (0, 0)))
    return Example(copy, text) if framer.topology.can_spell(text, len(copy)) else example
