"""What a run starts from: its settings with the defaults settled, and its untrained model."""

from dataclasses import replace
from pathlib import Path

from crfocr.alphabet import Alphabet
from crfocr.checkpoint import Checkpoint, ContextName, Provenance, Weights, digests
from crfocr.config import Config
from crfocr.errors import CrfocrError, UsageError
from crfocr.files import read_text
from crfocr.language import Automaton, ngram_automaton, strings_of_text
from crfocr.model import Model
from crfocr.training.dataset import Dataset
from crfocr.training.tuning import inherit


def check_tunable(config: Config, model: Model) -> None:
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


def settle(config: Config, dataset: Dataset) -> None:
    """Fill in the settings whose defaults depend on the data."""
    training, architecture = config.training, dataset.architecture
    config.model.features, config.data.cut = architecture.features, architecture.preprocess.cut
    if config.data.cells and not config.data.cut:
        raise UsageError("data.cells is for cut strings, but these are read uncut")
    deep = "conv" in architecture.features
    training.optimizer = training.optimizer or ("adam" if deep else "lbfgs")
    training.l2 = float(not deep) if training.l2 is None else training.l2
    if training.optimizer == "lbfgs":
        if deep:
            raise UsageError("training.optimizer=lbfgs is for linear features; `conv` needs adam")
        training.epochs = training.epochs or 300
        return
    # More data needs fewer passes, though more steps in all.
    frames = sum(len(sample.pixels) for sample in dataset.train)
    usual = 22 * (42_000 / frames) ** 0.65 if config.data.cut else 300 * (24_000 / frames) ** 0.6
    training.epochs = training.epochs or min(max(round(usual / (3 if config.init else 1)), 5), 400)


def untrained(config: Config, dataset: Dataset, base: Checkpoint | None) -> Checkpoint:
    model, data = Model(dataset.architecture), config.data
    if base:
        inherit(model, base.model)
    # Transitions may harm new strings, so they are off until validation has weighed them.
    cautious = bool(dataset.validation) and data.hold_out == "strings"
    text = 0.7 if isinstance(config.context.source, Path) else 0  # what suits an English word list
    linked = not cautious or config.training.optimizer == "lbfgs"
    weights = Weights(transitions=float(linked), ngram=text, prior=text)
    if base and config.context.source == "auto":
        weights = base.weights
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
    if source == "auto" and base:
        return {name: replace(part, labels=len(alphabet)) for name, part in base.context.items()}
    if source == "none" or (source == "auto" and not dataset.validation):
        return {}
    if not dataset.validation:
        raise UsageError("context.source needs validation data to fit its weight on")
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
