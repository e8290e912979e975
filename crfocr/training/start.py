"""Chooses what a run starts from: a framer, and perhaps a model to tune."""

import itertools
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from crfocr.config import Config, ModelConfig
from crfocr.data.sample import Sample
from crfocr.errors import UsageError
from crfocr.files import BASE
from crfocr.image.framer import Framer
from crfocr.image.glyph_framer import GlyphFramer
from crfocr.image.line_framer import new_line_framer
from crfocr.image.picture import Glyphs, Picture
from crfocr.model.architecture import Architecture
from crfocr.model.checkpoint import Checkpoint
from crfocr.model.onnx_scorer import is_exported
from crfocr.model.provenance import Provenance
from crfocr.model.scorer import load_checkpoint
from crfocr.training import frozen
from crfocr.training.dataset import read_training_samples

log = logging.getLogger("crfocr")


class Start(NamedTuple):
    framer: Framer
    checkpoint: Checkpoint | None
    provenance: Provenance


def choose_start(config: Config) -> tuple[Start, Iterator[Sample]]:
    """Also gives the samples, since choosing may need a look at the first of them."""
    data = config.data
    if isinstance(config.init, Path) and is_exported(config.init):
        raise UsageError(f"{config.init}: an exported file cannot be tuned; name its checkpoint")
    if config.init not in (None, "none"):
        start = _from_checkpoint(config, load_checkpoint(config.init))
        samples = read_training_samples(data, start.framer.cuts_letters)
    else:
        may_cut = data.cut is not False and not data.render.wanted
        samples, ahead = itertools.tee(read_training_samples(data, may_cut))
        start = _from_data(config, (sample for sample in ahead if sample.writing))
    if data.render.wanted and start.framer.cuts_letters:
        raise UsageError("data.render makes uncut lines, but this model reads cut letters")
    if data.cells and not start.framer.cuts_letters:
        raise UsageError("data.cells is for cut strings, but these are read uncut")
    return start._replace(framer=start.framer.with_cells(data.cells)), samples


def _from_data(config: Config, samples: Iterator[Sample]) -> Start:
    first, cut = next(samples, Sample("")), config.data.cut
    if cut is None and first.writing and not config.data.render.wanted:
        in_cells = isinstance(first.writing, Picture) and first.writing.cells
        single = (len(sample.text or "") <= 1 for sample in itertools.chain([first], samples))
        cut = bool(
            isinstance(first.writing, Glyphs) or in_cells or config.data.cells or all(single)
        )
    if cut:
        return Start(GlyphFramer.suited_to(first.writing, config.model.glyph), None, Provenance())
    if config.init is None:
        base = Checkpoint.load(BASE)
        if not (conflict := _conflict(config.model, base.architecture)):
            return _from_checkpoint(config, base)
        log.info("Starting from nothing, since the shipped model has %s.", conflict)
    return Start(new_line_framer(config.model.height), None, Provenance())


def _from_checkpoint(config: Config, checkpoint: Checkpoint) -> Start:
    framer, provenance = checkpoint.architecture.framer, Provenance.of(checkpoint)
    conflict = _conflict(config.model, checkpoint.architecture)
    if config.data.cut not in (None, framer.cuts_letters):
        conflict = f"data.cut={framer.cuts_letters}"
    if conflict:
        raise UsageError(f"{config.init}: has {conflict}, which tuning cannot change")
    if checkpoint.architecture.frozen:
        checkpoint = frozen.trainable(checkpoint, config.training.seed)
    return Start(framer, checkpoint, provenance)


def _conflict(wanted: ModelConfig, architecture: Architecture) -> str | None:
    """A setting of the model that differs from one that the config gives."""
    framer = architecture.framer
    has: dict[str, object] = {"features": list(architecture.features), "pool": architecture.pool}
    if framer.cuts_letters:
        has["glyph"] = framer.height, framer.width
    else:
        has["height"] = framer.height
    for key, value in has.items():
        if getattr(wanted, key) not in (value, ModelConfig.model_fields[key].default):
            return f"model.{key}={value}"
    return None
