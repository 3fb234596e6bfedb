"""The station in real Chromium."""

import json
import os
import re
import signal
import socket
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from firmware_bridge.logs.flight_log import Channel, read_log
from firmware_bridge.mavlink.messages import AUTOPILOT, Outbox
from planner.maps.building import BUNDLED

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)
pytestmark = pytest.mark.realtime

MARKUP = "<img src=x onerror=alert(1)>"
VEHICLE_Y = "document.querySelector('.hull').cy.baseVal.value"


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def click_map(page, x, y):
    to_screen = "document.querySelector('.moving > g').getScreenCTM()"
    page.mouse.click(*page.evaluate(f"(p => [p.x, p.y])(new DOMPoint({x}, {y}).matrixTransform({to_screen}))"))


def route_passes(page, x, y):
    line = "document.querySelector('.canvas .route')"
    near = f"(p => Math.hypot(p.x - {x}, p.y - {y}) < 0.4)({line}.getPointAtLength(n / 10))"
    page.wait_for_selector(".canvas .route", state="attached")
    return page.evaluate(f"Array.from({{length: 600}}, (_, n) => {near}).some(Boolean)")


def take_off(page):
    press(page, "Start")
    press(page, "Take off")
    expect(page.locator(".orders")).to_contain_text("Start: acknowledged")
    expect(page.locator(".banner b")).to_contain_text("flying")


def test_an_operator_starts_blocks_the_way_ahead_holds_and_lands(page, launch):
    sim = launch("sim", "--watch", "--start", "13,8", "--json")
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(sim.url)
    press(page, "Start")
    press(page, "Cancel")
    expect(page.locator(".orders")).to_be_empty()
    take_off(page)
    page.wait_for_function(f"{VEHICLE_Y} > 8.5")

    assert route_passes(page, 13.5, 15.5)
    click_map(page, 13.5, 15.5)
    press(page, "Block")
    expect(page.locator(".orders")).to_contain_text("Block: acknowledged")
    expect(page.locator(".messages")).to_contain_text("block at 13.5, 15.5")
    expect(page.locator(".canvas .blocked")).to_be_visible()
    page.wait_for_timeout(1500)
    assert not route_passes(page, 13.5, 15.5)

    press(page, "Hold")
    expect(page.locator(".banner b")).to_contain_text("holding")
    click_map(page, 13.5, 15.5)
    press(page, "Clear")
    expect(page.locator(".canvas .blocked")).to_have_count(0)
    click_map(page, 19.5, 17.5)
    press(page, "Close exit")
    expect(page.locator(".moving")).to_contain_text("CLOSED")
    press(page, "Resume")
    expect(page.locator(".heading-for")).to_contain_text("leading to west")

    press(page, "Land now")
    expect(page.locator(".orders")).to_contain_text("Land: acknowledged")
    expect(page.locator(".banner b")).to_contain_text("landed")
    expect(page.locator(".tiles .stale").first).to_contain_text("s old")
    result = json.loads(sim.output())
    assert (result["outcome"], result["reason"], result["collisions"]) == ("landed", "asked by the station", 0)
    assert all(url.startswith((sim.url, "data:")) for url in fetched)


def test_killing_the_station_leaves_the_flight_alone_and_the_page_says_so(page, launch, y6evac):
    sim = launch("sim", "--watch", "--start", "17.5,17.5", "--json")
    page.goto(sim.url)
    figures = y6evac("monitor", sim.said(r"connect to (\S+)"), "--json").json
    assert figures["state"]["text"].startswith("ready") and figures["landed_state"]["text"] == "on ground"
    assert figures["link_rate"]["text"] == "200 Hz" and "unknown" not in {each["level"] for each in figures.values()}
    take_off(page)
    expect(page.locator(".frozen")).to_be_hidden()
    (station,) = Path(f"/proc/{sim.process.pid}/task/{sim.process.pid}/children").read_text().split()
    os.kill(int(station), signal.SIGKILL)
    expect(page.locator(".frozen")).to_be_visible()
    assert json.loads(sim.output())["outcome"] == "evacuated"


def test_a_cut_log_plays_with_its_markup_as_text(page, launch, y6evac, tmp_path):
    described = BUNDLED["paper"].read_text().replace("name: east,", f"name: '{MARKUP}',")
    (tmp_path / "a.yaml").write_text(described.replace("paper.map", str(BUNDLED["paper"].with_suffix(".map"))))
    assert y6evac("sim", "a.yaml", "--start", "13,8", "--out", ".").returncode == 0
    log, autopilot = read_log(tmp_path / "sim.tlog"), Outbox(*AUTOPILOT)
    autopilot.text(MARKUP)
    head, body = log.data[: log.body_start], log.data[log.body_start :]
    stamp = (int.from_bytes(head[:8]) & ~3 | Channel.FROM_AUTOPILOT).to_bytes(8)
    (tmp_path / "cut.tlog").write_bytes(head + stamp + autopilot.take() + body[: len(body) // 2] + b"\xfd")
    page.goto(launch("station", "cut.tlog", "--port", 0).url)
    expect(page.locator(".messages")).to_contain_text(MARKUP)
    expect(page.locator(".exit-name").last).to_have_text(MARKUP)
    expect(page.locator(".source")).to_contain_text("cut short")

    slider = page.locator(".q-slider").bounding_box()
    page.mouse.click(slider["x"] + 0.9 * slider["width"], slider["y"] + slider["height"] / 2)
    expect(page.locator(".banner b")).to_contain_text("flying")
    expect(page.locator(".heading-for")).to_contain_text(MARKUP)
    before = page.locator(".moving").get_attribute("viewBox").split()
    page.mouse.move(400, 300)
    page.mouse.wheel(0, -100)
    expect(page.locator(".moving")).not_to_have_attribute("viewBox", " ".join(before))
    assert float(page.locator(".moving").get_attribute("viewBox").split()[2]) < float(before[2])
    page.get_by_text("Trained policy").click()
    expect(page.locator(".canvas .policy")).to_be_visible()
    paused_y = page.evaluate(VEHICLE_Y)
    press(page, "Play")
    page.wait_for_function(f"{VEHICLE_Y} > {paused_y + 0.3}")
    assert page.locator(".station img").count() == page.get_by_role("button", name="Land now").count() == 0


def test_other_sites_and_other_addresses_cannot_command(page, launch, tmp_path):
    with socket.socket(type=socket.SOCK_DGRAM) as silent:
        silent.bind(("127.0.0.1", 0))
        station = launch("station", f"udpout:127.0.0.1:{silent.getsockname()[1]}", "--port", 0)
        page.goto(station.url)
        press(page, "Land now")
        expect(page.locator(".orders")).to_contain_text("Land: no answer")
        expect(page.locator(".banner")).to_contain_text(re.compile("no signal.*no answer on udpout"))

    # As a reverse proxy on this computer would name a viewer from elsewhere
    page.set_extra_http_headers({"X-Forwarded-For": "192.0.2.9"})
    page.reload()
    expect(page.locator(".role")).to_have_text("view only")
    expect(page.get_by_role("button")).to_have_count(0)
    page.set_extra_http_headers({})

    socket_url = station.url.replace("http", "ws") + "_nicegui_ws/socket.io/?EIO=4&transport=websocket"
    connects = (
        f"new Promise(r => Object.assign(new WebSocket('{socket_url}'), {{onopen: r, onerror: r}})).then(e => e.type)"
    )
    assert page.evaluate(connects) == "open"
    (tmp_path / "index.html").write_text(f'<iframe src="{station.url}"></iframe>')
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        assert page.evaluate(connects) == "error"
        assert page.frames[1].url != station.url
        other.shutdown()
