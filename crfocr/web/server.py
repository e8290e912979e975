"""What `serve` and `review` share: the app's manners, the socket and the loop."""

import gc
import json
import os
import socket
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.types import ASGIApp

import crfocr
from crfocr.errors import CrfocrError, UsageError

_GRACE = 5  # seconds that requests under way get after Ctrl-C
_GC_THRESHOLD = 2000  # Python's own. The command line's suits short commands, and hoards pictures


class Json(Response):
    """Escapes all but ASCII, since a file's name need not be valid Unicode."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return json.dumps(content).encode()


def new_app(openapi_url: str | None = None) -> FastAPI:
    """Every fault is answered as `{"detail": message}`."""
    # FastAPI's pages for browsing the API would load scripts from elsewhere.
    app = FastAPI(
        title="crfocr",
        version=crfocr.__version__,
        openapi_url=openapi_url,
        docs_url=None,
        redoc_url=None,
    )
    for kind in (CrfocrError, ValidationError, RequestValidationError):
        app.add_exception_handler(kind, _unprocessable)
    return app


async def _unprocessable(request: Request, error: Exception) -> Response:
    if isinstance(error, ValidationError | RequestValidationError):
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        return Json({"detail": f"{place}: {fault['msg'].lower()}"}, 422)
    return Json({"detail": str(error)}, 422)


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """A socket and its address. Port 0 is any that is free. Clients wait until `run` answers."""
    family, name = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise UsageError(f"cannot listen on {name}:{port}: {cause}") from None
    # Or the body of each reply waits 40 ms for the client to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener, f"http://{name}:{listener.getsockname()[1]}"


def run(app: ASGIApp, listener: socket.socket) -> None:
    """Until Ctrl-C or `kill`."""
    gc.freeze()
    gc.set_threshold(_GC_THRESHOLD)
    config = uvicorn.Config(
        app, log_level="warning", access_log=False, ws="none", timeout_graceful_shutdown=_GRACE
    )
    uvicorn.Server(config).run([listener])
