"""Reading and writing whole files, and finding those that ship with crfocr."""

import os
import shutil
import time
from pathlib import Path

from crfocr import limits
from crfocr.errors import CrfocrError

_PACKAGE = Path(__file__).parent
BUNDLE = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent
"""The folder that holds configs/ and data/: inside an installed copy, beside a checked-out one."""
BASE = "base"
"""The name of the shipped model."""
PADDLE = "paddle"
"""The name of PaddleOCR's model, which is downloaded on first use."""
RUNS = Path("runs")
CHECKPOINT = "model.safetensors"
METRICS = "metrics.json"
"""Written last, so it marks a run as finished."""
_PAUSES = (0.05, 0.2, 0.75, 2.0, 5.0)  # seconds: on Windows, virus scanners lock new files


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > limits.TEXT_BYTES:
            raise CrfocrError(f"{path}: larger than the limit of {limits.TEXT_BYTES >> 20} MB")
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise CrfocrError(f"{path}:{line}: {_not_utf8(path)}") from None
    except OSError as error:
        raise CrfocrError(f"{path}: {error.strerror}") from None
    if "\0" in text:
        raise CrfocrError(f"{path}: {_not_utf8(path)}")
    return text


def _not_utf8(path: Path) -> str:
    from_excel = path.suffix.lower() in (".csv", ".tsv", ".txt")
    return "not UTF-8 text; save it as UTF-8" + (' (in Excel, "CSV UTF-8")' if from_excel else "")


def write_atomically(path: Path, content: bytes) -> None:
    """Whatever stops this, `path` holds all of its old content or all of the new."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, partial)
        _replace(partial, path)
    except OSError as error:
        raise CrfocrError(f"{path}: cannot be written: {error.strerror}") from None
    finally:
        partial.unlink(missing_ok=True)


def _replace(new: Path, old: Path) -> None:
    for pause in _PAUSES:
        try:
            new.replace(old)
            return
        except PermissionError:
            time.sleep(pause)
    new.replace(old)
