"""crfocr review"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crfocr.cli import options
from crfocr.cli.messages import say
from crfocr.cli.serve import LOOPBACK, Checkpoint, Port
from crfocr.errors import UsageError
from crfocr.files import BASE
from crfocr.reading.options import MIN_CONFIDENCE

if TYPE_CHECKING:
    from crfocr.forms.form import Form
    from crfocr.web.review.routes import Desk


def review(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE", help="Pictures, scans, PDFs or folders.")
    ],
    form_file: Annotated[
        Path | None,
        typer.Option("--form", metavar="FORM.yaml", help="The scans' form. Draw it if it is new."),
    ] = None,
    table: Annotated[
        Path, typer.Option("--labels", metavar="FILE.csv", help="Where the answers are kept.")
    ] = Path("labels.csv"),
    checkpoint: Checkpoint = BASE,
    port: Port = 0,
    browser: Annotated[bool, options.flag(help="Open the page.")] = True,
    lexicon: options.Lexicon = None,
    pattern: options.Pattern = None,
    type: options.Type = None,
    min_confidence: options.MinConfidence = MIN_CONFIDENCE,
    overrides: options.Overrides = None,
    device: options.Device = options.DeviceName.auto,
    threads: options.Threads = None,
    plugins: options.Plugins = None,
) -> None:
    """Check and correct readings in the browser, and train on the answers."""
    options.check_output(table, ".csv", force=True)
    options.check_output(form_file, ".yaml", ".yml", force=True)
    if form_file and (lexicon or pattern or type):
        raise UsageError("with --form, the form file gives each field's type, pattern and lexicon")
    options.run_plugins(plugins)
    from crfocr.config import load_config
    from crfocr.reading.recognizer import Recognizer
    from crfocr.web.review.designer import Designer
    from crfocr.web.review.labels import Labels
    from crfocr.web.review.picture_stack import PictureStack
    from crfocr.web.review.routes import Desk
    from crfocr.web.review.session import Session
    from crfocr.web.review.stack import Stack

    if overrides:  # a mistake should show now, not when Train is pressed
        load_config({"data": {"train": table}}, overrides)
    train_arguments = [f"--device={device}", *(f"--set={x}" for x in overrides or [])]
    train_arguments += [f"--plugin={plugin}" for plugin in plugins or []]
    if threads:
        train_arguments.append(f"--threads={threads}")

    def open_model(model: str) -> Recognizer:
        return Recognizer.load(model, device, threads).constrain(lexicon, pattern, type)

    def open_form(path: Path, model: str = checkpoint) -> Form:
        from crfocr.forms.form import Form

        return Form.load(path, model, device, threads)

    with _locked(table):
        labels = Labels(table)
        stack: Stack = PictureStack(files, labels, open_model, min_confidence)
        designer = None
        if form_file:
            from crfocr.web.review.form_stack import FormStack

            stack = FormStack(files, labels, partial(open_form, form_file), min_confidence)
            if not form_file.exists():
                say(f"{form_file} does not exist yet: draw it in the page.")
                designer = Designer(form_file, files, open_form)
        begin = partial(Session, stack, labels, checkpoint, train_arguments)
        _show(partial(Desk, begin, designer), port, browser, table)


def _show(open_desk: partial[Desk], port: int, browser: bool, table: Path) -> None:
    import secrets
    import threading
    import webbrowser

    from crfocr.web import server
    from crfocr.web.review.routes import review_app

    listener, address = server.listen(LOOPBACK, port)
    with listener:
        token = secrets.token_urlsafe()
        app, page = review_app(open_desk(), token), f"{address}/{token}/"
        say(f"Review at {page}", f"Each answer is saved in {table} at once. Ctrl-C stops it.")
        if browser:  # some browsers return only when they are closed
            threading.Thread(target=webbrowser.open, args=[page], daemon=True).start()
        server.run(app, listener)


@contextmanager
def _locked(table: Path) -> Iterator[None]:
    """Two servers on one table could undo each other's answers."""
    import filelock

    try:
        lock = filelock.FileLock(table.with_name(f".{table.name}.lock")).acquire(timeout=0)
    except filelock.Timeout:
        raise UsageError(f"{table}: another review is using it; choose another --labels") from None
    with lock:
        yield
