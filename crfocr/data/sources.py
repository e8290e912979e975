"""Every kind of input, as samples."""

import io
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from crfocr.data.path_reader import PathReader, sample_of_page
from crfocr.data.sample import Sample
from crfocr.errors import unusable
from crfocr.image.files import decode_page, read_pages
from crfocr.image.greys import picture_of_image, writing_of_array


@runtime_checkable
class OpenFile(Protocol):
    def read(self) -> bytes: ...


Input = str | os.PathLike[str] | bytes | bytearray | OpenFile | Sample | Image.Image | NDArray[Any]
SINGLE_INPUTS = (str, os.PathLike, bytes, bytearray, Sample, Image.Image, np.ndarray, OpenFile)


def read_samples(source: Input, *, letter_folders: bool = True) -> Iterator[Sample]:
    """Stream the samples of a file, folder, glob, image, array, bytes or open file.

    What cannot be read becomes a sample with an `error`. With `letter_folders`, a folder of
    numbered one-letter pictures is one string.
    """
    if isinstance(source, Sample):
        yield source
    elif isinstance(source, Image.Image):
        yield sample_of_page(decode_page(partial(picture_of_image, source), "<image>"))
    elif isinstance(source, np.ndarray):
        for string in source if source.ndim == 4 and len(source) else [source]:
            yield sample_of_page(decode_page(partial(writing_of_array, string), "<array>"))
    elif source == "":  # as from an unset variable: it must not mean the working directory
        yield Sample("", error="the path is empty")
    elif isinstance(source, str | os.PathLike):
        yield from PathReader(labelled=False, letter_folders=letter_folders).read(Path(source))
    elif isinstance(source, bytes | bytearray):
        yield from map(sample_of_page, read_pages(bytes(source)))
    else:
        yield from _open_file(source)


def _open_file(file: OpenFile) -> Iterator[Sample]:
    name = getattr(file, "name", None)
    name = name if isinstance(name, str) else "<file>"
    if isinstance(file, io.TextIOBase):
        yield Sample(name, error=f"{name}: is open as text; open it with the mode 'rb'")
        return
    with suppress(AttributeError, OSError):  # a pipe cannot be rewound
        file.seek(0)  # type: ignore[attr-defined]
    yield from map(sample_of_page, read_pages(file.read(), name))


def read_with_labels(
    source: str | os.PathLike[str], *, letter_folders: bool = True
) -> Iterator[Sample]:
    """Stream samples that each have a text or an error."""
    for sample in PathReader(labelled=True, letter_folders=letter_folders).read(Path(source)):
        if sample.text is None and not sample.error:
            sample = Sample(sample.source, error=f"{sample.source}: has no label")
        yield sample


def read_labelled(
    source: str | os.PathLike[str], *, letter_folders: bool = True
) -> Iterator[Sample]:
    """Stream samples that all have a text. The first fault raises, with all that follow it."""
    samples = read_with_labels(source, letter_folders=letter_folders)
    for sample in samples:
        if sample.error:
            raise unusable([sample.error, *(other.error for other in samples if other.error)])
        yield sample
