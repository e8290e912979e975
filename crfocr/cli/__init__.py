"""The command line: the only code that prints. A command imports torch once it needs it."""

import gc
import logging
import os
import sys
from typing import Annotated

import typer

import crfocr
from crfocr.cli import crossval, evaluate, export, extract, predict, review, serve, show, train
from crfocr.cli.messages import MessageHandler, say
from crfocr.cli.options import flag
from crfocr.errors import CrfocrError

_BEYOND_READING = {"torch", "matplotlib", "onnx", "cv2", "filelock", "openpyxl", "stdnum"}
_BEYOND_READING |= {"fastapi", "starlette", "uvicorn", "huggingface_hub"}
_FULL_INSTALL = "run `pip install .` in crfocr's folder for the full install"

app = typer.Typer(
    help="Read short strings from pictures, and learn yours from a few labels.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("train", epilog="Example: crfocr train --config english")(train.train)
app.command("eval", epilog="Example: crfocr eval runs/english --report report.html")(
    evaluate.evaluate
)
app.command("predict", epilog="Example: crfocr predict scans/ --top 3")(predict.predict)
app.command("extract", epilog="Example: crfocr extract form.yaml scans.pdf --out rows.xlsx")(
    extract.extract
)
app.command("review", epilog="Example: crfocr review scans.pdf --form form.yaml")(review.review)
app.command("serve", epilog="Example: crfocr serve --form form.yaml --port 8000")(serve.serve)
app.command("crossval", epilog="Example: crfocr crossval --config textbook")(crossval.crossval)
app.command("show", epilog="Example: crfocr show runs/english --out model.png")(show.show)
app.command("export", epilog="Example: crfocr export base --out base.onnx")(export.export)


def _version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"crfocr {crfocr.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, flag("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    log = logging.getLogger("crfocr")
    log.handlers, log.propagate = [MessageHandler()], False
    log.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)


def run(arguments: list[str] | None = None) -> None:
    """Ends by raising SystemExit."""
    try:
        # On Windows, Typer would expand a pattern such as [a-z]* into file names.
        app(arguments, prog_name="crfocr", windows_expand_args=False)
    except CrfocrError as error:
        say(*map(str, error.args), error=True)
        sys.exit(error.exit_code)
    except ModuleNotFoundError as error:
        if error.name not in _BEYOND_READING:
            raise
        say(f"this needs {error.name}, which is not installed: {_FULL_INSTALL}", error=True)
        sys.exit(2)
    except OSError as error:
        say(f"{error.filename or 'output'}: {error.strerror or error}", error=True)
        sys.exit(1)


def main() -> None:
    # Torch's import makes a great many lasting objects. Collecting among them, then and at exit,
    # would take a third of a short command's time.
    gc.set_threshold(200_000)
    for stream in (sys.stdout, sys.stderr):
        # A terminal shows what it can. A file or a pipe gets UTF-8, whatever the code page.
        encoding = None if stream.isatty() else "utf-8"
        stream.reconfigure(encoding=encoding, errors="backslashreplace")  # type: ignore[union-attr]
    if sys.stdin and not sys.stdin.isatty():
        sys.stdin.reconfigure(encoding="utf-8", errors="surrogateescape")  # type: ignore[union-attr]
    try:
        run()
    finally:
        if "triton" not in sys.modules:  # which would report its uncollected objects as leaks
            gc.freeze()
