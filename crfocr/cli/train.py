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
    resume: Annotated[bool, options.flag("--resume", help="Go on where the run stopped.")] = False,
    init: Annotated[
        str | None,
        typer.Option(
            metavar="CHECKPOINT",
            help="The model to tune, such as paddle, or none. By default base, for uncut pictures.",
        ),
    ] = None,
    device: options.Device = options.DeviceName.auto,
    threads: options.Threads = None,
    plugins: options.Plugins = None,
) -> None:
    """Train a model, and save it in a run folder."""
    from crfocr.config import load_config

    settings = load_config(config, [*(overrides or []), *([f"init={init}"] if init else [])])
    options.use_threads(threads)
    options.run_plugins(plugins)
    from crfocr.cli.progress import training_display
    from crfocr.cli.render import print_tables
    from crfocr.evaluation import summary
    from crfocr.training import run

    try:
        with training_display() as display:
            folder, _, metrics = run.train(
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
    print_tables([summary.training_table(metrics)])
    for remark in summary.training_remarks(metrics):
        say(remark)
    say(f"Saved in {folder}")
