"""crfocr train"""

from pathlib import Path
from typing import Annotated

import typer

from crfocr.cli import options
from crfocr.cli.messages import say


def train(
    config: options.ConfigName,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The run folder. By default under runs/.")
    ] = None,
    overrides: options.Overrides = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on where the run stopped.")] = False,
    init: Annotated[
        Path | None, typer.Option(metavar="CHECKPOINT", help="Tune this model on the new data.")
    ] = None,
    device: options.Device = options.DeviceName.auto,
    threads: options.Threads = None,
    plugins: options.Plugins = None,
) -> None:
    """Train a model, and save it in a run folder."""
    from crfocr.config import load_config

    settings = load_config(config, [*(overrides or []), *([f"init={init}"] if init else [])])
    options.prepare(threads, plugins)
    from crfocr import summary, training
    from crfocr.cli.progress import training_display
    from crfocr.cli.render import print_tables

    try:
        with training_display() as display:
            folder, _, metrics = training.train(
                settings,
                out,
                resume=resume,
                device=device,
                name=Path(config).stem,
                on_progress=display,
            )
    except KeyboardInterrupt:
        say("Stopped. The best model of any whole epoch is saved; add --resume to go on.")
        raise typer.Exit(130) from None
    if not metrics:
        return
    rows = [
        [
            part,
            f"{x['words']:,}",
            summary.percent(x["letter_accuracy"]),
            summary.percent(x["word_accuracy"]),
        ]
        for part in ("validation", "test")
        if (x := metrics[part])
    ]
    title = (
        f"Trained on {metrics['train_words']:,} strings: epoch {metrics['epochs']} after "
        f"{metrics['fit_seconds']:.1f} s, objective {metrics['objective']:,.1f}"
    )
    print_tables([summary.Table(title, ["data", "words", "letters right", "words right"], rows)])
    for remark in summary.remarks(metrics["test"]) if metrics["test"] else []:
        say(remark)
    say(f"Saved in {folder}")
