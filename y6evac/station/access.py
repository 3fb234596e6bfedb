"""Who may see the page, and who may command the vehicle from it."""

import ipaddress
import secrets
import socket

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# No other page may frame this one and borrow a click, and this one fetches nothing from elsewhere.
HEADERS = {
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def _address(text: str | None) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(text or "")
    except ValueError:
        return None


def _host_name(request: HTTPConnection) -> str:
    host = request.headers.get("host", "").lower()
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]


def is_local(name: str | None) -> bool:
    return name == "localhost" or bool((address := _address(name)) and address.is_loopback)


def may_command(request: HTTPConnection, token: str) -> bool:
    if request.client and is_local(request.client.host) and is_local(_host_name(request)):
        return True
    return secrets.compare_digest(request.query_params.get("token", "").encode(), token.encode())


class OriginGuard:
    """Refuses what another site's page sends, also when that site has pointed its own name at this computer."""

    def __init__(self, app: ASGIApp, host: str) -> None:
        own = socket.gethostname().lower()
        self._app, self._names = app, {"localhost", host.lower(), own, f"{own}.local"}

    def _allows(self, request: HTTPConnection) -> bool:
        name, origin = _host_name(request), request.headers.get("origin")
        if name not in self._names and _address(name) is None:
            return False
        return origin is None or origin.partition("://")[2] == request.headers["host"]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        if scope["type"] == "lifespan" or self._allows(HTTPConnection(scope)):
            await self._app(scope, receive, send_with_headers)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await PlainTextResponse("Open the station at the address that it printed.", 403)(scope, receive, send)
