"""Shows work as it goes: live in a terminal, a line now and then in a log."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from crfocr.cli.messages import say
from crfocr.evaluation.summary import percent

if TYPE_CHECKING:
    from crfocr.training.loop import Progress

_LOG_EVERY = 10  # seconds
_SHORT = 1  # second: reading that ends sooner shows no progress


@contextmanager
def training_display() -> Iterator[Callable[["Progress"], None]]:
    if os.environ.get("RANK", "0") != "0":
        yield lambda progress: None
    elif sys.stderr.isatty():
        yield from _live()
    else:
        yield _Log()


@contextmanager
def reading_display(wanted: bool = True) -> Iterator[Callable[[int], None]]:
    """Takes the count so far. The total is not known, since inputs are streamed."""
    live, status = sys.stderr.isatty(), None
    started = time.monotonic()
    due = started + (_SHORT if live else _LOG_EVERY)

    def update(done: int) -> None:
        nonlocal due, status
        if not wanted or (now := time.monotonic()) < due:
            return
        text = f"{done:,} read, {done / (now - started):,.0f} a second"
        if not live:
            due = now + _LOG_EVERY
            say(text)
            return
        from rich.console import Console
        from rich.live import Live
        from rich.spinner import Spinner

        if status is None:
            status, console = Spinner("dots"), Console(stderr=True)
            shown.enter_context(
                Live(status, console=console, transient=True, redirect_stdout=False)
            )
        status.update(text=text)

    with ExitStack() as shown:
        yield update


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
