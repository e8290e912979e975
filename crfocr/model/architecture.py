"""All that is needed to build a model again, less its weights."""

from typing import Annotated

from pydantic import Field, field_validator

from crfocr import limits
from crfocr.image.glyph_framer import GlyphFramer
from crfocr.image.ink_line_framer import InkLineFramer
from crfocr.image.line_framer import LineFramer
from crfocr.image.paddle_framer import PaddleFramer
from crfocr.model.layers import Network
from crfocr.record import Record


class Frozen(Record):
    """Names a PaddleOCR model, whose weights a checkpoint builds on but does not hold."""

    source: str = Field(min_length=1)
    """`paddle`, or the path of its graph, with `~` for the home folder."""
    digest: str = Field(pattern="^[0-9a-f]{64}$")
    """Of its weights and characters, which all exports of one model share."""
    file_digest: str = Field(pattern="^[0-9a-f]{64}$")
    """The SHA-256 of its ONNX file, and so of the operators too."""
    other_letters: bool = True
    """Its letters that the alphabet lacks are read too."""


class Architecture(Record):
    alphabet: str = Field(min_length=1, max_length=limits.ALPHABET)
    framer: Annotated[
        LineFramer | GlyphFramer | InkLineFramer | PaddleFramer, Field(discriminator="kind")
    ]
    features: tuple[str, ...] = Field(min_length=1, max_length=16)
    network: Network | None = None
    """That of the feature `conv`."""
    frozen: Frozen | None = None
    """That of the feature `paddle`."""
    pool: bool
    """Features see each frame averaged 2x2."""

    @field_validator("alphabet")
    @classmethod
    def _distinct(cls, letters: str) -> str:
        if len(set(letters)) < len(letters):
            raise ValueError("a letter occurs twice")
        return letters

    @property
    def labels(self) -> int:
        return len(self.alphabet) + self.framer.topology.blanks

    @property
    def seen_size(self) -> tuple[int, int]:
        """The height and width of a frame as features see it."""
        height, width = self.framer.height, self.framer.width
        return ((height + 1) // 2, (width + 1) // 2) if self.pool else (height, width)
