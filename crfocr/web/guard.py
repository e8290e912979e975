"""Turns a request away by its headers alone, before any of its body is read."""

import ipaddress
import re
from collections.abc import Callable
from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = [
    (b"content-security-policy", b"default-src 'self'; frame-ancestors 'none'; base-uri 'none'"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]


@dataclass
class Guard:
    app: ASGIApp
    knows_secret: Callable[[Request], bool]
    most_bytes: int
    any_host: bool = False
    """Other machines know the server by names that it cannot tell; a key protects it then."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", []), *_HEADERS]
            await send(message)

        refusal = self._refusal(Request(scope)) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        headers = request.headers
        host = headers.get("host", "")
        # A site can point a name of its own at this machine, and is then its own origin.
        if not self.any_host and not is_loopback(re.sub(r":[0-9]+$", "", host).strip("[]")):
            return _refused(403, "this server answers only as localhost")
        if headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return _refused(403, "requests from other sites are refused")
        if not self.knows_secret(request):
            return _refused(401, "the key or token is missing or wrong")
        if "transfer-encoding" in headers:
            return _refused(411, "state the size of the request in Content-Length")
        if int(headers.get("content-length", 0)) > self.most_bytes:
            return _refused(413, f"the request is over the limit of {self.most_bytes >> 20} MB")
        return None


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _refused(status: int, cause: str) -> Response:
    return JSONResponse({"detail": cause}, status)
