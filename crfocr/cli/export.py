"""crfocr export"""

from pathlib import Path
from typing import Annotated

import typer

from crfocr.cli import options
from crfocr.cli.messages import say
from crfocr.errors import UsageError
from crfocr.files import write_atomically


def export(
    checkpoint: Annotated[str, typer.Argument(help="A run folder, a .safetensors file, or base.")],
    out: Annotated[Path, typer.Option(metavar="FILE.onnx", help="The file to write.")],
    force: options.Force = False,
    plugins: options.Plugins = None,
) -> None:
    """Write a model as one ONNX file, which reads without torch."""
    if Path(checkpoint).suffix.lower() == ".onnx":
        raise UsageError(f"{checkpoint}: an ONNX file already")
    options.check_output(out, ".onnx", force=force)
    options.run_plugins(plugins)
    from crfocr.model.export import exported
    from crfocr.model.scorer import load_checkpoint

    write_atomically(out, exported(load_checkpoint(checkpoint)))
    say(f"Wrote {out}")
