"""crfocr crossval"""

import json
import statistics
from enum import StrEnum
from typing import Annotated, Any

import typer

from crfocr.cli import options
from crfocr.cli.messages import say
from crfocr.evaluation.summary import Table, percent

_UNITS = ("letter_accuracy", "word_accuracy")


class Protocol(StrEnum):
    both = "both"
    nine = "nine"
    one = "one"


def crossval(
    config: options.ConfigName,
    overrides: options.Overrides = None,
    train_on: Annotated[
        Protocol, typer.Option(help="Train on nine folds and test on one, or the reverse.")
    ] = Protocol.both,
    as_json: options.Json = False,
    device: options.Device = options.DeviceName.auto,
    threads: options.Threads = None,
    plugins: options.Plugins = None,
) -> None:
    """Train and test on each of ten folds, and give the mean and spread."""
    from crfocr.config import load_config

    settings = load_config(config, overrides or [])
    options.use_threads(threads)
    options.run_plugins(plugins)
    from crfocr.cli.progress import training_display
    from crfocr.cli.render import print_tables
    from crfocr.training.crossval import cross_validate

    results: dict[str, Any] = {}
    for protocol in (Protocol.nine, Protocol.one) if train_on == Protocol.both else (train_on,):
        folds = []
        with training_display() as display:
            for fold in cross_validate(settings, protocol == Protocol.one, device, display):
                letters, words = (percent(fold[unit]) for unit in _UNITS)
                say(f"train on {protocol}, fold {fold['fold']}: letters {letters}, words {words}")
                folds.append(fold)
        results[protocol] = {unit: _spread([fold[unit] for fold in folds]) for unit in _UNITS}
        results[protocol]["folds"] = folds
    if as_json:
        typer.echo(json.dumps(results, indent=2))
        return
    rows = [
        [
            name,
            *(f"{percent(x[unit]['mean'])} ± {percent(x[unit]['deviation'])}" for unit in _UNITS),
        ]
        for name, x in results.items()
    ]
    title = "Mean and standard deviation over ten folds"
    print_tables([Table(title, ["train on", "letters right", "strings right"], rows)])


def _spread(values: list[float]) -> dict[str, float]:
    return {"mean": statistics.mean(values), "deviation": statistics.stdev(values)}
