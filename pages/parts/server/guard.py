"""Middleware: the token check, the health check, and the cookie that names a browser."""

import hashlib
import hmac
import re
import secrets
import sys
from urllib.parse import urlsplit

from starlette import responses
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from uncertainty_core.locations import app_root
from uncertainty_core.server.access import ACCESS, Access, is_loopback

COOKIE = "doubtmap-visitor"
COOKIE_SECONDS = 30 * 24 * 3600

_BY_NAME = (
    "Without a token, Doubtmap answers only as localhost or 127.0.0.1. To reach it by another "
    "name or through a proxy, start it with --token."
)


class VisitorCookie:
    """Gives it to a browser that has none, and over HTTPS makes every cookie ``Secure``.

    It lasts until the browser closes, and no script can read it. It comes with any response, as a
    browser may have the page in its cache; but not with one that a proxy may hand on to others.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                request, headers = HTTPConnection(scope), MutableHeaders(scope=message)
                cookies = headers.getlist("set-cookie")
                if not (
                    request.cookies.get(COOKIE) or "public" in headers.get("cache-control", "")
                ):
                    name = secrets.token_urlsafe(24)
                    cookies.append(f"{COOKIE}={name}; Path=/; HttpOnly; SameSite=Lax")
                del headers["set-cookie"]
                for cookie in cookies:
                    secure = is_https(request) and "; Secure" not in cookie
                    headers.append("set-cookie", f"{cookie}; Secure" if secure else cookie)
            await send(message)

        await self.app(scope, receive, send_with_cookie)


def is_https(request: HTTPConnection) -> bool:
    """Whether the browser's own connection is: to this server, or to the first of its proxies."""
    usual, standard = (
        request.headers.get(name, "").partition(",")[0].strip().lower()
        for name in ("x-forwarded-proto", "forwarded")
    )
    return "https" in (request.url.scheme, usual, *re.findall(r'\bproto="?(\w+)', standard))


class Guard:
    """As in Jupyter: a link carries the token once, and a cookie does from then on."""

    def __init__(self, app: ASGIApp, access: Access = ACCESS) -> None:
        self.app, self.access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = None if scope["type"] == "lifespan" else self._intercept(HTTPConnection(scope))
        if answer and scope["type"] == "websocket":
            await WebSocketClose(1008)(scope, receive, send)
        else:
            await (answer or self.app)(scope, receive, send)

    def _intercept(self, request: HTTPConnection) -> responses.Response | None:
        """The answer to a request that must not reach the app."""
        if request.scope["type"] == "http" and request.scope["path"] == "/health":
            return responses.JSONResponse({"status": "ok"})  # needs no token, so tells no more
        host, port = request.scope.get("server") or ("localhost", 0)
        if not self.access.token and port and not is_loopback(host):
            self.access.listen_on(host)  # another server is running us, on an address of its own
            print(f"Doubtmap is at {self.access.link(host, port)}", file=sys.stderr, flush=True)
        token = self.access.token
        if not token:
            # Or any website could call this computer, or point a name at it, and read the app.
            caller = urlsplit(request.headers.get("origin", "//localhost")).hostname
            is_local = is_loopback(request.url.hostname) and is_loopback(caller)
            return None if is_local else responses.PlainTextResponse(_BY_NAME, 403)
        # Cookies know no ports, so each server names its own.
        name, value = f"doubtmap-{port}", hashlib.sha256(token.encode()).hexdigest()
        if _equal(request.query_params.get("token"), token):
            # The token leaves the address bar, so that it is not copied along with a view's link.
            query = request.url.remove_query_params("token").query
            address = f"/{request.url.path.lstrip('/')}?{query}".rstrip("?")
            answer = responses.RedirectResponse(address, 303)
            answer.set_cookie(name, value, COOKIE_SECONDS, secure=is_https(request), httponly=True)
            return answer
        offered = request.headers.get("authorization", "").partition(" ")[2]
        if _equal(request.cookies.get(name), value) or _equal(offered, token):
            return None
        return responses.HTMLResponse((app_root() / "assets" / "token.html").read_bytes(), 403)


def _equal(given: str | None, secret: str) -> bool:
    return hmac.compare_digest((given or "").encode(errors="replace"), secret.encode())
