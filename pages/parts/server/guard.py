"""The token check, in front of everything: pages, the websocket, uploads and media."""

import hashlib
import hmac
import sys
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from pages.parts.server.visitor_cookie import is_https
from uncertainty_core.front.base import ACCESS, Access, app_root, is_loopback

HEALTH = "/health"
COOKIE_SECONDS = 30 * 24 * 3600


class Guard:
    """As in Jupyter: a link carries the token once, and a cookie does from then on."""

    def __init__(self, app: ASGIApp, access: Access = ACCESS) -> None:
        self.app, self.access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = None if scope["type"] == "lifespan" else self._refusal(HTTPConnection(scope))
        if answer and scope["type"] == "websocket":
            await WebSocketClose(1008)(scope, receive, send)
        else:
            await (answer or self.app)(scope, receive, send)

    def _refusal(self, request: HTTPConnection) -> Response | None:
        if request.scope["type"] == "http" and request.scope["path"] == HEALTH:
            return None
        host, port = request.scope.get("server") or ("localhost", 0)
        if not self.access.token and port and not is_loopback(host):
            self.access.listen_on(host)  # another server is running us, on an address of its own
            print(f"Doubtmap is at {self.access.link(host, port)}", file=sys.stderr, flush=True)
        token = self.access.token
        if not token:
            # Or any website could call this computer, or point a name at it, and read the app.
            caller = urlsplit(request.headers.get("origin", "//localhost")).hostname
            is_local = is_loopback(request.url.hostname) and is_loopback(caller)
            return None if is_local else PlainTextResponse(_BY_NAME, 403)
        # Cookies know no ports, so each server names its own.
        name, value = f"doubtmap-{port}", hashlib.sha256(token.encode()).hexdigest()
        if _equal(request.query_params.get("token"), token):
            # The token leaves the address bar, so that it is not copied along with a view's link.
            query = request.url.remove_query_params("token").query
            answer = RedirectResponse(f"/{request.url.path.lstrip('/')}?{query}".rstrip("?"), 303)
            answer.set_cookie(name, value, COOKIE_SECONDS, secure=is_https(request), httponly=True)
            return answer
        offered = request.headers.get("authorization", "").partition(" ")[2]
        if _equal(request.cookies.get(name), value) or _equal(offered, token):
            return None
        return HTMLResponse((app_root() / "assets" / "token.html").read_bytes(), 403)


def _equal(given: str | None, secret: str) -> bool:
    return hmac.compare_digest((given or "").encode(errors="replace"), secret.encode())


_BY_NAME = (
    "Without a token, Doubtmap answers only as localhost or 127.0.0.1. To reach it by another "
    "name or through a proxy, start it with --token."
)
