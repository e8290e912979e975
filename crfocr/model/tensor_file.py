"""Safetensors files with a format version and a JSON header: checkpoints and their like."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from crfocr.errors import CrfocrError
from crfocr.files import write_atomically

FORMAT_VERSION = 2
Arrays = dict[str, NDArray[Any]]


class TensorFile(NamedTuple):
    arrays: Arrays
    header: str
    version: int = FORMAT_VERSION

    def save(self, path: Path) -> None:
        metadata = {"crfocr_format": str(self.version), "header": self.header}
        write_atomically(path, as_bytes(self.arrays, metadata))


def as_bytes(arrays: Arrays, metadata: dict[str, str] | None = None) -> bytes:
    return safetensors.numpy.save(
        {k: np.asarray(x, order="C") for k, x in arrays.items()}, metadata
    )


def load_tensor_file(path: Path) -> TensorFile:
    if not path.is_file():
        raise CrfocrError(f"{path}: no such checkpoint")
    try:
        with safetensors.safe_open(path, "np") as file:
            metadata = file.metadata() or {}
            version = known_version(path, metadata, "a safetensors file")
            names = file.keys()
            arrays = {name: file.get_tensor(name) for name in names}
            return TensorFile(arrays, metadata.get("header", ""), version)
    except OSError as error:
        raise CrfocrError(f"{path}: {error}") from None
    except safetensors.SafetensorError, TypeError, ValueError:
        with path.open("rb") as raw:
            ours = raw.read(9)[8:] in (b"", b"{")
        cause = "the checkpoint is cut short or damaged" if ours else "not a crfocr checkpoint"
        raise CrfocrError(f"{path}: {cause}") from None


def known_version(path: Path, metadata: Mapping[str, str], kind: str) -> int:
    version = metadata.get("crfocr_format")
    if version is None:
        raise CrfocrError(f"{path}: {kind} from another program than crfocr")
    if version not in map(str, range(1, FORMAT_VERSION + 1)):
        raise CrfocrError(
            f"{path}: written in format {version[:20]!r} by a newer crfocr; "
            f"this one reads up to format {FORMAT_VERSION}, so upgrade it"
        )
    return int(version)


def prefixed[Value](prefix: str, values: Mapping[str, Value]) -> dict[str, Value]:
    return {f"{prefix}.{name}": value for name, value in values.items()}


def under[Value](prefix: str, values: Mapping[str, Value]) -> dict[str, Value]:
    names = (name for name in values if name.startswith(f"{prefix}."))
    return {name.removeprefix(f"{prefix}."): values[name] for name in names}
