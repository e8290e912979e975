"""Finds a PaddleOCR model by its name, and the characters that go with it."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml

from crfocr.errors import CrfocrError
from crfocr.files import PADDLE, read_text

log = logging.getLogger("crfocr")
REPOSITORY = "PaddlePaddle/PP-OCRv6_small_rec_onnx"
VARIABLE = "CRFOCR_PADDLE"
"""Names a copy of the model, for a machine that has no network or keeps it elsewhere."""
_GRAPH, _SETTINGS = "inference.onnx", "inference.yml"


def graph_path(name: str | os.PathLike[str]) -> Path:
    """`name` is an ONNX file, a folder with one, or `paddle`."""
    path = Path(os.environ.get(VARIABLE) or _downloaded()) if name == PADDLE else Path(name)
    if path.is_dir():
        graphs = sorted(path.glob("*.onnx"))
        if len(graphs) != 1:
            raise CrfocrError(f"{path}: holds {len(graphs)} ONNX files; name the recognition model")
        return graphs[0]
    if not path.is_file():
        raise CrfocrError(f"{path}: no such checkpoint")
    return path


def source_of(name: str | os.PathLike[str]) -> str:
    """What a checkpoint keeps to find the model again. The home folder would name its user."""
    if name == PADDLE:
        return PADDLE
    path, home = Path(os.path.abspath(graph_path(name))), Path(os.path.expanduser("~"))
    return str("~" / path.relative_to(home) if home.name and path.is_relative_to(home) else path)


@contextmanager
def variable_blamed(name: str | os.PathLike[str]) -> Iterator[None]:
    """A user who typed `paddle` may not know where the path in a message comes from."""
    try:
        yield
    except CrfocrError as error:
        if name == PADDLE and os.environ.get(VARIABLE):
            raise CrfocrError(f"{VARIABLE}: {error}") from None
        raise


def characters_beside(graph: Path) -> list[str]:
    """The makers keep them in the settings that come with a graph."""
    settings = graph.with_name(_SETTINGS)
    if not settings.is_file():
        raise CrfocrError(f"{graph}: has no list of characters; put its {_SETTINGS} beside it")
    try:  # every value stays a string; libyaml takes a tenth of the time
        tree = yaml.load(read_text(settings), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        return list(map(str, tree["PostProcess"]["character_dict"]))
    except yaml.YAMLError:
        raise CrfocrError(f"{settings}: not a YAML file") from None
    except LookupError, TypeError:
        raise CrfocrError(f"{settings}: has no PostProcess.character_dict") from None


def _downloaded() -> Path:
    """The hub is asked only for what its cache lacks."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import huggingface_hub as hub

    for name in (_SETTINGS, _GRAPH):
        path = hub.try_to_load_from_cache(REPOSITORY, name)
        if not isinstance(path, str):
            log.info("Downloading %s of %s.", name, REPOSITORY)
            try:
                path = hub.hf_hub_download(REPOSITORY, name)
            except Exception:  # those of the hub, of its HTTP client and of the disk share no base
                raise CrfocrError(
                    f"{PADDLE}: {REPOSITORY} cannot be downloaded from Hugging Face. Check the "
                    f"network, or put its {_GRAPH} and {_SETTINGS} in a folder and set {VARIABLE} "
                    "to that"
                ) from None
    return Path(str(path))
