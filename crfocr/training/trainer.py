"""One training run, from the config to the finished folder."""

import logging
import os
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import torch

from crfocr.alphabet import Alphabet
from crfocr.checkpoint import Checkpoint, ContextName, Provenance, Weights, digests
from crfocr.config import Config, ConfigSource, load_config
from crfocr.errors import CrfocrError, UsageError
from crfocr.evaluation import evaluate
from crfocr.features.base import check_known
from crfocr.files import read_text
from crfocr.language import Automaton, ngram_automaton, strings_of_text
from crfocr.model import Model, choose_device
from crfocr.recognizer import Recognizer
from crfocr.training.adam import Adam
from crfocr.training.calibration import fit_weights
from crfocr.training.dataset import Dataset, load_dataset
from crfocr.training.lbfgs import Lbfgs
from crfocr.training.loop import Loop, Progress
from crfocr.training.objective import Objective
from crfocr.training.run_folder import Position, RunFolder
from crfocr.training.team import Team, joined
from crfocr.training.tuning import choose_exemplars, inherit, rehearsals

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
        folder, saved = team.follow(_open(out, name, resume, settings) if team.leads else None)  # type: ignore[misc]
        if saved:  # what was left to the defaults stays as it was settled
            old = saved[0].config
            settings.init = old.init
            settings.training.epochs = settings.training.epochs or old.training.epochs
            settings.training.patience = settings.training.patience or old.training.patience
        return _train(settings, folder, saved, team, on_progress)


Saved = tuple[Position, dict[str, torch.Tensor]] | None


def _open(out: Any, name: str, resume: bool, config: Config) -> tuple[RunFolder, Saved]:
    folder = RunFolder.choose(out and Path(out), name, resume)
    saved = folder.saved_state(config)
    if resume and not saved:
        log.info("%s holds nothing to resume: starting from the beginning.", folder.path)
    return folder, saved


def _train(
    config: Config, folder: RunFolder, saved: Saved, team: Team, report: Callable[[Progress], None]
) -> Result:
    base = Checkpoint.load(config.init) if config.init else None
    if base:
        _check_tunable(config, base.model)
    dataset = load_dataset(config, base.model.architecture if base else None)
    _settle(config, dataset)
    training = config.training
    assert training.epochs and training.l2 is not None
    position = Position(config=config, fingerprint=dataset.fingerprint())
    if saved:
        if saved[0].fingerprint != position.fingerprint:
            raise UsageError(f"{config.data.train}: the data has changed since the run began")
        if len(saved[0].history) > training.epochs:
            raise UsageError(f"{folder.path}: has already run {len(saved[0].history)} epochs")
        position = saved[0].model_copy(update={"config": config})
    torch.manual_seed(training.seed)
    checkpoint = _untrained(config, dataset, base).to(team.device)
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
        loop.restore(saved[1])
    loop.run(training.epochs, training.patience or max(training.epochs // 2, 10), started)
    recognizer = Recognizer(checkpoint)
    if not team.leads:
        return Result(folder.path, recognizer, {})

    if dataset.validation:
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


def _check_tunable(config: Config, model: Model) -> None:
    frames, wanted = model.preprocess, config.model
    has = {
        "features": model.architecture.features,
        "pool": model.architecture.pool,
        **({"glyph": (frames.height, frames.width)} if frames.cut else {"height": frames.height}),
    }
    for key, value in has.items():
        if getattr(wanted, key) not in (value, type(wanted).model_fields[key].default):
            raise UsageError(f"{config.init}: has model.{key}={value}, which tuning cannot change")
    if config.data.cut not in (None, frames.cut):
        raise UsageError(f"{config.init}: has data.cut={frames.cut}, which tuning cannot change")


def _settle(config: Config, dataset: Dataset) -> None:
    """Fill in the settings whose defaults depend on the data."""
    training, architecture = config.training, dataset.architecture
    config.model.features, config.data.cut = architecture.features, architecture.preprocess.cut
    if config.data.cells and not config.data.cut:
        raise UsageError("data.cells is for cut strings, but these are read uncut")
    deep = "conv" in architecture.features
    training.optimizer = training.optimizer or ("adam" if deep else "lbfgs")
    training.l2 = float(not deep) if training.l2 is None else training.l2
    if training.optimizer == "lbfgs":
        training.epochs = training.epochs or 300
        return
    # More data needs fewer passes, though more steps in all.
    frames = sum(len(sample.pixels) for sample in dataset.train)
    usual = 22 * (42_000 / frames) ** 0.65 if config.data.cut else 300 * (24_000 / frames) ** 0.6
    training.epochs = training.epochs or min(max(round(usual / (3 if config.init else 1)), 5), 400)


def _untrained(config: Config, dataset: Dataset, base: Checkpoint | None) -> Checkpoint:
    model, data = Model(dataset.architecture), config.data
    if base:
        inherit(model, base.model)
    # Transitions may harm new strings, so they are off until validation has weighed them.
    cautious = bool(dataset.validation) and data.hold_out == "strings"
    text = 0.7 if isinstance(config.context.source, Path) else 0  # what suits an English word list
    linked = not cautious or config.training.optimizer == "lbfgs"
    weights = Weights(transitions=float(linked), ngram=text, prior=text)
    provenance = Provenance(test=data.test)
    if dataset.test:
        provenance = Provenance(test=data.train, test_folds=data.test_folds)
    seen = digests(dataset.texts) | (base.seen if base else set())
    return Checkpoint(
        model, weights, _context(config, dataset, model.alphabet, base), seen, provenance
    )


def _context(
    config: Config, dataset: Dataset, alphabet: Alphabet, base: Checkpoint | None
) -> dict[ContextName, Automaton]:
    source = config.context.source
    if source == "none" or (source == "auto" and not dataset.validation):
        return {}
    if not dataset.validation:
        raise UsageError("context.source needs validation data to fit its weight on")
    if source == "auto" and base:
        return {name: replace(part, labels=len(alphabet)) for name, part in base.context.items()}
    strings = labels = [sample.text or "" for sample in dataset.train]
    if isinstance(source, Path):
        strings = strings_of_text(read_text(source), alphabet)
        if not strings:
            raise CrfocrError(f"{source}: holds no word that the letters of the labels can spell")
    if config.context.drop_first:
        strings = strings + [string[1:] for string in strings if len(string) > 1]
    return {
        "ngram": ngram_automaton(strings, alphabet, config.context.order),
        "prior": ngram_automaton(labels, alphabet, 1),
    }
