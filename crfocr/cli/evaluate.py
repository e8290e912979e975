"""crfocr eval"""

import json
from pathlib import Path
from typing import Annotated

import typer

from crfocr.cli import options
from crfocr.cli.messages import say
from crfocr.reading.options import MIN_CONFIDENCE


def evaluate(
    checkpoint: Annotated[str, typer.Argument(help=options.CHECKPOINT_HELP)],
    data: Annotated[
        Path | None, typer.Argument(help="Labelled data. By default the run's test data.")
    ] = None,
    as_json: options.Json = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also write a page with plots.")
    ] = None,
    lexicon: options.Lexicon = None,
    pattern: options.Pattern = None,
    type: options.Type = None,
    min_confidence: options.MinConfidence = MIN_CONFIDENCE,
    cells: options.Cells = None,
    device: options.Device = options.DeviceName.auto,
    threads: options.Threads = None,
    plugins: options.Plugins = None,
) -> None:
    """Score a model on labelled data."""
    options.check_output(report, ".html", ".htm", force=True)
    options.run_plugins(plugins)
    from crfocr.cli.progress import reading_display
    from crfocr.cli.render import print_tables
    from crfocr.evaluation import summary
    from crfocr.evaluation.evaluate import evaluate as score
    from crfocr.files import write_atomically
    from crfocr.reading.recognizer import Recognizer

    if report:  # so that a missing library shows before the work
        from crfocr.evaluation.report import report as page
    recognizer = Recognizer.load(checkpoint, device, threads).constrain(lexicon, pattern, type)
    with reading_display() as display:
        result = score(recognizer, data, cells, display, min_confidence)
    if report:  # first, since printing ends where a pipe is closed
        html = page(result, f"{checkpoint} on {data or 'its test data'}")
        write_atomically(report, html.encode(errors="backslashreplace"))
    figures = result.to_dict()
    if as_json:
        typer.echo(json.dumps(figures, indent=2))
    else:
        print_tables(summary.tables(figures))
    for remark in summary.remarks(figures):
        say(remark)
    if report:
        say(f"Wrote {report}")
