"""One training run: plan, loop, calibrate, check, score."""

import itertools
import logging
import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import torch

from crfocr.config import Config, ConfigSource, load_config
from crfocr.data.splits import digest
from crfocr.errors import UsageError
from crfocr.evaluation.evaluate import evaluate
from crfocr.evaluation.metrics import Evaluation
from crfocr.model.checkpoint import Checkpoint
from crfocr.model.feature import check_known
from crfocr.model.model import choose_device
from crfocr.model.provenance import Provenance, TestData
from crfocr.model.scorer import ready
from crfocr.model.torch_scorer import TorchScorer, model_of
from crfocr.reading.options import Options
from crfocr.reading.recognizer import Recognizer
from crfocr.training import tuning
from crfocr.training.calibration import calibrate
from crfocr.training.lbfgs import Lbfgs
from crfocr.training.loop import Loop, Progress
from crfocr.training.objective import Objective
from crfocr.training.plan import Plan, make_plan
from crfocr.training.processes import Processes, joined
from crfocr.training.recipes import recipe_for
from crfocr.training.run_folder import Position, RunFolder, Saved, claimed
from crfocr.training.stochastic import Stochastic
from crfocr.training.stream import Stream

log = logging.getLogger("crfocr")
_THREADS_A_RENDERER = 4  # a picture takes about a seventh as long to render as to learn from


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
    with ExitStack() as held, torch.random.fork_rng(devices=[]):
        with joined(choose_device(device)) as processes:
            folder, saved = RunFolder(Path()), None
            if processes.is_main:
                folder = held.enter_context(claimed(Path(out) if out else None, name, resume))
                saved = folder.saved_state(settings)
            folder, saved = processes.broadcast((folder, saved))
            if resume and not saved:
                log.info("Nothing to resume in %s: starting from the beginning.", folder.path)
            plan = make_plan(saved.position.config if saved else settings)
            loop = _fit(plan, folder, saved, processes, on_progress)
        # The other processes have left, so none waits while the first one scores.
        if not processes.is_main:
            return Result(folder.path, _recognizer(loop.kept(), device), {})
        return _finish(loop, device)


def _fit(
    plan: Plan,
    folder: RunFolder,
    saved: Saved | None,
    processes: Processes,
    on_progress: Callable[[Progress], None],
) -> Loop:
    position = Position(config=plan.config, fingerprint=plan.fingerprint)
    if saved and saved.position.fingerprint != plan.fingerprint:
        what = "the data or the PaddleOCR model" if plan.initial.architecture.frozen else "the data"
        raise UsageError(f"{folder.path}: {what} has changed since the run began")
    settings, examples = plan.config.training, plan.dataset.train
    model = model_of(plan.initial).to(processes.device)
    started = time.perf_counter()
    tuned = plan.before is not None
    objective = Objective(model, examples, settings.l2 or 0, processes, tuned, plan.absent)
    optimizer: Lbfgs | Stochastic
    if settings.optimizer == "lbfgs":
        optimizer = Lbfgs(objective, settings.tolerance)
    else:
        recipe, workers = recipe_for(model.architecture.framer), _workers(plan.config, processes)
        stream = Stream(examples, plan.sources, recipe, settings.batch_size, settings.seed, workers)
        optimizer = Stochastic(objective, stream, settings)
    loop = Loop(plan, optimizer, folder, saved.position if saved else position, on_progress)
    if saved:
        loop.restore(saved.tensors)
    loop.run(started)
    return loop


def _workers(config: Config, processes: Processes) -> int:
    """How many processes render beside the one that trains."""
    if not config.data.render.wanted:
        return 0
    threads = torch.get_num_threads()
    return threads // _THREADS_A_RENDERER if processes.device.type == "cpu" else threads


def _finish(loop: Loop, device: str) -> Result:
    plan, objective, dataset = loop.plan, loop.optimizer.objective, loop.plan.dataset
    checkpoint, provenance = loop.kept(), _provenance(plan)
    objective.model.load_arrays(checkpoint.weights)
    if dataset.validation:
        scorer, tuned = TorchScorer(objective.model), plan.before is not None
        fitted = calibrate(checkpoint, scorer, dataset.validation, provenance.seen, tuned)
        checkpoint = replace(checkpoint, calibration=fitted)

    validation = _validate(checkpoint, plan, provenance, device)
    before = _validate(plan.before, plan, plan.earlier, device) if plan.before else None
    tuned_weights = checkpoint.weights
    for share in recipe_for(checkpoint.architecture.framer).retreats:
        if _is_worse(validation, before):
            weights = tuning.between(plan.initial.weights, tuned_weights, share)
            checkpoint = replace(checkpoint, weights=weights)
            validation = _validate(checkpoint, plan, provenance, device)
    worse = _is_worse(validation, before)
    if plan.before and worse:
        log.warning("Tuning made the held-out pictures worse, so the starting model is kept.")
        checkpoint = replace(plan.before, history=checkpoint.history)
        provenance = replace(plan.earlier, test=provenance.test)
    elif plan.before and not before and dataset.texts:
        log.warning("No picture is held out, so nothing shows whether tuning helped.")
    loop.folder.save_result(checkpoint, provenance)

    recognizer = Recognizer.load(loop.folder.path.absolute(), device)
    test, render = plan.config.data.test or dataset.test, plan.config.data.render
    metrics = {
        "objective": objective.value(),
        "fit_seconds": loop.position.history[-1].seconds,
        "epochs": len(loop.position.history),
        "kept_epoch": 0 if worse else loop.position.kept_epoch,
        "train_words": len(dataset.texts),
        "rendered": render.pictures * len(loop.position.history) if render.wanted else 0,
        "weights": checkpoint.calibration.model_dump(),
        "before": before.to_dict() if before else None,
        "after": validation.to_dict() if before and validation else None,
        "validation": kept.to_dict() if (kept := before if worse else validation) else None,
        "test": evaluate(recognizer, test).to_dict() if test else None,
    }
    loop.folder.finish(metrics)
    return Result(loop.folder.path, recognizer, metrics)


def _is_worse(after: Evaluation | None, before: Evaluation | None) -> bool:
    return bool(before and after and after.overall.errors > before.overall.errors)


def _provenance(plan: Plan) -> Provenance:
    data, dataset = plan.config.data, plan.dataset
    test = TestData(paths=(data.test,)) if data.test else None
    if dataset.test:
        test = TestData(paths=tuple(data.train), folds=tuple(data.test_folds))
    seen = plan.earlier.seen.union(map(digest, set(dataset.texts)))
    return Provenance(seen, test, tuning.to_rehearse(dataset.train), tuning.to_validate_on(dataset))


def _recognizer(checkpoint: Checkpoint, device: str) -> Recognizer:
    return Recognizer(*ready(checkpoint, device, None))


def _validate(
    checkpoint: Checkpoint, plan: Plan, provenance: Provenance, device: str
) -> Evaluation | None:
    if not plan.dataset.validation:
        return None
    options = Options(letters=False, greedy=True)
    recognizer = _recognizer(checkpoint, device)
    evaluation = Evaluation(recognizer.checkpoint.architecture, provenance.seen)
    for reading in itertools.chain(*recognizer.read_framed(plan.dataset.validation, options)):
        evaluation.add(reading)
    return evaluation
