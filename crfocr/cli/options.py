"""Options that several commands share."""

import runpy
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from crfocr import limits
from crfocr.errors import UsageError


def flag(*names: str, help: str, **settings: Any) -> Any:
    """An option without a value. Typer would list it as taking a <bool>."""
    return typer.Option(*names, metavar="", help=help, **settings)


class DeviceName(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"


class Format(StrEnum):
    text = "text"
    jsonl = "jsonl"
    csv = "csv"


ConfigName = Annotated[
    str,
    typer.Option(
        "--config",
        metavar="FILE|NAME",
        help="A YAML file, or one of english, textbook, taskar-linear, taskar-cnn, taskar-ngram.",
    ),
]
CHECKPOINT_HELP = (
    "A run folder, a .safetensors or .onnx file, base (shipped) or paddle (PaddleOCR)."
)
Force = Annotated[bool, flag("--force", help="Overwrite the output file if it exists.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting, such as training.epochs=5."),
]
Lexicon = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="The valid answers, one a line."),
]
Pattern = Annotated[
    str | None, typer.Option(metavar="REGEX", help="A regular expression that answers fully match.")
]
Type = Annotated[
    str | None,
    typer.Option(
        "--type",
        metavar="TYPE",
        help="integer, amount, date:FORMAT, or a python-stdnum validator such as iban or de.vat.",
    ),
]
MinConfidence = Annotated[
    float, typer.Option(min=0, max=1, metavar="P", help="Give weaker readings the status review.")
]
Cells = Annotated[
    int | None,
    typer.Option(
        min=1,
        max=limits.STRING_LETTERS,
        metavar="N",
        help="Each picture is a strip of N equal cells (for glyph models).",
    ),
]
Json = Annotated[bool, flag("--json", help="Print the figures as JSON.")]
Device = Annotated[DeviceName, typer.Option(help="Where to compute.", rich_help_panel="Machine")]
Threads = Annotated[
    int | None,
    typer.Option(min=1, max=1024, metavar="N", help="CPU threads.", rich_help_panel="Machine"),
]
Plugins = Annotated[
    list[Path] | None,
    typer.Option(
        "--plugin",
        metavar="FILE",
        envvar="CRFOCR_PLUGIN",
        exists=True,
        dir_okay=False,
        help="Run this Python file first, to register features of your own.",
        rich_help_panel="Machine",
    ),
]


def use_threads(threads: int | None) -> None:
    """For training. Reading sets its own, and may do without torch."""
    import torch

    if threads:
        torch.set_num_threads(threads)


def run_plugins(plugins: list[Path] | None) -> None:
    for plugin in plugins or []:
        try:
            runpy.run_path(str(plugin))
        except Exception as error:
            raise UsageError(f"{plugin}: {type(error).__name__}: {error}") from None


def check_output(path: Path | None, *suffixes: str, force: bool) -> None:
    """Refuse early what could not be written, or would be lost."""
    if path and path.suffix.lower() not in suffixes:
        raise UsageError(f"{path}: the name must end in {' or '.join(suffixes)}")
    if path and not path.parent.is_dir():
        raise UsageError(f"{path.parent}: no such folder")
    if path and path.exists() and not force:
        raise UsageError(f"{path}: exists already; choose another name, or add --force")
