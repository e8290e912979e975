"""Reading over HTTP: uploads in, the records of `--format jsonl` out."""

import asyncio
import secrets
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from fastapi import HTTPException, Request
from pydantic import ConfigDict, Field
from starlette.datastructures import FormData, UploadFile
from starlette.types import ASGIApp

from crfocr import limits
from crfocr.data.sample import Sample
from crfocr.errors import CrfocrError
from crfocr.reading.options import MIN_CONFIDENCE, Options
from crfocr.reading.recognizer import Recognizer
from crfocr.record import Record
from crfocr.web.batcher import Batcher, Result, Upload
from crfocr.web.guard import Guard
from crfocr.web.server import Json, new_app

if TYPE_CHECKING:
    from crfocr.forms.form import Form

_CONSTRAINTS_KEPT = 8  # building one takes up to a second, and clients repeat a few
_RETRY = {"Retry-After": "1"}  # second: about what a full queue of pictures takes
_REFUSALS: dict[int | str, dict[str, Any]] = {
    401: {"description": "The key is missing or wrong."},
    413: {"description": "The request is too large."},
    422: {"description": "A file cannot be read, or an option is wrong."},
    503: {"description": "Too many requests are waiting; try again."},
}


class ExtractOptions(Record):
    model_config = ConfigDict(use_attribute_docstrings=True)

    min_confidence: float = Field(default=MIN_CONFIDENCE, ge=0, le=1)
    """Weaker readings get the status review."""


class ReadOptions(ExtractOptions):
    top: int = Field(default=1, ge=1, le=limits.TOP)
    """Give so many of the best strings."""
    pattern: str | None = None
    """A regular expression that answers fully match."""
    type: str | None = None
    """integer, amount, date:FORMAT, or a python-stdnum validator such as iban."""
    lexicon: str | None = None
    """The valid answers, one a line: as text or as an uploaded file, never as a path."""
    cells: int | None = Field(default=None, ge=1, le=limits.STRING_LETTERS)
    """Each picture is a strip of so many equal cells (for glyph models)."""


def service(
    recognizer: Recognizer,
    form: Form | None,
    *,
    most_bytes: int,
    most_waiting: int,
    key: str | None = None,
    any_host: bool = False,
) -> ASGIApp:
    app = new_app("/openapi.json")
    places = asyncio.Semaphore(most_waiting)

    @lru_cache(_CONSTRAINTS_KEPT)
    def constrained(lexicon: str | None, pattern: str | None, type: str | None) -> Recognizer:
        entries = None if lexicon is None else lexicon.splitlines()  # a string would be a path
        return recognizer.constrain(entries, pattern, type)

    def read_pictures(asked: ReadOptions, samples: Iterable[Sample]) -> Iterator[Result]:
        options = Options(asked.top, asked.min_confidence, asked.cells)
        return constrained(asked.lexicon, asked.pattern, asked.type).stream(samples, options)

    def read_forms(asked: ExtractOptions, samples: Iterable[Sample]) -> Iterator[Result]:
        assert form
        return form.stream(samples, min_confidence=asked.min_confidence)

    pictures, forms = Batcher(read_pictures), Batcher(read_forms)

    async def answer[Asked: ExtractOptions](
        request: Request, schema: type[Asked], batcher: Batcher[Asked]
    ) -> Json:
        # The body is parsed only now, so that a refusal costs nothing.
        if places.locked():
            raise HTTPException(503, "too many requests are waiting; try again", _RETRY)
        async with places, request.form() as parts:
            asked = schema.model_validate({**request.query_params, **await _options(parts)})
            files = await asyncio.gather(*(batcher.submit(asked, x) for x in _uploads(parts)))
        for records in files:
            if all(record["status"] == "error" for record in records):
                raise CrfocrError(records[0].get("error") or records[0]["problem"])
        return Json([record for records in files for record in records])

    @app.post("/read", responses=_REFUSALS, openapi_extra=_multipart(ReadOptions))
    async def read(request: Request) -> Json:
        """A record for each picture or page, as `crfocr predict --format jsonl` gives it."""
        return await answer(request, ReadOptions, pictures)

    @app.post("/extract", responses=_REFUSALS, openapi_extra=_multipart(ExtractOptions))
    async def extract(request: Request) -> Json:
        """A record for each page, as `crfocr extract --format jsonl` gives it."""
        if form is None:
            raise HTTPException(404, "this server has no form; start it with --form FORM.yaml")
        return await answer(request, ExtractOptions, forms)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Needs no key."""
        return {"status": "ok"}

    def has_key(request: Request) -> bool:
        if not key or request.scope["path"] == "/health":
            return True
        given = request.headers.get("authorization", "").encode("latin-1")
        return secrets.compare_digest(given, f"Bearer {key}".encode())

    return Guard(app, has_key, most_bytes, any_host)


def _uploads(parts: FormData) -> list[Upload]:
    files = parts.getlist("file")
    uploads = [Upload(x.filename or "<file>", x.file) for x in files if isinstance(x, UploadFile)]
    if not uploads or len(uploads) < len(files):
        raise CrfocrError("file: upload a picture or PDF in this multipart field")
    return uploads


async def _options(parts: FormData) -> dict[str, str]:
    """An empty field is one that is not set, as HTML forms send those too."""
    options = {}
    for name, part in parts.items():
        if name != "file":
            try:
                text = part if isinstance(part, str) else (await part.read()).decode("utf-8-sig")
            except UnicodeDecodeError:
                raise CrfocrError(f"{name}: not UTF-8 text; pictures go in `file`") from None
            if text:
                options[name] = text
    return options


def _multipart(options: type[Record]) -> dict[str, Any]:
    """The OpenAPI description of a request, which FastAPI cannot infer as it does not parse it."""
    schema = options.model_json_schema()
    schema["properties"]["file"] = {"type": "string", "format": "binary"}
    schema["required"] = ["file"]
    return {
        "requestBody": {"required": True, "content": {"multipart/form-data": {"schema": schema}}}
    }
