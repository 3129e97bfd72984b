"""A random name for each browser, by which its work is found again after a reload."""

import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

COOKIE = "doubtmap-visitor"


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
