"""All that training does differently for glyphs and for lines. The framer chooses."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from crfocr.alphabet import UNREADABLE
from crfocr.crf.topology import CTC, ONE_LETTER_A_FRAME
from crfocr.data.sample import Example
from crfocr.image.framer import Framer
from crfocr.image.paddle_framer import PaddleFramer
from crfocr.model.feature import Batch
from crfocr.model.layers import Network, glyph_network, line_network
from crfocr.training import augment

Indices = NDArray[np.int64]


class Recipe(ABC):
    own_letters: str
    """What a new model can say besides the letters of its labels."""
    lr: float
    tuning_lr: float
    guided_steps: int
    """How long a new network is told where the letters roughly lie."""
    tuning_dropout: float = 0.0
    """After each ReLU of a network that is tuned."""
    tuned_letters: float = math.inf
    """The most that the network counts after tuning, until validation says otherwise."""
    tuning_l2: float = 0.0
    """How firmly a network is held to its old weights, if it knows the letters of the labels."""
    retreats: tuple[float, ...] = ()
    """Shares of its change that tuning falls back to in turn, while validation finds it worse."""

    @abstractmethod
    def features(self, letters: int) -> list[str]: ...

    @abstractmethod
    def network(self, height: int, width: int) -> Network: ...

    @abstractmethod
    def epochs(self, frames: int, tuning: bool) -> float:
        """More data needs fewer passes, though more steps in all."""

    @abstractmethod
    def misfit(self, text: str, frames: int) -> str:
        """Why so many frames cannot spell the text."""

    @abstractmethod
    def prepared(self, batch: Batch, distortion: float) -> Batch:
        """As a network is to see it in a step."""

    @abstractmethod
    def _steps(self, lengths: Indices, size: int | None, random: Generator) -> list[Indices]: ...

    def batches(
        self, examples: Sequence[Example], size: int | None, random: Generator
    ) -> list[list[Example]]:
        lengths = np.array([len(example.frames) for example in examples])
        steps = [step for step in self._steps(lengths, size, random) if len(step)]
        return [[examples[i] for i in steps[index]] for index in random.permutation(len(steps))]


class GlyphRecipe(Recipe):
    own_letters = ""
    lr, tuning_lr = 5e-3, 2e-3
    guided_steps = 0
    _LETTERS_A_STEP = 256
    _MOST_LINKED = 256  # letters: beyond, there are more pairs than any data could show

    def features(self, letters: int) -> list[str]:
        return ["conv", "pair", "start", "stop"] if letters <= self._MOST_LINKED else ["conv"]

    def network(self, height: int, width: int) -> Network:
        return glyph_network(height, width)

    def epochs(self, frames: int, tuning: bool) -> float:
        on_letters_set = 7.3 if tuning else 22  # which has 42,000 letters to train on
        return float(on_letters_set * (42_000 / frames) ** 0.65)

    def misfit(self, text: str, frames: int) -> str:
        return f"{text!r} has {len(text)} letters but {frames} glyphs"

    def prepared(self, batch: Batch, distortion: float) -> Batch:
        return augment.distort_glyphs(batch, distortion) if distortion else batch

    def _steps(self, lengths: Indices, size: int | None, random: Generator) -> list[Indices]:
        order = random.permutation(len(lengths))
        if size:
            return _in_equal_parts(order, np.ones_like(order), len(order) / size)
        return _in_equal_parts(order, lengths[order], lengths.sum() / self._LETTERS_A_STEP)


class LineRecipe(Recipe):
    own_letters = UNREADABLE
    lr, tuning_lr = 2e-3, 6e-4
    guided_steps = 200
    tuning_dropout = 0.15  # or it learns a few lines by heart instead of their letters
    tuned_letters = 0.7  # it knows its few labels by heart, and is too sure of all else
    tuning_l2 = 4.0  # Adam moves every weight however little there is to learn, and so forgets
    _LINES_A_STEP = 16
    _SHORT = 14  # frames: lines up to this long go together, lest a step hold only oddities

    def features(self, letters: int) -> list[str]:
        return ["conv"]

    def network(self, height: int, width: int) -> Network:
        return line_network()

    def epochs(self, frames: int, tuning: bool) -> float:
        on_cheques = 25 if tuning else 100  # which have 24,000 frames to train on
        return float(on_cheques * (24_000 / frames) ** (0.35 if tuning else 0.5))

    def misfit(self, text: str, frames: int) -> str:
        return (
            f"the picture is too narrow for the {len(text)} letters of its label; "
            "if that is right, crop it to one line"
        )

    def prepared(self, batch: Batch, distortion: float) -> Batch:
        return augment.distort_lines(batch, distortion)

    def _steps(self, lengths: Indices, size: int | None, random: Generator) -> list[Indices]:
        """Lines are padded to the longest of their step, so those of like width go together."""
        lengths = lengths.clip(min=self._SHORT)
        order = (lengths * random.uniform(0.92, 1.08, len(lengths))).argsort()
        return _in_equal_parts(order, lengths[order], len(order) / (size or self._LINES_A_STEP))


class PaddleRecipe(LineRecipe):
    tuning_lr = 1.5e-3
    tuning_dropout = tuning_l2 = 0.0  # the network itself is frozen
    retreats = (0.75, 0.5)  # it starts so well that one held-out letter may tip the scale
    _FEW_FRAMES = 6000  # some three hundred words

    def epochs(self, frames: int, tuning: bool) -> float:
        """Each has many distorted copies of a picture. More passes overfit few labels."""
        return 8 if frames < self._FEW_FRAMES else 12

    def prepared(self, batch: Batch, distortion: float) -> Batch:
        """The copies are distorted already: new ones would have to go through the network."""
        return batch

    def batches(
        self, examples: Sequence[Example], size: int | None, random: Generator
    ) -> list[list[Example]]:
        """Unreadable pictures are the guard's to tell. Here they would teach to drop letters."""
        return super().batches([x for x in examples if x.text != UNREADABLE], size, random)


def _in_equal_parts(order: Indices, loads: Indices, parts: float) -> list[Indices]:
    total, count = loads.cumsum(), max(round(parts), 1)
    return np.split(order, total.searchsorted(np.arange(1, count) * total[-1] / count, "right"))


_RECIPES = {ONE_LETTER_A_FRAME: GlyphRecipe(), CTC: LineRecipe()}


def recipe_for(framer: Framer) -> Recipe:
    return PaddleRecipe() if isinstance(framer, PaddleFramer) else _RECIPES[framer.topology]
