"""`station` and `monitor`."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from params.errors import needs_extra
from y6evac.commands.common import JsonOption, ProfileOption, SiteOption, finish, tell_losses

if TYPE_CHECKING:
    from firmware_bridge.ground.telemetry import Telemetry
    from firmware_bridge.mavlink.links import Link

DEFAULT_URL = "Default: the site file's links.companion."


def _attach(stack: ExitStack, url: str | None, profile: Path | None, site: Path | None) -> "tuple[Link, Telemetry]":
    from firmware_bridge.ground.telemetry import Telemetry
    from firmware_bridge.mavlink.links import Role, open_ground, site_signer
    from params.profile import load_profile
    from params.site import load_site

    loaded = load_site(site)
    link = stack.enter_context(open_ground(url or loaded.links.companion, site_signer(loaded, Role.GROUND)))
    return link, Telemetry(load_profile(profile), loaded)


def station(
    source: Annotated[
        str | None, typer.Argument(metavar="[URL|LOG]", help=f"The companion's address, or a .tlog. {DEFAULT_URL}")
    ] = None,
    table: Annotated[
        Path | None, typer.Option(help="The table that is flown, for the plan. A log has its own.")
    ] = None,
    host: Annotated[str, typer.Option(help="Where to serve the page. 0.0.0.0 lets others watch.")] = "127.0.0.1",
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="Default: 8600, or any if that is taken.")] = None,
    browser: Annotated[bool, typer.Option(help="Open the page, when run from a terminal.")] = True,
    tethered: Annotated[bool, typer.Option(hidden=True, help="End when standard input does.")] = False,
    profile: ProfileOption = None,
    site: SiteOption = None,
) -> None:
    """Watch and command a flight in the browser, or play a log."""
    with needs_extra("station"):
        from y6evac.station.server import serve
    from planner.mdp.table import load_table
    from y6evac.reports.past_flight import open_flight
    from y6evac.station.drawing import Drawing
    from y6evac.station.live import LiveLink
    from y6evac.station.page import PageSource

    with ExitStack() as stack:
        if source and (source.lower().endswith(".tlog") or Path(source).is_file()):
            flight = open_flight(Path(source), table)
            name, recording = flight.name, flight.recording
            if tell_losses(recording.losses):
                name += " (cut short)" if flight.is_cut_short else " (damaged)"
            drawing = Drawing(flight.plan) if flight.plan else None
            subject = PageSource(name, recording.telemetry, drawing, end_s=recording.end_s)
        else:
            drawing = Drawing(load_table(table)) if table else None
            link, telemetry = _attach(stack, source, profile, site)
            subject = PageSource(str(link.address), telemetry, drawing, LiveLink(link, telemetry))
        serve(subject, host, port, open_browser=browser and sys.stderr.isatty(), tethered=tethered)


def monitor(
    url: Annotated[str | None, typer.Argument(metavar="[URL]", help=f"The companion's address. {DEFAULT_URL}")] = None,
    once: Annotated[bool, typer.Option("--once", help="Print the figures once, as --json does.")] = False,
    profile: ProfileOption = None,
    site: SiteOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show a flight's health in the terminal. It commands nothing."""
    from y6evac.monitor import open_monitor

    with ExitStack() as stack:
        watched = stack.enter_context(open_monitor(*_attach(stack, url, profile, site)))
        if not (once or as_json):
            watched.run()
            return
        watched.settle()
        gauges = watched.gauges()
    figures = {each.label.lower().replace(" ", "_"): {"text": each.text, "level": each.level} for each in gauges}
    summary = "\n".join(f"{each.label:16}{each.text}  {each.note.upper()}".rstrip() for each in gauges)
    finish(figures, summary, as_json=as_json)
