"""crfocr serve"""

from pathlib import Path
from typing import Annotated

import typer

from crfocr.cli import options
from crfocr.cli.messages import say
from crfocr.errors import UsageError
from crfocr.files import BASE

LOOPBACK = "127.0.0.1"
Port = Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free port.")]
Checkpoint = Annotated[str, typer.Option(envvar="CRFOCR_CHECKPOINT", help=options.CHECKPOINT_HELP)]
_UPLOAD_MEGABYTES = 32  # the largest phone photos, or about a hundred scanned pages
_WAITING = 64  # requests: several batches' worth, and well under a second of pictures


def serve(
    checkpoint: Checkpoint = BASE,
    form_file: Annotated[
        Path | None, typer.Option("--form", metavar="FORM.yaml", help="The form for /extract.")
    ] = None,
    host: Annotated[
        str, typer.Option(metavar="H", help="Where to listen. Beyond loopback it needs a key.")
    ] = LOOPBACK,
    port: Port = 8000,
    key: Annotated[
        str | None,
        typer.Option(envvar="CRFOCR_KEY", help="Clients must send `Authorization: Bearer KEY`."),
    ] = None,
    max_upload: Annotated[
        int, typer.Option(min=1, metavar="MB", help="Refuse larger requests.")
    ] = _UPLOAD_MEGABYTES,
    max_waiting: Annotated[
        int, typer.Option(min=1, metavar="N", help="Answer 503 while N requests are under way.")
    ] = _WAITING,
    device: options.Device = options.DeviceName.auto,
    threads: options.Threads = None,
    plugins: options.Plugins = None,
) -> None:
    """Read pictures and forms over HTTP."""
    from crfocr.web.guard import is_loopback

    if not is_loopback(host) and not key:
        raise UsageError(f"--host {host} lets other machines in, so set CRFOCR_KEY or give --key")
    options.run_plugins(plugins)
    from crfocr.reading.recognizer import Recognizer
    from crfocr.web import server
    from crfocr.web.service import service

    form = None
    if form_file:
        from crfocr.forms.form import Form

        form = Form.load(form_file, checkpoint, device, threads)
    app = service(
        Recognizer.load(checkpoint, device, threads),
        form,
        most_bytes=max_upload << 20,
        most_waiting=max_waiting,
        key=key,
        any_host=not is_loopback(host),
    )
    listener, address = server.listen(host, port)
    say(f"Serving {checkpoint} at {address}", "Ctrl-C stops it.")
    server.run(app, listener)
