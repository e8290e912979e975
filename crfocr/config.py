"""Every setting, declared once with its default, range and help."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from crfocr import limits
from crfocr.alphabet import normalise
from crfocr.errors import CrfocrError, UsageError, suggest
from crfocr.files import BASE, BUNDLE, PADDLE, read_text
from crfocr.record import Record

Side = Annotated[int, Field(ge=4, le=limits.FRAME_SIDE)]
Paths = Annotated[list[Path], BeforeValidator(lambda x: x if isinstance(x, list | tuple) else [x])]
"""One path, or a list of them."""
Letters = Annotated[str, Field(min_length=1, max_length=limits.ALPHABET), AfterValidator(normalise)]
_PATH_KEYS = {
    "data.train": (),
    "data.test": (),
    "data.render.fonts": (),
    "data.render.hands": (),
    "data.render.ink": (),
    "data.render.text": (),
    "data.render.words": (),
    "context.source": ("auto", "labels", "none"),
    "init": (BASE, PADDLE, "none"),
}
"""Each with the words that are no path there."""


class Section(Record):
    model_config = ConfigDict(use_attribute_docstrings=True)


class RenderConfig(Section):
    fonts: Paths = []
    """Font files or folders to make pictures with, alone or beside `train`."""
    hands: Paths = []
    """The same, of fonts that look handwritten. They are set more loosely."""
    ink: Paths = []
    """Files of real handwriting to set beside the fonts."""
    pattern: str | None = Field(default=None, min_length=1)
    """Render strings that this regular expression matches."""
    text: Path | None = None
    """Render the lines of this file. With neither: words, numbers, dates and codes."""
    words: Path | None = None
    """A list of those words, in place of the English one. Repeat a word to make it commoner."""
    pictures: int = Field(default=1000, ge=16)
    """How many new pictures each epoch gets."""
    clutter: float = Field(default=1.0, ge=0, le=1)
    """How often they get rules, boxes, shadows, noise and the like."""

    @property
    def wanted(self) -> bool:
        return bool(self.fonts or self.hands or self.ink)


class DataConfig(Section):
    train: Paths = []
    """Labelled data: a label table, a folder, a glyph table or a glob; or a list of those."""
    test: Path | None = None
    """Data to score the finished model on. Training never sees it."""
    test_folds: list[int] = []
    """Without `test`: the folds of `train` to set aside as test data."""
    validation: float = Field(default=0.1, ge=0, le=0.5)
    """The share of training data (at most 2,000 samples) that chooses the epoch and the weights."""
    hold_out: Literal["strings", "samples"] = "strings"
    """`strings` validates on texts that training lacks; `samples` suits a closed vocabulary."""
    cut: bool | None = None
    """Cut pictures into letters. By default only if each shows one letter, or `cells` is set."""
    cells: int | None = Field(default=None, ge=1, le=limits.STRING_LETTERS)
    """Each picture is a strip of this many equal cells."""
    alphabet: Letters | None = None
    """The only letters that the model is to read. By default those of the labels and of `init`."""
    render: RenderConfig = Field(default_factory=RenderConfig)


class ModelConfig(Section):
    features: list[str] | None = Field(default=None, min_length=1, max_length=16)
    """Features whose scores add up. By default `conv`, with `pair`, `start`, `stop` if cut."""
    pool: bool = False
    """Average the pixels of each glyph 2x2 first."""
    glyph: tuple[Side, Side] = (20, 16)
    """Height and width to which letters cut from pictures are scaled."""
    height: int | None = Field(default=None, ge=16, le=limits.FRAME_SIDE, multiple_of=8)
    """Height to which uncut pictures are scaled. By default 32."""


class ContextConfig(Section):
    source: Literal["auto", "labels", "none"] | Path = Field(
        default="auto", union_mode="left_to_right"
    )
    """Text for the n-gram: a file, `labels` or `none`. `auto` is `labels`, or what `init` had."""
    order: int = Field(default=5, ge=1, le=5)
    """The n of the n-gram."""
    drop_first: bool = False
    """Also learn each word without its first letter, as the letters set writes them."""


class TrainingConfig(Section):
    optimizer: Literal["lbfgs", "adam", "muon"] | None = None
    """By default `adam` if a feature is a network, else `lbfgs`. `muon` suits long runs."""
    epochs: int | None = Field(default=None, ge=1)
    """Passes of Adam, or the most iterations of L-BFGS. By default suited to the data."""
    patience: int | None = Field(default=None, ge=1)
    """Stop after so many epochs without fewer validation errors. By default half of `epochs`,
    at least 10, given 200 validation samples."""
    l2: float | None = Field(default=None, ge=0)
    """Adds this times the weights' squared norm to the summed loss; in tuning, that of their
    change. 1 without a network. With one 0, but up to 4 in tuning on uncut pictures."""
    tolerance: float = Field(default=1e-5, ge=0)
    """L-BFGS stops when an iteration lowers the objective by less than this share."""
    lr: float | None = Field(default=None, gt=0)
    """The highest learning rate. By default suited to the model, and lower in tuning."""
    cooldown: float = Field(default=0, ge=0, le=1)
    """The share of `epochs`, at their end, in which the learning rate falls to 0."""
    weight_decay: float | None = Field(default=None, ge=0)
    """The decoupled decay of a network's weights. By default 0.25, and 0 in tuning."""
    batch_size: int | None = Field(default=None, ge=1)
    """Strings in a step of Adam. By default 16 if uncut, else about 256 letters' worth."""
    augment: float = Field(default=1.0, ge=0, le=3)
    """How strongly Adam distorts the pictures that a network learns from."""
    seed: int = Field(default=0, ge=0, lt=2**31)
    """Fixes the split, the first weights, the order of samples and their distortions."""


class Config(Section):
    data: DataConfig
    model: ModelConfig = Field(default_factory=ModelConfig)
    context: ContextConfig = Field(default_factory=ContextConfig)
    training: TrainingConfig = Field(default_factory=TrainingConfig)
    init: Literal["base", "paddle", "none"] | Path | None = Field(
        default=None, union_mode="left_to_right"
    )
    """A checkpoint or PaddleOCR model to tune, `base`, `paddle` or `none`. By default `base` if
    it fits `data` and `model`."""


ConfigSource = Config | Mapping[str, Any] | Path | str


def config_keys(section: type[BaseModel] = Config, prefix: str = "") -> dict[str, Any]:
    """The field behind each dotted key."""
    keys: dict[str, Any] = {}
    for name, field in section.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, Section):
            keys |= config_keys(field.annotation, f"{prefix}{name}.")
        else:
            keys[prefix + name] = field
    return keys


def load_config(source: ConfigSource, overrides: Iterable[str] = ()) -> Config:
    """Read a file, a bundled config or a mapping, then apply `KEY=VALUE` overrides."""
    if isinstance(source, Config):
        source = source.model_dump(exclude_unset=True)
    if isinstance(source, Mapping):
        settings = _flatten(source, Path(), "config")
    else:
        path = _find(source)
        try:
            text = read_text(path)
        except CrfocrError as error:
            raise UsageError(str(error)) from None
        settings = _flatten(parse_yaml(text, str(path)), path.parent, str(path))
    for override in overrides:
        key, equals, value = override.partition("=")
        if not equals:
            raise UsageError(f"--set {override}: write it as KEY=VALUE")
        listed = value.startswith("[") and key not in ("data.alphabet", "data.render.pattern")
        settings |= _flatten(
            {key: parse_yaml(value, "--set") if listed else value}, Path(), "--set"
        )

    nested: dict[str, Any] = {"data": {}}
    for key, (setting, _) in settings.items():
        if setting is not None:
            _set(nested, key, setting)
    try:
        config = Config.model_validate(nested)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) + "."
        key = next(key for key in settings if place.startswith(f"{key}."))
        setting, origin = settings[key]
        raise UsageError(f"{origin}: {key} is {setting!r}: {fault['msg'].lower()}") from None
    render = config.data.render
    if (render.pattern or render.text) and not render.wanted:
        raise UsageError("data.render.fonts is required: the fonts to render with")
    if render.pattern and render.text:
        raise UsageError("give data.render.pattern or data.render.text, not both")
    if not (config.data.train or render.wanted):
        raise UsageError("data.train is required: the path of the labelled data")
    return config


def changed(config: Config, settings: Mapping[str, Any]) -> Config:
    """A copy with other values for some dotted keys."""
    nested = config.model_dump()
    for key, value in settings.items():
        _set(nested, key, value)
    return Config.model_validate(nested)


def _set(nested: dict[str, Any], key: str, value: Any) -> None:
    *sections, name = key.split(".")
    for section in sections:
        nested = nested.setdefault(section, {})
    nested[name] = value


def dump_config(config: Config) -> str:
    return yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False, allow_unicode=True)


def _find(source: Path | str) -> Path:
    bundled = {path.stem: path for path in sorted((BUNDLE / "configs").glob("*.yaml"))}
    if Path(source).is_file():
        return Path(source)
    if str(source) in bundled:
        return bundled[str(source)]
    raise UsageError(f"{source}: no such config file or name; {suggest(str(source), bundled)}")


class _Loader(yaml.BaseLoader):
    """Leaves every value a string for the schema to convert, so `0123` and `1e-3` stay as meant."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        names = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in names[:index]:
                raise yaml.MarkedYAMLError(
                    None, None, f"'{key.value}' is set twice", key.start_mark
                )
        return super().construct_mapping(node, deep)


def parse_yaml(text: str, origin: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UsageError(f"{origin}:{line}: {error.problem}") from None
    except yaml.YAMLError, RecursionError:
        raise UsageError(f"{origin}: not a YAML file") from None


def _flatten(tree: Any, folder: Path, origin: str, prefix: str = "") -> dict[str, tuple[Any, str]]:
    """Each dotted key with its value and where it was set. Paths become absolute."""
    if not isinstance(tree, Mapping):
        raise UsageError(f"{origin}: {prefix[:-1] or 'a config'} must hold `key: value` lines")
    keys, flat = config_keys(), {}
    for name, value in tree.items():
        key = f"{prefix}{name}"
        if isinstance(value, str) and value in ("", "~", "null"):
            value = None
        if key in _PATH_KEYS and value not in _PATH_KEYS[key]:
            value = _absolute(value, folder)
        if key in keys:
            flat[key] = value, origin
        elif any(known.startswith(f"{key}.") for known in keys):
            flat |= _flatten(value or {}, folder, origin, f"{key}.")
        else:
            misplaced = [known for known in keys if known.endswith("." + key.rpartition(".")[2])]
            hint = suggest((misplaced or [key])[0], [*keys, *Config.model_fields, "data.render"])
            raise UsageError(f"{origin}: unknown key '{key}'; {hint}")
    return flat


def _absolute(value: Any, folder: Path) -> Any:
    """Links are kept, since the paths in a table are relative to where the link is."""
    if isinstance(value, list | tuple):
        return [_absolute(item, folder) for item in value]
    if isinstance(value, str | Path):
        path = folder / os.path.expanduser(value)
        return path.parent.resolve() / path.name if path.is_symlink() else path.resolve()
    return value
