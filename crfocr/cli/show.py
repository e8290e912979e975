"""crfocr show"""

import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crfocr.cli import options
from crfocr.cli.messages import printable, say
from crfocr.errors import CrfocrError, UsageError
from crfocr.files import write_atomically
from crfocr.summary import Table, percent

if TYPE_CHECKING:
    from crfocr.checkpoint import Checkpoint


def show(
    source: Annotated[Path, typer.Argument(metavar="DATA|CHECKPOINT", help="What to show.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Draw to a picture file.")
    ] = None,
    count: Annotated[int, typer.Option(min=1, max=100, help="How many samples to draw.")] = 6,
    checkpoint: Annotated[
        Path | None, typer.Option(help="Prepare the samples as this model does.")
    ] = None,
    cut: Annotated[bool, typer.Option("--cut", help="Cut pictures into letters.")] = False,
    cells: options.Cells = None,
    plugins: options.Plugins = None,
) -> None:
    """Draw samples as a model sees them, or describe and plot a model."""
    options.check_output(out, ".png")
    if out and out.resolve() == source.resolve():
        raise UsageError(f"{out}: that would overwrite the picture being shown")
    options.prepare(None, plugins)
    from crfocr.checkpoint import FILE_NAME, Checkpoint

    if source.suffix == ".safetensors" or (source / FILE_NAME).exists():
        _show_checkpoint(Checkpoint.load(source), out)
    else:
        _show_data(
            source, out, count, Checkpoint.load(checkpoint) if checkpoint else None, cut, cells
        )
    if out:
        say(f"Wrote {out}")


def _show_checkpoint(checkpoint: "Checkpoint", out: Path | None) -> None:
    from crfocr.cli.render import print_tables

    model, frames, history = (
        checkpoint.model,
        checkpoint.model.preprocess,
        checkpoint.provenance.history,
    )
    glyphs = f"glyphs of {frames.height}x{frames.width}" + ", pooled 2x2" * model.architecture.pool
    ngram = checkpoint.context.get("ngram")
    rows = [
        ["reads", glyphs if frames.cut else f"uncut lines, {frames.height} pixels high"],
        ["alphabet", f"{model.alphabet.letters[:120]} ({len(model.alphabet):,} letters)"],
        ["features", ", ".join(model.features)],
        ["parameters", f"{sum(weights.numel() for weights in model.parameters()):,}"],
        ["n-gram", f"{len(ngram.final):,} contexts" if ngram else "none"],
        ["weights", ", ".join(f"{name} {weight:g}" for name, weight in checkpoint.weights)],
    ]
    for last in history[-1:]:
        rows.append(["trained", f"to epoch {last.epoch}, in {last.seconds:.1f} s"])
        if last.validation_words is not None:
            letters, words = percent(last.validation_letters), percent(last.validation_words)
            rows.append(["validation", f"letters {letters}, words {words}, before fitting weights"])
    print_tables([Table("Model", [], rows)])
    if out:
        from crfocr import plots

        write_atomically(out, plots.png(plots.checkpoint_figure(checkpoint)))
    else:
        say("Add --out FILE.png for its accuracy curves, pixel weights and transitions.")


def _show_data(
    source: Path,
    out: Path | None,
    count: int,
    checkpoint: "Checkpoint | None",
    cut: bool,
    cells: int | None,
) -> None:
    from crfocr.cli.render import console, picture_text
    from crfocr.config import ModelConfig
    from crfocr.data import Preprocess, read_labelled, read_samples

    shown = []
    may_cut = checkpoint.model.shape.cut if checkpoint else True
    try:
        samples = list(itertools.islice(read_labelled(source, cut=may_cut), count))
    except CrfocrError as error:  # they can be drawn all the same
        samples = list(itertools.islice(read_samples(source, cut=may_cut), count))
        if not any(sample.error for sample in samples):
            say(f"Without labels: {error}")
    for sample in samples:
        if sample.error:
            raise CrfocrError(sample.error)
        in_letters = bool(cut or cells or sample.cells or sample.pixels.ndim == 3)
        usual = Preprocess.suited_to(sample, in_letters, ModelConfig())
        shown.append(
            (sample, (checkpoint.model.preprocess if checkpoint else usual)(sample, cells))
        )
    if out:
        from crfocr import plots

        write_atomically(out, plots.png(plots.samples_figure(shown)))
        return
    terminal = console()
    for sample, seen in shown:
        terminal.print(
            printable(f"{sample.text or ''}   {sample.source}"), style="bold", soft_wrap=True
        )
        terminal.print(picture_text(seen.picture(), terminal.width) or "(blank)", soft_wrap=True)
