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
    from rich.progress import Progress as Bar

    from crfocr.training.loop import Progress

_LOG_EVERY = 10  # seconds
_SHORT = 1  # second: reading that ends sooner shows no progress


@contextmanager
def training_display() -> Iterator[Callable[[Progress], None]]:
    if os.environ.get("RANK", "0") != "0":
        yield lambda progress: None
    elif sys.stderr.isatty():
        yield from _live()
    else:
        yield _Log()


@contextmanager
def reading_display(
    wanted: bool = True, total: Callable[[], int] | None = None
) -> Iterator[Callable[[int], None]]:
    """Takes the count so far. The `total` takes work, so is asked for only to draw a bar."""
    live, bar = sys.stderr.isatty(), None
    started = time.monotonic()
    due = started + (_SHORT if live else _LOG_EVERY)

    def update(done: int) -> None:
        nonlocal due, bar
        if not wanted or (now := time.monotonic()) < due:
            return
        rate = done / (now - started)
        text = f"{done:,} read, {rate:,.{0 if rate >= 10 else 1}f} a second"
        if not live:
            due = now + _LOG_EVERY
            say(text)
            return
        if bar is None:
            bar = shown.enter_context(_reading_bar(total() if total else 0))
        bar.update(bar.task_ids[0], description=text, completed=done)

    with ExitStack() as shown:
        yield update


def _reading_bar(total: int) -> Bar:
    from rich import progress as bars
    from rich.console import Console

    share: list[str | bars.ProgressColumn] = []
    if total:
        share = [bars.BarColumn(), f"of {total:,}, left", bars.TimeRemainingColumn()]
    bar = bars.Progress(
        bars.SpinnerColumn(),
        "{task.description}",
        *share,
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task("", total=total or None)
    return bar


def _figures(progress: Progress) -> str:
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

    def __call__(self, progress: Progress) -> None:
        if progress.done == len(progress.history) and time.monotonic() - self.last > _LOG_EVERY:
            self.last = time.monotonic()
            say(f"epoch {len(progress.history)}/{progress.epochs}   {_figures(progress)}")


def _live() -> Iterator[Callable[[Progress], None]]:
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

    def update(progress: Progress) -> None:
        epoch = f"epoch {min(int(progress.done) + 1, progress.epochs)}/{progress.epochs}"
        bar.update(task, description=epoch, completed=progress.done, total=progress.epochs)
        figures.plain = f"  {_figures(progress)}"

    with Live(Group(bar, figures), console=Console(stderr=True), transient=True):
        yield update
