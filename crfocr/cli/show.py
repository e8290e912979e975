"""crfocr show"""

import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crfocr.cli import options
from crfocr.cli.messages import printable, say
from crfocr.errors import CrfocrError, UsageError
from crfocr.evaluation.summary import Table, percent
from crfocr.files import BASE, CHECKPOINT, PADDLE, write_atomically

if TYPE_CHECKING:
    from crfocr.image.framer import Framer
    from crfocr.model.checkpoint import Checkpoint


def show(
    source: Annotated[str, typer.Argument(metavar="DATA|CHECKPOINT|FORM", help="What to show.")],
    scan: Annotated[
        Path | None, typer.Argument(help="With a form: a scan to draw its boxes on.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Draw to a picture file.")
    ] = None,
    count: Annotated[int, typer.Option(min=1, max=100, help="How many samples to draw.")] = 6,
    checkpoint: Annotated[
        str | None, typer.Option(help="Prepare the samples as this model does.")
    ] = None,
    cut: Annotated[bool, options.flag("--cut", help="Cut pictures into letters.")] = False,
    cells: options.Cells = None,
    force: options.Force = False,
    plugins: options.Plugins = None,
) -> None:
    """Draw samples as a model sees them, describe and plot a model, or draw a form's boxes."""
    if out and out.resolve() in (Path(source).resolve(), scan and scan.resolve()):
        raise UsageError(f"{out}: that would overwrite the picture being shown")
    options.check_output(out, ".png", force=force)
    options.run_plugins(plugins)
    is_file = Path(source).suffix.lower() in (".safetensors", ".onnx")
    if Path(source).suffix.lower() in (".yaml", ".yml"):
        _show_form(Path(source), scan, out)
    elif scan:
        raise UsageError(f"{scan}: a scan goes only with a form file, whose name ends in .yaml")
    elif is_file or source in (BASE, PADDLE) or Path(source, CHECKPOINT).exists():
        _show_checkpoint(_load(source), out)
    else:
        model = _load(checkpoint) if checkpoint else None
        _show_data(Path(source), out, count, model, cut, cells)
    if out:
        say(f"Wrote {out}")


def _show_form(path: Path, scan: Path | None, out: Path | None) -> None:
    from crfocr.cli.render import print_tables
    from crfocr.forms.drawing import on_page, on_scan
    from crfocr.forms.layout import Layout

    layout = Layout.load(path)
    rows = [[name, x.type.name, str(list(x.box))] for name, x in layout.fields.items()]
    rules = [Table("Rules", [], [[rule.text] for rule in layout.rules])] if layout.rules else []
    print_tables([Table("Fields", [], rows), *rules])
    if out:
        write_atomically(out, on_scan(layout, scan) if scan else on_page(layout))
    else:
        say("Add --out FILE.png to draw the boxes.")


def _load(name: str) -> Checkpoint:
    from crfocr.model.scorer import open_model

    return open_model(name, "cpu", None)[0]


def _show_checkpoint(checkpoint: Checkpoint, out: Path | None) -> None:
    from crfocr.alphabet import UNREADABLE
    from crfocr.cli.render import print_tables

    architecture, ngram = checkpoint.architecture, checkpoint.context.get("ngram")
    letters = architecture.alphabet.replace(UNREADABLE, "")
    statistics = ("running_mean", "running_var", "num_batches_tracked")
    learnt = sum(x.size for name, x in checkpoint.weights.items() if not name.endswith(statistics))
    rows = [
        ["reads", architecture.framer.describe() + (", pooled 2x2" if architecture.pool else "")],
        ["alphabet", f"{letters[:160]} ({len(letters):,} letters)"],
        ["features", ", ".join(architecture.features)],
        ["parameters", f"{learnt:,}" if learnt else "in the ONNX graph"],
        ["n-gram", f"{len(ngram.final):,} contexts" if ngram else "none"],
        ["weights", ", ".join(f"{name} {weight:g}" for name, weight in checkpoint.calibration)],
    ]
    if frozen := architecture.frozen:
        rows.append(["frozen network", f"{frozen.source}, SHA-256 {frozen.file_digest[:12]}"])
    for last in checkpoint.history[-1:]:
        rows.append(["trained", f"to epoch {last.epoch}, in {last.seconds:.1f} s"])
        if last.validation_words is not None:
            letters, words = percent(last.validation_letters), percent(last.validation_words)
            rows.append(["validation", f"letters {letters}, words {words}, before fitting weights"])
    print_tables([Table("Model", [], rows)])
    if out:
        from crfocr.evaluation import plots

        write_atomically(out, plots.png(plots.checkpoint_figure(checkpoint)))
    else:
        say("Add --out FILE.png for its accuracy curves, pixel weights and transitions.")


def _show_data(
    source: Path,
    out: Path | None,
    count: int,
    checkpoint: Checkpoint | None,
    cut: bool,
    cells: int | None,
) -> None:
    from crfocr.cli.render import console, picture_text
    from crfocr.config import ModelConfig
    from crfocr.data.sources import read_samples, read_with_labels
    from crfocr.image.glyph_framer import GlyphFramer
    from crfocr.image.line_framer import new_line_framer
    from crfocr.image.picture import Glyphs

    may_cut = checkpoint.architecture.framer.cuts_letters if checkpoint else True
    samples = list(itertools.islice(read_with_labels(source, letter_folders=may_cut), count))
    if fault := next((sample.error for sample in samples if sample.error), None):
        samples = list(itertools.islice(read_samples(source, letter_folders=may_cut), count))
        if not any(sample.error for sample in samples):  # they can be drawn all the same
            say(f"Without labels: {fault}")
    shown = []
    for sample in samples:
        if sample.writing is None:
            raise CrfocrError(sample.error)
        framer: Framer = new_line_framer()
        if checkpoint:
            framer = checkpoint.architecture.framer
        elif cut or cells or isinstance(sample.writing, Glyphs) or sample.writing.cells:
            framer = GlyphFramer.suited_to(sample.writing, ModelConfig().glyph)
        try:
            shown.append((sample, framer.with_cells(cells).frames(sample.writing), framer))
        except CrfocrError as error:
            raise type(error)(f"{sample.source}: {error}") from None
    if out:
        from crfocr.evaluation import plots

        write_atomically(out, plots.png(plots.samples_figure(shown)))
        return
    terminal = console()
    for sample, frames, framer in shown:
        terminal.print(
            printable(f"{sample.text or ''}   {sample.source}"), style="bold", soft_wrap=True
        )
        seen = picture_text(framer.picture(frames), terminal.width)
        terminal.print(seen or "(blank)", soft_wrap=True)
