"""crfocr extract"""

import json
import signal
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from crfocr.cli import options
from crfocr.cli.messages import printable, say
from crfocr.cli.options import Format
from crfocr.cli.progress import reading_display
from crfocr.cli.rows import as_text
from crfocr.data.table_writer import csv_writer
from crfocr.errors import UsageError
from crfocr.files import BASE
from crfocr.reading.options import MIN_CONFIDENCE

if TYPE_CHECKING:
    from crfocr.forms.form import Form
    from crfocr.forms.page import PageReading

Writer = Callable[["PageReading"], object]
_INTERRUPTED = 130  # the exit code that shells give for Ctrl-C
_STOPS = "SIGINT", "SIGTERM", "SIGHUP"  # Ctrl-C, `kill`, and a terminal that is closed
_COUNTS = {
    "ok": "ok",
    "review": "to review",
    "no_match": "not of this form",
    "error": "could not be opened",
}


def extract(
    form_file: Annotated[
        Path, typer.Argument(metavar="FORM.yaml", help="The form's page, fields and rules.")
    ],
    files: Annotated[
        list[str], typer.Argument(metavar="FILE", help="Scans, photos, PDFs or folders.")
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.xlsx|.csv", help="Write a spreadsheet.")
    ] = None,
    output: Annotated[
        Format | None, typer.Option("--format", help="How to print. Without --out, as text.")
    ] = None,
    checkpoint: Annotated[
        str, typer.Option(envvar="CRFOCR_CHECKPOINT", help=options.CHECKPOINT_HELP)
    ] = BASE,
    min_confidence: options.MinConfidence = MIN_CONFIDENCE,
    force: options.Force = False,
    device: options.Device = options.DeviceName.auto,
    threads: options.Threads = None,
    plugins: options.Plugins = None,
) -> None:
    """Read scans of a form into a spreadsheet, a row for each page."""
    options.check_output(out, ".xlsx", ".csv", force=force)
    if out and out.resolve() in {Path(file).resolve() for file in files}:
        raise UsageError(f"{out}: that would overwrite an input")
    options.run_plugins(plugins)
    from crfocr.forms.form import Form

    form = Form.load(form_file, checkpoint, device, threads)
    counts: Counter[str] = Counter()
    with ExitStack() as stack:
        interrupted = stack.enter_context(_deferred_interrupt())
        writers = [stack.enter_context(_file_writer(out, form))] if out else []
        if output or not out:
            writers.append(_printer(output or Format.text, form.names))
        # Where the rows go to the terminal, they are the progress.
        wanted = not sys.stdout.isatty() or bool(out and not output)
        display = stack.enter_context(reading_display(wanted, lambda: _page_count(files)))
        for page in form.stream(files, min_confidence=min_confidence):
            if page.status == "error":
                say(str(page.problem), error=True)
            for write in writers:
                write(page)
            sys.stdout.flush()
            counts[page.status] += 1
            display(counts.total())
            if interrupted.is_set():
                break
    if interrupted.is_set():
        say(f"Interrupted. {_summary(counts, out)}")
        raise typer.Exit(_INTERRUPTED)
    say(_summary(counts, out))
    raise typer.Exit("error" in counts)


def _summary(counts: Counter[str], out: Path | None) -> str:
    named = ("ok", "review", *counts)
    parts = [f"{counts[status]:,} {words}" for status, words in _COUNTS.items() if status in named]
    summary = (
        f"{counts.total():,} {'page' if counts.total() == 1 else 'pages'}: {', '.join(parts)}."
    )
    return f"{summary} Wrote {out}" if out and counts else summary


@contextmanager
def _deferred_interrupt() -> Iterator[Event]:
    """A signal only sets the event, so that no row is half written. A second Ctrl-C stops."""
    asked = Event()

    def ask(number: int, _: object) -> None:
        if asked.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        asked.set()

    known = [number for number in signal.Signals if number.name in _STOPS]  # Windows has no SIGHUP
    heeded = [number for number in known if signal.getsignal(number) != signal.SIG_IGN]  # nohup
    before = {number: signal.signal(number, ask) for number in heeded}
    try:
        yield asked
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _page_count(files: list[str]) -> int:
    """For the progress bar. It opens only those files that may have several pages."""
    from crfocr.image.files import is_picture, read_pages

    found = (path for x in map(Path, files) for path in (x.rglob("*") if x.is_dir() else [x]))
    return sum(
        next(read_pages(path)).pages if path.suffix.lower() in (".pdf", ".tif", ".tiff") else 1
        for path in filter(is_picture, found)
    )


def _file_writer(out: Path, form: Form) -> AbstractContextManager[Writer]:
    if out.suffix.lower() == ".csv":
        return _csv_file(out, form.names)
    from crfocr.forms.spreadsheet import workbook

    return workbook(out, {name: field.box for name, field in form.layout.fields.items()})


@contextmanager
def _csv_file(out: Path, names: list[str]) -> Iterator[Writer]:
    """Each row is written at once. Excel needs the byte order mark to see that it is UTF-8."""
    with out.open("w", 1, "utf-8-sig", "backslashreplace", newline="") as file:
        yield _csv_rows(file, names)


def _csv_rows(file: TextIO, names: list[str]) -> Writer:
    from crfocr.forms.page import header

    write = csv_writer(file, header(names))
    return lambda page: write(map(as_text, page.row(names)))


def _printer(output: Format, names: list[str]) -> Writer:
    if output == Format.csv:
        return _csv_rows(sys.stdout, names)
    if output == Format.jsonl:
        return lambda page: sys.stdout.write(json.dumps(page.to_dict()) + "\n")
    if sys.stdout.isatty():
        from crfocr.cli.render import console, page_text

        terminal = console()
        return lambda page: terminal.print(page_text(page), soft_wrap=True)
    from crfocr.forms.page import header

    def write(row: list[str]) -> None:
        sys.stdout.write("\t".join(map(printable, row)) + "\n")

    write(header(names))
    return lambda page: write([as_text(cell) for cell in page.row(names)])
