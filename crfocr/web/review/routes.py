"""The review page and what it asks of the server, all under an address that holds a token."""

import mimetypes
import secrets
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import APIRouter, FastAPI, HTTPException, Request, Response
from fastapi.staticfiles import StaticFiles
from pydantic import AfterValidator, Field
from starlette.types import ASGIApp

from crfocr import limits
from crfocr.alphabet import normalise
from crfocr.record import Record
from crfocr.web.guard import Guard
from crfocr.web.review import images
from crfocr.web.review.designer import Designer, Draft
from crfocr.web.review.session import AnsweredElsewhere, Session
from crfocr.web.review.stack import Item
from crfocr.web.server import Json, new_app

if TYPE_CHECKING:
    from crfocr.web.review.form_stack import FormStack

_STATIC = Path(__file__).parent.parent / "static"
_MOST_BYTES = 1 << 20  # the page uploads nothing, and a form's draft is a few kilobytes
_MOST_ITEMS = 100  # in one reply; the page asks for a few
_JPEG, _XLSX = "image/jpeg", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


class Wanted(Record):
    count: int = Field(ge=1, le=_MOST_ITEMS)
    held: frozenset[str] = frozenset()


class Typed(Record):
    text: Annotated[
        str,
        Field(max_length=limits.STRING_LETTERS, pattern=r"^[^\x00-\x1f]*$"),
        AfterValidator(lambda text: normalise(text).strip()),
    ]


class Answer(Typed):
    replaces: str | None = None
    spot_check: bool = False


class Desk:
    """The session, which for a new form can begin only once that is drawn and saved."""

    def __init__(self, begin: Callable[[], Session], designer: Designer | None = None) -> None:
        self._begin, self._designer, self._saving = begin, designer, threading.Lock()
        self._session = None if designer else begin()

    @property
    def session(self) -> Session:
        if self._session is None:
            raise HTTPException(409, "the form is not saved yet")
        return self._session

    @property
    def designer(self) -> Designer:
        if self._session or not self._designer:
            raise HTTPException(409, "the form is saved already; reload the page")
        return self._designer

    @property
    def forms(self) -> FormStack:
        from crfocr.web.review.form_stack import FormStack  # OpenCV and openpyxl are slow to load

        if not isinstance(self.session.stack, FormStack):
            raise HTTPException(404, "this review has no form")
        return self.session.stack

    def state(self) -> dict[str, Any]:
        if self._session is None:
            return {"screen": "draw", **self.designer.state()}
        screen = "forms" if self._session.stack.only_doubtful else "pictures"
        return {"screen": screen, **self._session.state()}

    def item(self, id: str) -> Item:
        if id not in self.session.items:
            raise HTTPException(404, "no such picture")
        return self.session.items[id]

    def save_form(self, draft: Draft) -> None:
        with self._saving:
            self.designer.save(draft)
            self._session = self._begin()

    def close(self) -> None:
        if self._session:
            self._session.close()


def review_app(desk: Desk, token: str) -> ASGIApp:
    """The page lies at /TOKEN/, so that each of its relative addresses carries the token."""

    @asynccontextmanager
    async def closing(app: FastAPI) -> AsyncIterator[None]:
        yield
        desk.close()

    def has_token(request: Request) -> bool:
        given = request.scope["path"].removeprefix("/").partition("/")[0]
        return secrets.compare_digest(given.encode(), token.encode())

    app = new_app()
    app.router.lifespan_context = closing
    for routes in (_labelling(desk), _forms(desk)):
        app.include_router(routes, prefix=f"/{token}/api")
    mimetypes.add_type("text/javascript", ".js")  # Windows may have it down as plain text
    app.mount(f"/{token}", StaticFiles(directory=_STATIC, html=True))
    return Guard(app, has_token, _MOST_BYTES)


def _labelling(desk: Desk) -> APIRouter:
    routes = APIRouter()

    def shown(item: Item, spot_check: bool = False) -> dict[str, Any]:
        return {
            "id": item.id,
            "reading": item.reading.to_dict(),
            "answer": desk.session.labels.get(item.name),
            "spot_check": spot_check,
            **desk.session.stack.describe(item),
        }

    @routes.get("/state")
    def state() -> Json:
        return Json(desk.state())

    @routes.post("/next")
    def next_items(wanted: Wanted) -> Json:
        return Json([shown(*pick) for pick in desk.session.next(wanted.count, wanted.held)])

    @routes.get("/items/{id}")
    def one_item(id: str) -> Json:
        return Json(shown(desk.item(id)))

    @routes.get("/items/{id}/picture")
    def picture(id: str) -> Response:
        return Response(desk.session.stack.picture(desk.item(id)), media_type=_JPEG)

    @routes.post("/items/{id}/check")
    def check(id: str, typed: Typed) -> Json:
        return Json(desk.session.stack.problems_with(desk.item(id), typed.text))

    @routes.post("/items/{id}/answer")
    def answer(id: str, given: Answer) -> Json:
        try:
            desk.session.answer(desk.item(id), given.text, given.replaces, given.spot_check)
        except AnsweredElsewhere:
            raise HTTPException(409, "another tab has answered this already") from None
        return Json(given.text)

    @routes.post("/train")
    def train() -> None:
        desk.session.train()

    @routes.post("/train/cancel")
    def cancel() -> None:
        desk.session.cancel_training()

    return routes


def _forms(desk: Desk) -> APIRouter:
    routes = APIRouter()

    @routes.get("/items/{id}/page")
    def page(id: str) -> Response:
        return Response(desk.forms.page_picture(desk.item(id)), media_type=_JPEG)

    @routes.get("/pages.xlsx")
    def spreadsheet() -> Response:
        if not desk.session.read_all:
            raise HTTPException(409, "not all pages have been read")
        desk.session.take_in_edits()
        return Response(desk.forms.spreadsheet(), media_type=_XLSX)

    @routes.get("/scans/{number}")
    def scan(number: int) -> Response:
        return Response(images.jpeg(desk.designer.greys(number)), media_type=_JPEG)

    @routes.post("/form/try")
    def try_form(draft: Draft) -> Json:
        return Json(desk.designer.tried(draft))

    @routes.post("/form")
    def save_form(draft: Draft) -> None:
        desk.save_form(draft)

    return routes
