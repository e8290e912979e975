"""All that is needed to build a model again, less its weights."""

from typing import Annotated

from pydantic import Field, field_validator

from crfocr import limits
from crfocr.image.glyph_framer import GlyphFramer
from crfocr.image.ink_line_framer import InkLineFramer
from crfocr.image.line_framer import LineFramer
from crfocr.model.layers import Network
from crfocr.record import Record


class Architecture(Record):
    alphabet: str = Field(min_length=1, max_length=limits.ALPHABET)
    framer: Annotated[LineFramer | GlyphFramer | InkLineFramer, Field(discriminator="kind")]
    features: tuple[str, ...] = Field(min_length=1, max_length=16)
    network: Network | None = None
    """That of the feature `conv`."""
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
