"""Tables, readings and pictures for a terminal. Piped, tables are plain tab-separated text."""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from crfocr.cli.messages import printable
from crfocr.cli.rows import as_text
from crfocr.evaluation.summary import Table

if TYPE_CHECKING:
    from crfocr.forms.page import PageReading
    from crfocr.image.picture import Greys
    from crfocr.reading.reading import Reading

DOUBTFUL = 0.9


def console() -> Console:
    return Console(markup=False, highlight=False, emoji=False)


def print_tables(tables: Iterable[Table]) -> None:
    for index, (title, header, rows, note) in enumerate(tables):
        rows = [[printable(cell) for cell in row] for row in rows]
        header = header if rows else []
        if not sys.stdout.isatty() or not rows:
            lines = [title, *("\t".join(row).rstrip() for row in [header, *rows] if row)]
            lines += [note] if note else []
            sys.stdout.write("\n" * bool(index) + "\n".join(lines) + "\n")
            continue
        table = RichTable(box=box.SIMPLE_HEAD, show_header=bool(header), show_edge=False)
        for column, name in enumerate(header or rows[0]):
            right = bool(column and header)
            table.add_column(
                name, justify="right" if right else "left", header_style="dim", overflow="fold"
            )
        for row in rows:
            table.add_row(*row)
        console().print(Text("\n" * bool(index) + title, "bold"), table, sep="\n")
        if note:
            console().print(Text(note, "dim"))


def reading_text(reading: Reading) -> Text:
    """Doubtful letters are underlined, and named with their runner-up."""
    line, doubts = Text(), []
    for letter in reading.letters:
        doubtful = letter.confidence < DOUBTFUL
        line.append(printable(letter.text), "bold yellow underline" if doubtful else "bold")
        if doubtful and letter.runner_up:
            rival = letter.runner_up.text or "nothing"
            doubts.append(printable(f"{letter.text} {letter.confidence:.0%}, or {rival}"))
    line.pad_right(max(16 - line.cell_len, 0))
    line.append(_confidence_text(reading))
    if reading.status != "ok":
        line.append(f"{reading.status}  ", "bold magenta")
    line.append(printable(reading.source), "dim")
    if reading.problem:
        line.append(f"  {printable(reading.problem)}", "magenta")
    elif reading.value is not None and as_text(reading.value) != reading.text:
        line.append(f"  = {printable(as_text(reading.value))}", "cyan")
    if doubts:
        line.append(f"  ({'; '.join(doubts[:3])})", "dim yellow")
    for text, confidence in reading.rivals:
        line.append(f"\n  {printable(text):14} {confidence:6.1%}", "dim")
    if reading.free and reading.free.text != reading.text:
        text, confidence = reading.free
        line.append(f"\n  {printable(text):14} {confidence:6.1%}  without the constraint", "cyan")
    return line


def page_text(page: PageReading) -> Text:
    """A heading, a line for each field, and what is wrong."""
    text = Text(f"{printable(page.source)}, page {page.page}  ")
    text.append(page.status, "bold green" if page.status == "ok" else "bold magenta")
    names = max(map(len, page.fields), default=0)
    texts = max((len(reading.text) for reading in page.fields.values()), default=0)
    for name, reading in page.fields.items():
        text.append(f"\n  {printable(name):{names}}  ", "dim")
        text.append(f"{printable(reading.text):{texts}}", "bold")
        text.append(_confidence_text(reading))
        if reading.status != "ok":
            text.append(reading.status, "dim" if reading.status == "blank" else "bold magenta")
    for rule in page.broken_rules:
        text.append(f"\n  broken: {printable(rule)}", "magenta")
    if page.problem and page.status != "error":  # that was said already
        text.append(f"\n  {printable(page.problem)}", "magenta")
    return text


def _confidence_text(reading: Reading) -> Text:
    if not reading.text:
        return Text(" " * 9)
    colour = "yellow" if reading.confidence >= 0.5 else "red"
    return Text(
        f" {reading.confidence:6.1%}  ", "green" if reading.confidence >= DOUBTFUL else colour
    )


def picture_text(greys: Greys, columns: int) -> str:
    """Two pixels a character, scaled down to fit."""
    import numpy as np
    from PIL import Image

    if not greys.size:
        return ""
    picture = Image.fromarray(greys)
    picture.thumbnail((columns, 32))
    dark = np.asarray(picture) < 150
    dark = np.pad(~dark if dark.mean() > 0.6 else dark, ((0, picture.height % 2), (0, 0)))
    return "\n".join("".join(" ▄▀█"[x] for x in row).rstrip() for row in 2 * dark[::2] + dark[1::2])
