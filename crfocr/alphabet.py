"""The letters a model can read, and their numbers."""

import unicodedata
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Labels = NDArray[np.int64]
UNREADABLE = "\ufffd"
"""The letter with which a model says that a picture is no upright, clean line of writing."""


def normalise(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def differences(text: str, other: str, aligned: bool) -> list[tuple[int, str, str]]:
    """Each place in `text` where they differ, with the letter of each there, or "" for none.

    By the fewest edits, unless they are equally long and `aligned`, as readings of glyphs are.
    """
    if text == other:
        return []
    from rapidfuzz.distance import Hamming, Levenshtein

    edits = (Hamming if aligned and len(text) == len(other) else Levenshtein).editops(text, other)
    return [
        (i, "" if kind == "insert" else text[i], "" if kind == "delete" else other[j])
        for kind, i, j in edits
    ]


class Alphabet:
    """Letter i of `letters` has label i. Label -1 stands for no letter, or an unknown one."""

    def __init__(self, letters: str) -> None:
        self.letters = letters
        self._points = _code_points(letters + "\0")

    def __len__(self) -> int:
        return len(self.letters)

    def encode(self, texts: Sequence[str]) -> tuple[Labels, Labels]:
        """The labels of all texts end to end, and the length of each text."""
        table = np.full(int(self._points.max()) + 2, -1)
        table[self._points[:-1]] = np.arange(len(self))
        labels = table.take(_code_points("".join(texts)), mode="clip")
        return labels, np.fromiter(map(len, texts), np.int64, len(texts))

    def decode(self, labels: Labels) -> list[str]:
        """The text of each row, which is filled up with -1 at its end."""
        if not labels.shape[1]:
            return [""] * len(labels)
        texts: list[str] = self._points[labels].view(f"<U{labels.shape[1]}").ravel().tolist()
        return texts

    def fold(self, text: str) -> str:
        """Give each letter the case in which the alphabet has it."""
        return normalise(text).translate(self._other_case)

    @cached_property
    def _other_case(self) -> dict[int, str]:
        others = ((letter.swapcase(), letter) for letter in self.letters)
        return {ord(a): b for a, b in others if len(a) == 1 and a not in self.letters}


def _code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
