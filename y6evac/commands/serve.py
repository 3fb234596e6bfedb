"""`y6evac sim --serve`: the simulated vehicle in real time, for a real companion."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from params.kinds import Kind
from params.outputs import check_output
from y6evac.commands.common import finish, tell

if TYPE_CHECKING:
    from hil.scenarios.evacuation import Evacuation

ServeOption = Annotated[
    str | None,
    typer.Option(metavar="URL", help="Wait in real time for a real companion, on a port, a socket or pty:PATH[:BAUD]."),
]
WipedOption = Annotated[bool, typer.Option("--wiped", help="Serve ArduCopter as it is new, to rehearse setup.")]


def serve_flight(evacuation: "Evacuation", address: str, out: Path | None, *, wiped: bool, as_json: bool) -> None:
    from firmware_bridge.drivers.process import SIMULATOR_PRIORITY, go_real_time, on_stop_signal
    from firmware_bridge.mavlink.links import Role, site_signer
    from hil.cable import open_served_link
    from hil.serve import ServedFlight
    from params.files import write_text

    if out:
        check_output(out / "truth.csv", Kind.TRUTH)
    setup, (x, y, _) = evacuation.setup, evacuation.start_m
    scene = evacuation.start_m, evacuation.space, evacuation.exits_m
    greeting = f"Serving on {address}. The vehicle stands at {x:.2f},{y:.2f}."
    greeting += "" if setup.site.pose.source in ("autopilot", "served") else " Give the companion --pose served."
    with open_served_link(address, site_signer(setup.site, Role.SIMULATOR)) as link:
        flight = ServedFlight(setup, link, *scene, exit_reach_m=evacuation.exit_reach_m, wiped=wiped)
        evacuation.schedule_unmapped(flight)
        go_real_time(SIMULATOR_PRIORITY)
        with on_stop_signal(lambda _: flight.stop()):
            result = flight.serve(lambda: tell(greeting))
    if out:
        write_text(out / "truth.csv", result.truth_csv())
    # The reference is known only to the companion, whose log has the tracking error.
    figures = result.figures() | {"tracking_rms_m": None, "tracking_max_m": None}
    headline = ": ".join(filter(None, (result.outcome, result.reason)))
    summary = (
        f"{headline if flight.plant.has_flown else 'stopped before a flight'}\n"
        f"  flown        {result.flown_m:.1f} m, at most {1000 * flight.lag_s:.0f} ms behind the clock\n"
        f"  collisions   {result.collisions}, least clearance {result.min_clearance_m or 0:.2f} m\n"
        f"  touchdown    {result.touchdown_speed_mps:.2f} m/s"
    )
    figures |= {"start": evacuation.start_m, "lag_s": flight.lag_s}
    finish(figures, summary, as_json=as_json, ok=result.outcome == "evacuated")
