"""Settles all that a run needs before its first step: settings, data and the first model."""

import logging
import zlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from crfocr import limits
from crfocr.alphabet import UNREADABLE, Alphabet
from crfocr.config import Config, changed
from crfocr.data.sample import Sample
from crfocr.data.splits import digest
from crfocr.errors import CrfocrError, UsageError
from crfocr.files import BASE, read_text
from crfocr.image.framer import Frames
from crfocr.image.glyph_framer import GlyphFramer
from crfocr.model.architecture import Architecture
from crfocr.model.checkpoint import Calibration, Checkpoint
from crfocr.model.model import Model
from crfocr.model.provenance import Provenance
from crfocr.model.torch_scorer import model_of
from crfocr.training import frozen, synthetic, tuning
from crfocr.training.context import context_of
from crfocr.training.dataset import Dataset, load_dataset
from crfocr.training.label_checks import check_empty_labels
from crfocr.training.recipes import recipe_for
from crfocr.training.start import Start, choose_start
from crfocr.training.stream import Source

log = logging.getLogger("crfocr")
_WORD_LIST_WEIGHT = 0.7  # what suits an English one, until validation has weighed it
_RENDERED_VALIDATION = 2000  # pictures, times data.validation
_RENDERED_FRAMES = 32  # of a usual picture
_LBFGS_ITERATIONS = 300
_FEWEST_EPOCHS, _MOST_EPOCHS = 5, 400
_WEIGHT_DECAY = 0.25
_FULLY_ANCHORED = 75  # labels; fewer make too few steps to learn a correction against the penalty


@dataclass(frozen=True)
class Plan:
    config: Config
    """With every default settled."""
    dataset: Dataset
    sources: list[Source]
    """Of examples that are made anew in each epoch."""
    initial: Checkpoint
    before: Checkpoint | None
    """The model that is being tuned."""
    earlier: Provenance
    absent: str
    """The letters of `before` that the new data lacks."""
    fingerprint: int


def make_plan(config: Config) -> Plan:
    start, samples = choose_start(config)
    data, old = config.data, start.checkpoint
    known = old.architecture.alphabet if old else ""
    if data.alphabet:
        known = "".join(x for x in known if x in data.alphabet + UNREADABLE)
    dataset = load_dataset(config, samples, start.framer, known, start.provenance.seen)
    if old:
        check_empty_labels(dataset.unwritten, old)
    texts = synthetic.texts_to_render(data.render, data.alphabet)
    letters = dataset.letters | set("".join(texts))
    if data.render.wanted and not texts:
        letters |= set(data.alphabet or known or synthetic.ASCII)
    network = old.architecture.frozen if old else None
    if network and not data.alphabet:
        letters |= frozen.rivals(network, dataset.train)
    architecture = _architecture(config, start, dataset, known, letters)
    alphabet, framer = architecture.alphabet, architecture.framer

    sources = []
    if data.render.wanted:
        sources.append(synthetic.rendered(data.render, texts, alphabet, framer))
        if not dataset.validation:
            dataset = _with_rendered_validation(dataset, sources[0], config)
    dataset = tuning.with_earlier(dataset, start.provenance, alphabet, data.validation > 0)

    before = None
    if old:
        first = tuning.inherited(old, architecture)
        before = old
        if known and known != old.architecture.alphabet:
            before = tuning.inherited(old, architecture.model_copy(update={"alphabet": known}))
    else:
        torch.manual_seed(config.training.seed)
        first = Checkpoint(architecture, Model(architecture).arrays(), Calibration(), {})
    config = _settled(config, model_of(first), dataset, known, tuned=old is not None)
    if network and dataset.letters - {UNREADABLE}:
        first, copies = frozen.prepare(first, dataset.train, known, config.training)
        sources += copies
    elif UNREADABLE in alphabet and dataset.letters and config.training.optimizer != "lbfgs":
        sources += synthetic.reminders(dataset.train, known, framer)

    if start.provenance.private_ngram:
        log.info("The n-gram of %s spells out its labels, so is not handed on.", config.init)
        first = replace(first, context={})
    inherits = old is not None and not start.provenance.private_ngram and not network
    initial = _with_context(first, config, dataset, texts, inherits)
    if network:
        initial = replace(initial, calibration=frozen.CALIBRATION)
    absent = "".join(sorted(set(known) - letters))
    files = (
        x
        for x in (config.context.source, data.render.text, data.render.words)
        if isinstance(x, Path)
    )
    fingerprint = zlib.crc32("".join(map(read_text, files)).encode(), dataset.checksum())
    if network:
        fingerprint = zlib.crc32((network.digest + network.file_digest).encode(), fingerprint)
    return Plan(config, dataset, sources, initial, before, start.provenance, absent, fingerprint)


def _architecture(
    config: Config, start: Start, dataset: Dataset, known: str, letters: set[str]
) -> Architecture:
    framer, recipe = start.framer, recipe_for(start.framer)
    wanted = letters | set(config.data.alphabet or "")
    if not start.checkpoint:
        wanted |= set(recipe.own_letters)
    alphabet = known + "".join(sorted(wanted - set(known)))
    if len(alphabet) > limits.ALPHABET:
        raise CrfocrError(
            f"the labels hold {len(alphabet):,} letters; the limit is {limits.ALPHABET:,}"
        )
    if start.checkpoint:
        changes: dict[str, object] = {"alphabet": alphabet, "framer": framer}
        if (named := start.checkpoint.architecture.frozen) and config.data.alphabet:
            changes["frozen"] = named.model_copy(update={"other_letters": False})
        return start.checkpoint.architecture.model_copy(update=changes)
    if isinstance(framer, GlyphFramer):
        framer = framer.fitted_to([example.frames for example in dataset.train])
    features = config.model.features or recipe.features(len(alphabet))
    architecture = Architecture.model_validate(
        {"alphabet": alphabet, "framer": framer, "features": features, "pool": config.model.pool}
    )
    network = recipe.network(*architecture.seen_size) if "conv" in features else None
    return architecture.model_copy(update={"network": network})


def _with_rendered_validation(dataset: Dataset, source: Source, config: Config) -> Dataset:
    random = np.random.default_rng([config.training.seed, 0])  # epochs count from 1
    count = round(config.data.validation * _RENDERED_VALIDATION)
    examples = (source.make(random) for _ in range(count))
    held = [(Sample("<rendered>", text=x.text), Frames(x.frames)) for x in examples]
    return replace(dataset, validation=held)


def _settled(config: Config, model: Model, dataset: Dataset, known: str, tuned: bool) -> Config:
    """Fill in the settings whose defaults depend on the data and the model."""
    training, render, framer = config.training, config.data.render, model.architecture.framer
    recipe = recipe_for(framer)
    optimizer = training.optimizer or ("adam" if model.has_network or render.wanted else "lbfgs")
    if optimizer == "lbfgs" and render.wanted:
        raise UsageError("training.optimizer=lbfgs needs the same data each time; not data.render")
    if optimizer == "lbfgs" and any(isinstance(x, nn.BatchNorm2d) for x in model.modules()):
        raise UsageError("training.optimizer=lbfgs is for linear features; a network needs adam")
    frames = sum(len(example.frames) for example in dataset.train)
    if render.wanted:
        frames += _RENDERED_FRAMES * render.pictures
    epochs = min(max(round(recipe.epochs(frames, tuned)), _FEWEST_EPOCHS), _MOST_EPOCHS)
    anchored = 0.0 if render.wanted else _anchorage(dataset.texts, known)
    defaults = {
        "epochs": _LBFGS_ITERATIONS if optimizer == "lbfgs" else epochs,
        "l2": round(anchored * recipe.tuning_l2, 1) if model.has_network else 1.0,
        "lr": recipe.tuning_lr if tuned else recipe.lr,
        "weight_decay": 0.0 if tuned else _WEIGHT_DECAY,
    }
    settings: dict[str, Any] = {
        f"training.{key}": value
        for key, value in defaults.items()
        if getattr(training, key) is None
    }
    settings["training.optimizer"] = optimizer
    settings["model.features"] = model.architecture.features
    settings["data.cut"] = framer.cuts_letters
    settings["init"] = config.init or (BASE if tuned else "none")
    return changed(config, settings)


def _anchorage(texts: Collection[str], known: str) -> float:
    """From 0 to 1. A new script, like a stream of rendered pictures, must move the weights far."""
    letters = "".join(texts).replace(" ", "")
    familiar = sum(letter in known for letter in letters) / max(len(letters), 1)
    return familiar * min(len(texts) / _FULLY_ANCHORED, 1)


def _with_context(
    model: Checkpoint, config: Config, dataset: Dataset, rendered: list[str], inherits: bool
) -> Checkpoint:
    """With the n-gram, and the calibration from which validation will start."""
    settings, validated = config.context, bool(dataset.validation)
    if settings.source == "auto" and config.data.render.text and validated:
        settings = settings.model_copy(update={"source": config.data.render.text})
    if settings.source == "auto" and inherits:
        most = recipe_for(model.architecture.framer).tuned_letters
        cooled = {"letters": min(model.calibration.letters, most)}
        return replace(model, calibration=model.calibration.model_copy(update=cooled))
    if settings.source not in ("auto", "none") and not validated:
        raise UsageError("context.source needs validation data to fit its weight on")
    context = {}
    if validated and settings.source != "none":
        # A picture that is listed twice is still one label.
        distinct = {(digest(x.frames.tobytes()), x.text): x.text for x in dataset.train}
        labels = [*distinct.values(), *rendered]
        context = context_of(settings, labels, Alphabet(model.architecture.alphabet))
    # A network's transitions may harm new strings, so are off until validation has weighed them.
    new_strings = validated and config.data.hold_out == "strings"
    linked = not new_strings or config.training.optimizer == "lbfgs"
    text = _WORD_LIST_WEIGHT if isinstance(settings.source, Path) else 0
    letters = model.calibration.letters
    calibration = Calibration(letters=letters, transitions=float(linked), ngram=text, prior=text)
    return replace(model, context=context, calibration=calibration)
