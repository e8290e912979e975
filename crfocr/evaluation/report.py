"""An evaluation as one self-contained HTML page."""

import base64
import io
from html import escape
from itertools import chain

from PIL import Image

from crfocr.evaluation import plots, summary
from crfocr.evaluation.metrics import Evaluation
from crfocr.reading.reading import Reading

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem;
       color: #222; background: white }
h1 { font-size: 1.5rem; overflow-wrap: anywhere } h2 { font-size: 1.15rem; margin-top: 2rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .8rem; text-align: right; border-bottom: 1px solid #ddd; white-space: pre }
th:first-child, td:first-child { text-align: left }
section { overflow-x: auto } img { max-width: 100% }
td img { height: 48px; max-width: 24rem; object-fit: contain; image-rendering: pixelated }
.note { color: #555; font-size: .9rem; max-width: 44rem }
"""
_ABOUT_CONFIDENCE = (
    "Left: strings in groups by confidence. A group below the dotted line is wrong more often "
    "than it claims. Right: what it costs in errors to accept more strings, the surest first."
)


def report(evaluation: Evaluation, title: str) -> str:
    figures = evaluation.to_dict()
    parts = [f"<p>{escape(remark)}</p>" for remark in summary.remarks(figures)]
    for table in summary.tables(figures):
        rows = [list(map(escape, row)) for row in table.rows]
        parts.append(_table(table.title, table.header, rows))
        parts.append(_note(table.note))
    parts += [
        "<h2>Confidence</h2>",
        _image(plots.png(plots.confidence_figure(evaluation)), "Reliability and coverage"),
        _note(_ABOUT_CONFIDENCE),
        "<h2>Confusion matrix</h2>",
        _image(plots.png(plots.confusion_figure(evaluation)), "Confusion matrix"),
        _note(summary.signs_explained({*evaluation.letters, *chain(*evaluation.confusions)})),
    ]
    if mistakes := evaluation.mistakes():
        header = ["picture", "label", "read", "confidence", "source"]
        heading = "The most confident mistakes (wrong labels show up here)"
        parts.append(_table(heading, header, [_mistake(reading) for reading in mistakes]))
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width">'
        f"<title>{escape(title)}</title><style>{_STYLE}</style><h1>{escape(title)}</h1>\n"
        + "\n".join(parts)
        + "</html>\n"
    )


def _mistake(reading: Reading) -> list[str]:
    assert reading.sample.writing
    picture, buffer = Image.fromarray(reading.sample.writing.greys), io.BytesIO()
    picture.thumbnail((1200, 96))
    picture.save(buffer, "png")
    name = reading.source.replace("\\", "/").rpartition("/")[2]
    texts = [reading.sample.text or "", reading.text, f"{reading.confidence:.3f}"]
    source = f'<span title="{escape(reading.source)}">{escape(name)}</span>'
    return [_image(buffer.getvalue(), name), *map(escape, texts), source]


def _table(title: str, header: list[str], rows: list[list[str]]) -> str:
    """The cells of `rows` are HTML."""
    head = "".join(f"<th>{escape(cell)}</th>" for cell in header)
    body = "".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows)
    return f"<h2>{escape(title)}</h2><section><table><tr>{head}</tr>{body}</table></section>"


def _note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>' if text else ""


def _image(png: bytes, description: str) -> str:
    encoded = base64.b64encode(png).decode()
    return f'<img alt="{escape(description)}" src="data:image/png;base64,{encoded}">'
