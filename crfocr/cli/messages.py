"""Messages for the user, on stderr."""

import logging
import re
import sys

import typer

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Spell out control characters, so that a name or label cannot steer the terminal."""
    if text.isprintable():
        return text
    return _CONTROLS.sub(lambda control: repr(control[0])[1:-1], text)


def say(*lines: str, error: bool = False) -> None:
    prefix = typer.style("error: ", fg="red", bold=True) if error else ""
    typer.echo(prefix + "\n  ".join(map(printable, lines)), file=sys.stderr)


class MessageHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())
