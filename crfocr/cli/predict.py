"""crfocr predict"""

import json
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from crfocr import limits
from crfocr.cli import options
from crfocr.cli.messages import printable, say
from crfocr.cli.options import Format
from crfocr.cli.progress import reading_display
from crfocr.cli.rows import as_text
from crfocr.data.table_writer import csv_writer
from crfocr.errors import UsageError
from crfocr.files import BASE, METRICS, RUNS
from crfocr.reading.options import MIN_CONFIDENCE, Options

if TYPE_CHECKING:
    from crfocr.reading.reading import Reading

Writer = Callable[["Reading"], object]


def predict(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE",
            help="Pictures, arrays, tables or folders. A lone - takes paths from standard input.",
        ),
    ],
    checkpoint: Annotated[
        str | None,
        typer.Option(
            envvar="CRFOCR_CHECKPOINT",
            help=f"{options.CHECKPOINT_HELP} By default the newest run under runs/, else base.",
        ),
    ] = None,
    output: Annotated[Format, typer.Option("--format", help="How to print.")] = Format.text,
    top: Annotated[
        int, typer.Option(min=1, max=limits.TOP, metavar="N", help="Give the N best strings.")
    ] = 1,
    cells: options.Cells = None,
    lexicon: options.Lexicon = None,
    pattern: options.Pattern = None,
    type: options.Type = None,
    min_confidence: options.MinConfidence = MIN_CONFIDENCE,
    device: options.Device = options.DeviceName.auto,
    threads: options.Threads = None,
    plugins: options.Plugins = None,
) -> None:
    """Read strings from pictures."""
    checkpoint = checkpoint or _newest_run()
    options.run_plugins(plugins)
    from crfocr.reading.recognizer import Recognizer

    recognizer = Recognizer.load(checkpoint, device, threads).constrain(lexicon, pattern, type)
    say(f"Reading with {checkpoint}")
    terminal = output == Format.text and sys.stdout.isatty()
    request = Options(top, min_confidence, cells, letters=terminal or output == Format.jsonl)
    if output == Format.csv:
        write = _csv_writer(top, typed=recognizer.type is not None)
    elif output == Format.jsonl:
        write = _write_json
    else:
        write = _terminal_writer() if terminal else _write_plain
    failed, done = False, 0
    batches = (batch for inputs in _rounds(files) for batch in recognizer.batches(inputs, request))
    # Where the readings go to the terminal, they are the progress.
    with reading_display(wanted=not sys.stdout.isatty() and files != ["-"]) as display:
        for batch in batches:
            for reading in batch:
                if reading.error:
                    failed = True
                    say(reading.error, error=True)
                write(reading)
            sys.stdout.flush()
            display(done := done + len(batch))
    raise typer.Exit(failed)


def _rounds(files: list[str]) -> Iterator[list[str]]:
    """A path from standard input is answered before the next is awaited."""
    if files != ["-"] and "-" in files:
        raise UsageError("give either files or a lone -")
    if files != ["-"]:
        yield files
    else:
        yield from ([path] for line in sys.stdin if (path := line.rstrip("\r\n")))


def _newest_run() -> str:
    finished = list(RUNS.glob(f"*/{METRICS}"))
    if not finished:
        return BASE
    return str(max(finished, key=lambda path: path.stat().st_mtime_ns).parent)


def _terminal_writer() -> Writer:
    from crfocr.cli.render import console, reading_text

    terminal = console()
    return lambda reading: terminal.print(reading_text(reading), soft_wrap=True)


def _write_plain(reading: Reading) -> None:
    """source, text, confidence, status; then text and confidence of the free reading and rivals."""
    line = f"{printable(reading.source)}\t{printable(reading.text)}\t{reading.confidence:.4f}"
    line += f"\t{reading.status}"
    for text, confidence in [reading.free, *reading.rivals] if reading.free else reading.rivals:
        line += f"\t{printable(text)}\t{confidence:.4f}"
    sys.stdout.write(line + "\n")


def _write_json(reading: Reading) -> None:
    sys.stdout.write(json.dumps(reading.to_dict()) + "\n")


def _csv_writer(top: int, typed: bool) -> Writer:
    rivals = [f"{name}_{rank}" for rank in range(2, top + 1) for name in ("text", "confidence")]
    header = ["source", "status", "text", "confidence", "free_text", "error", *rivals]
    write_row = csv_writer(sys.stdout, [*header, "value", "problem"] if typed else header)

    def write(reading: Reading) -> None:
        row: list[object] = [reading.source, reading.status, reading.text]
        row += [f"{reading.confidence:.4f}", reading.free and reading.free.text, reading.error]
        for text, confidence in reading.rivals:
            row += [text, f"{confidence:.4f}"]
        row += [""] * (len(header) - len(row))
        if typed:
            row += [reading.value, reading.problem]
        write_row(map(as_text, row))

    return write
