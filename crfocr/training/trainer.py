"""One training run, from the config to the finished folder."""

import logging
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch

from crfocr.checkpoint import Checkpoint
from crfocr.config import Config, ConfigSource, load_config
from crfocr.errors import UsageError
from crfocr.evaluation import evaluate
from crfocr.features.base import check_known
from crfocr.model import choose_device
from crfocr.recognizer import Recognizer
from crfocr.training.adam import Adam
from crfocr.training.calibration import fit_weights
from crfocr.training.dataset import load_dataset
from crfocr.training.lbfgs import Lbfgs
from crfocr.training.loop import Loop, Progress
from crfocr.training.objective import Objective
from crfocr.training.run_folder import Position, RunFolder, Saved
from crfocr.training.start import check_tunable, settle, untrained
from crfocr.training.team import Team, joined
from crfocr.training.tuning import choose_exemplars, rehearsals

log = logging.getLogger("crfocr")


class Result(NamedTuple):
    folder: Path
    recognizer: Recognizer
    metrics: dict[str, Any]
    """What metrics.json holds. Under torchrun, empty in all processes but the first."""


def train(
    config: ConfigSource,
    out: str | os.PathLike[str] | None = None,
    *,
    resume: bool = False,
    device: str = "auto",
    name: str | None = None,
    on_progress: Callable[[Progress], None] = lambda progress: None,
) -> Result:
    """Train from a config file, the name of a bundled config, a mapping or a `Config`.

    Without `out`, the run folder is made under runs/ and called after `name` or the config.
    """
    name = name or (Path(config).stem if isinstance(config, str | Path) else "run")
    settings = load_config(config)
    check_known(settings.model.features or [])
    with joined(choose_device(device)) as team, torch.random.fork_rng(devices=[]):
        folder = RunFolder.choose(Path(out) if out else None, name, resume) if team.leads else None
        folder = team.follow(folder)
        assert folder
        saved = team.follow(folder.saved_state(settings) if team.leads else None)
        if resume and not saved:
            log.info("Nothing to resume in %s: starting from the beginning.", folder.path)
        return _train(
            saved.position.config if saved else settings, folder, saved, team, on_progress
        )


def _train(
    config: Config,
    folder: RunFolder,
    saved: Saved | None,
    team: Team,
    report: Callable[[Progress], None],
) -> Result:
    base = Checkpoint.load(config.init) if config.init else None
    if base:
        check_tunable(config, base.model)
    dataset = load_dataset(config, base.model.architecture if base else None)
    settle(config, dataset)
    training = config.training
    assert training.epochs and training.l2 is not None
    fingerprint = dataset.fingerprint(config.context.source)
    position = saved.position if saved else Position(config=config, fingerprint=fingerprint)
    if position.fingerprint != fingerprint:
        raise UsageError(f"{folder.path}: the data has changed since the run began")
    torch.manual_seed(training.seed)
    checkpoint = untrained(config, dataset, base).to(team.device)
    if team.leads:
        folder.path.mkdir(parents=True, exist_ok=True)

    started = time.perf_counter()
    samples, absent = dataset.train, ""
    if base:
        absent = "".join(set(base.model.alphabet.letters) - set("".join(dataset.texts)))
        samples = samples + rehearsals(base.exemplars, samples, base.model.shape.cut, training.seed)
    objective = Objective(checkpoint.model, samples, training.l2, team, bool(base), absent)
    optimizer = (
        Adam(objective, training)
        if training.optimizer == "adam"
        else Lbfgs(objective, training.tolerance)
    )
    loop = Loop(optimizer, dataset, checkpoint, folder, position, report)
    if saved:
        loop.restore(saved.tensors)
    loop.run(training.epochs, training.patience or max(training.epochs // 2, 10), started)
    recognizer = Recognizer(checkpoint)
    if not team.leads:
        return Result(folder.path, recognizer, {})

    if dataset.validation:
        loop.save()  # in case the fit is interrupted
        checkpoint.weights = fit_weights(checkpoint, dataset.validation)
    checkpoint.exemplars = choose_exemplars(checkpoint.model, samples)
    loop.save()
    objective.model.load_state_dict(checkpoint.model.state_dict())
    metrics = {
        "objective": objective.value(),
        "fit_seconds": loop.position.history[-1].seconds,
        "epochs": len(loop.position.history),
        "kept_epoch": loop.position.kept_epoch,
        "train_words": len(dataset.train),
        "weights": checkpoint.weights.model_dump(),
    }
    for part, data in (
        ("validation", dataset.validation),
        ("test", config.data.test or dataset.test),
    ):
        metrics[part] = evaluate(recognizer, data).to_dict() if data else None
    folder.finish(metrics)
    return Result(folder.path, recognizer, metrics)
