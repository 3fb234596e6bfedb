import asyncio

import pytest
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse

from y6evac.station.access import OriginGuard, may_command


def scope(kind="http", client="127.0.0.1", query=b"", **headers):
    pairs = [(name.encode(), value.encode()) for name, value in ({"host": "127.0.0.1:8600"} | headers).items()]
    return {"type": kind, "client": (client, 5), "query_string": query, "headers": pairs}


def through_guard(request):
    """The headers of the answer, if the request reached the page."""
    sent = []

    async def send(message):
        sent.append(message)

    asyncio.run(OriginGuard(PlainTextResponse("page"), "127.0.0.1")(request, None, send))
    return dict(sent[0]["headers"]) if sent[-1].get("body") == b"page" else None


@pytest.mark.parametrize("host", ["127.0.0.1:8600", "localhost:9000", "[::1]:8600", "192.0.2.7:8600"])
def test_the_pages_own_requests_pass_and_it_cannot_be_framed(host):
    headers = through_guard(scope(host=host, origin=f"http://{host}"))
    assert b"frame-ancestors 'none'" in headers[b"content-security-policy"]


@pytest.mark.parametrize("kind", ["http", "websocket"])
@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://site.example"},
        {"origin": "http://127.0.0.1:8601"},
        {"origin": "null"},
        {"host": "site.example:8600", "origin": "http://site.example:8600"},
        {"host": "127.0.0.1.site.example:8600"},
        {"host": ""},
    ],
)
def test_another_sites_requests_do_not(kind, headers):
    assert through_guard(scope(kind, **headers)) is None


@pytest.mark.parametrize(
    ("asked", "allowed"),
    [
        (scope(), True),
        (scope(client="192.0.2.9"), False),
        (scope(host="192.0.2.7:8600"), False),  # passed on by something on this computer
        (scope(client="192.0.2.9", query=b"token=wrong%C3%A9"), False),
        (scope(client="192.0.2.9", query=b"token=secret"), True),
    ],
)
def test_only_this_computer_or_the_token_commands(asked, allowed):
    assert may_command(HTTPConnection(asked), "secret") is allowed
