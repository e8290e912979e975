"""Figures of samples, of a model and of an evaluation."""

import io
import math
import warnings
from collections.abc import Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator, PercentFormatter

from crfocr.data.sample import Sample
from crfocr.evaluation.metrics import Evaluation
from crfocr.evaluation.summary import visible
from crfocr.image.framer import Framer, Frames
from crfocr.image.picture import Greys
from crfocr.model.checkpoint import Checkpoint, Epoch

mpl.rcParams["text.parse_math"] = False  # a label such as $5$ is text
_MOST_LABELS = 64  # more would not be legible
_FEW_LABELS = 40  # so many leave room for larger type, and for a count in each cell


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # the font may lack a letter
        figure.savefig(buffer, format="png", dpi=110)
    return buffer.getvalue()


def samples_figure(samples: Sequence[tuple[Sample, Frames, Framer]]) -> Figure:
    """Each sample with what was cut from it, beside what the model sees."""
    figure = Figure(figsize=(11, 1.1 * len(samples) + 0.2), layout="constrained")
    rows = figure.subplots(len(samples), 2, squeeze=False)
    for (sample, frames, framer), (given, seen) in zip(samples, rows, strict=True):
        assert sample.writing
        _picture(given, sample.writing.greys, f"{sample.text or ''}   {sample.source[-50:]}")
        for box in frames.boxes:
            corner = (box.left - 0.5, box.top - 0.5)
            given.add_patch(Rectangle(corner, box.width, box.height, fill=False, color="C3"))
        _picture(seen, framer.picture(frames), "the model sees" if len(frames.pixels) else "blank")
    return figure


def checkpoint_figure(checkpoint: Checkpoint) -> Figure:
    architecture, weights = checkpoint.architecture, checkpoint.weights
    names = [visible(x) for x in [*architecture.alphabet, ""][: architecture.labels]][:_MOST_LABELS]
    layout = [["accuracy", "pair" if "pair.weight" in weights else "loss"]]
    first_layers = [x for x in weights.values() if x.ndim == 4 and x.shape[1] == 1]
    tiles = weights.get("pixel.weight", min(first_layers, key=len, default=None))
    if tiles is not None:
        layout.append(["tiles", "tiles"])
    figure = Figure(figsize=(12, 4.8 * len(layout)), layout="constrained")
    axes = figure.subplot_mosaic(layout)  # type: ignore[arg-type]
    history = checkpoint.history
    _curves(axes["accuracy"], history)
    if "loss" in axes:
        axes["loss"].plot([x.epoch for x in history], [x.loss for x in history])
        axes["loss"].set(title="Training loss a letter", xlabel="epoch")
        axes["loss"].xaxis.set_major_locator(MaxNLocator(integer=True))
    else:
        pair = weights["pair.weight"][: len(names), : len(names)]
        image = axes["pair"].imshow(pair, cmap="RdBu_r", norm=mpl.colors.CenteredNorm())
        _label_axes(axes["pair"], names, names)
        axes["pair"].set(title="Transitions", xlabel="next", ylabel="previous")
        figure.colorbar(image, shrink=0.8)
    if tiles is not None and "pixel.weight" in weights:
        _tiles(
            axes["tiles"], tiles[: len(names)], names, "Pixel weights (red speaks for the letter)"
        )
    elif tiles is not None:
        kernels = tiles.reshape(-1, *tiles.shape[2:])[:_MOST_LABELS]
        _tiles(axes["tiles"], kernels, [""] * len(kernels), "Pixel weights of the first layer")
    return figure


def confusion_figure(evaluation: Evaluation) -> Figure:
    involved = [letter for pair, _ in evaluation.confusions.most_common() for letter in pair]
    letters = sorted(list(dict.fromkeys([*involved, *evaluation.letters]))[:_MOST_LABELS]) or [""]
    truths = [letter for letter in letters if not letter or letter in evaluation.letters]
    counts = np.array([[evaluation.confusions[a, b] for b in letters] for a in truths], ndmin=2)
    height = 1.5 + 6 * len(truths) / len(letters)
    figure = Figure(figsize=(8.5, height), layout="constrained")
    axes = figure.subplots()
    # By the square root, so that one common confusion does not wash out the others.
    shade = mpl.colors.PowerNorm(0.5, vmin=0, vmax=int(counts.max(initial=1)))
    image = axes.imshow(np.ma.masked_equal(counts, 0), cmap="Reds", norm=shade)
    _label_axes(axes, list(map(visible, letters)), list(map(visible, truths)))
    axes.set(title="Confusions (right readings left out)", xlabel="read as", ylabel="true")
    if len(letters) > _FEW_LABELS:
        figure.colorbar(image, shrink=0.8, ticks=MaxNLocator(integer=True))
        return figure
    for row, column in np.argwhere(counts).tolist():
        count = int(counts[row, column])
        colour = "white" if shade(count) > 0.6 else "black"
        axes.text(column, row, str(count), color=colour, ha="center", va="center", size=7)
    return figure


def confidence_figure(evaluation: Evaluation) -> Figure:
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    counts, claimed, observed = zip(*evaluation.reliability(), strict=True)
    left.plot([0, 1], [0, 1], ":", color="grey")
    left.plot(claimed, observed, "o-")
    for count, x, y in zip(counts, claimed, observed, strict=True):
        left.annotate(
            f"{count:,}", (x, y), (9, -12), textcoords="offset points", ha="center", size=8
        )
    left.set(title="Reliability, with the number of strings", xlabel="confidence", ylabel="right")
    _, accepted, wrong = np.reshape(evaluation.coverage(), (-1, 3)).T
    right.plot(accepted / evaluation.overall.words, wrong / accepted, ".-", markersize=3)
    right.set(title="Error against coverage", xlabel="strings accepted", ylabel="wrong among them")
    right.set_ylim(bottom=0)
    for axis in (left.xaxis, left.yaxis, right.xaxis, right.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return figure


def _picture(axes: Axes, greys: Greys, title: str) -> None:
    if greys.size:
        axes.imshow(greys, cmap="gray", vmin=0, vmax=255)
    axes.set_title(title, loc="left", size=9)
    axes.set(xticks=[], yticks=[], anchor="W")


def _curves(axes: Axes, history: Sequence[Epoch]) -> None:
    for part, style in (("train", ":"), ("validation", "-")):
        for unit, colour in (("letters", "C0"), ("words", "C1")):
            points = [(x.epoch, getattr(x, f"{part}_{unit}")) for x in history]
            if points := [point for point in points if point[1] is not None]:
                axes.plot(*zip(*points, strict=True), style, color=colour, label=f"{part} {unit}")
    axes.set(title="Accuracy", xlabel="epoch")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set_ylim(top=min(axes.get_ylim()[1], 1.005))
    if history:
        axes.legend(loc="lower right")


def _tiles(axes: Axes, tiles: np.ndarray, names: list[str], title: str) -> None:
    count, height, width = tiles.shape
    across = min(count, math.ceil(math.sqrt(2.5 * count * height / width)))
    limit = float(np.quantile(np.abs(tiles), 0.995)) or 1
    for index, (tile, name) in enumerate(zip(tiles, names, strict=True)):
        x, y = index % across * 1.2 * width, index // across * 1.3 * height
        axes.imshow(
            tile, cmap="RdBu_r", vmin=-limit, vmax=limit, extent=(x, x + width, y + height, y)
        )
        axes.text(x + width / 2, y - 0.04 * height, name, ha="center")
    rows = math.ceil(count / across)
    axes.set(title=title, xlim=(0, across * 1.2 * width), ylim=(rows * 1.3 * height, -0.3 * height))
    axes.set_axis_off()


def _label_axes(axes: Axes, columns: list[str], rows: list[str]) -> None:
    size = 9 if len(columns) <= _FEW_LABELS else 6
    axes.set_xticks(range(len(columns)), columns, size=size)
    axes.set_yticks(range(len(rows)), rows, size=size)
