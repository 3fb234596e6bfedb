"""Serves the station until Ctrl-C."""

import asyncio
import contextlib
import os
import secrets
import socket
import sys
import threading
import webbrowser
from functools import partial
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from nicegui import app, ui

from params.errors import BadInput
from y6evac.station.access import OriginGuard, is_local, may_command
from y6evac.station.live import LiveLink
from y6evac.station.page import PageSource, StationPage

DEFAULT_PORT = 8600
LISTEN_S = 0.01
STYLE = Path(__file__).parent / "data" / "station.css"
ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="-9 -9 18 18">'
    '<path d="M0 0V8M0 0L-7 -5M0 0L7 -5" stroke="#14508c" stroke-width="3"/></svg>'
)


def _listen(host: str, port: int | None) -> socket.socket:
    """Without a port, the usual one or else any that is free."""
    with contextlib.suppress(OSError):
        if port is None:
            return socket.create_server((host, DEFAULT_PORT))
    try:
        return socket.create_server((host, port or 0))
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise BadInput(f"cannot serve the page on {host}:{port or DEFAULT_PORT}: {cause}") from error


async def _keep_listening(live: LiveLink) -> None:
    while True:
        live.exchange()
        await asyncio.sleep(LISTEN_S)


def _end_with_input(server: uvicorn.Server) -> None:
    """So that a station does not outlive the simulation that started it, however that ends."""
    os.read(0, 1)
    server.should_exit = True


def serve(source: PageSource, host: str, port: int | None, *, open_browser: bool, tethered: bool) -> None:
    token, outer = secrets.token_urlsafe(16), FastAPI(openapi_url=None)

    @ui.page("/")
    def page(request: Request) -> None:
        ui.add_css(STYLE)
        StationPage(source, may_command=may_command(request, token))

    with _listen(host, port) as listener:
        address, port = listener.getsockname()
        everywhere = address == "0.0.0.0"
        url = f"http://{'127.0.0.1' if everywhere else address}:{port}/"
        if not is_local(address):
            shared = f"http://{socket.gethostname() if everywhere else address}:{port}/"
            print(f"Others can watch at {shared} and command at {shared}?token={token}", file=sys.stderr)
            url += "" if everywhere else f"?token={token}"

        def announce() -> None:
            print(f"The station is at {url}", file=sys.stderr, flush=True)
            if open_browser:
                asyncio.get_running_loop().run_in_executor(None, webbrowser.open, url)

        app.on_startup(announce)
        if source.live:
            app.on_startup(partial(_keep_listening, source.live))
        ui.run_with(
            outer,
            title="y6evac station",
            favicon=ICON,
            tailwind=False,
            gzip_middleware_factory=None,
            show_welcome_message=False,
        )
        config = uvicorn.Config(OriginGuard(outer, host), log_level="warning", timeout_graceful_shutdown=1)
        server = uvicorn.Server(config)
        if tethered:
            threading.Thread(target=_end_with_input, args=(server,), daemon=True).start()
        with contextlib.suppress(KeyboardInterrupt):
            server.run([listener])
