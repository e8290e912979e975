"""Shows training as it goes: live in a terminal, a line now and then in a log."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from crfocr.cli.messages import say
from crfocr.summary import percent

if TYPE_CHECKING:
    from crfocr.training import Progress

_LOG_EVERY = 10  # seconds


@contextmanager
def training_display() -> Iterator[Callable[["Progress"], None]]:
    if os.environ.get("RANK", "0") != "0":
        yield lambda progress: None
    elif sys.stderr.isatty():
        yield from _live()
    else:
        yield _Log()


def _figures(progress: "Progress") -> str:
    if not progress.history:
        return ""
    text = f"loss {progress.history[-1].loss:.4f}"
    for part in ("validation", "train"):
        for epoch in reversed(progress.history[-6:]):
            if (words := getattr(epoch, f"{part}_words")) is not None:
                letters = getattr(epoch, f"{part}_letters")
                return f"{text}   {part}: letters {percent(letters)}, words {percent(words)}"
    return text


class _Log:
    def __init__(self) -> None:
        self.last = time.monotonic()

    def __call__(self, progress: "Progress") -> None:
        if progress.done == len(progress.history) and time.monotonic() - self.last > _LOG_EVERY:
            self.last = time.monotonic()
            say(f"epoch {len(progress.history)}/{progress.epochs}   {_figures(progress)}")


def _live() -> Iterator[Callable[["Progress"], None]]:
    from rich import progress as bars
    from rich.console import Console, Group
    from rich.live import Live
    from rich.text import Text

    bar = bars.Progress(
        bars.SpinnerColumn(),
        "{task.description}",
        bars.BarColumn(),
        bars.TimeElapsedColumn(),
        "left",
        bars.TimeRemainingColumn(),
    )
    task, figures = bar.add_task("reading the data", total=None), Text()

    def update(progress: "Progress") -> None:
        epoch = f"epoch {min(int(progress.done) + 1, progress.epochs)}/{progress.epochs}"
        bar.update(task, description=epoch, completed=progress.done, total=progress.epochs)
        figures.plain = f"  {_figures(progress)}"

    with Live(Group(bar, figures), console=Console(stderr=True), transient=True):
        yield update
