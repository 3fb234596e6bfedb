"""The real processes: onboard, guide, and fly for both."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from params.errors import BadInput
from y6evac.commands.common import JsonOption, ProfileOption, SiteOption, finish
from y6evac.commands.options.site import GroundOption, LevelOption, LinkOption, PoseOption, site_with

if TYPE_CHECKING:
    from firmware_bridge.drivers.ground import FlightResult
    from params.guidance import Guide
    from params.profile import Profile
    from params.site import Site

TableArgument = Annotated[Path | None, typer.Argument(metavar="[TABLE]", help="A table saved by train.")]
HoverOption = Annotated[bool, typer.Option("--hover", help="Take off, hover for 10 s and land.")]
SquareOption = Annotated[bool, typer.Option("--square", help="Fly a 1 m square: +x, +y and back.")]
SwayOption = Annotated[bool, typer.Option("--sway", help="Fly the square while rocking, if fit needs more.")]
ArmOption = Annotated[bool, typer.Option("--arm", help="Arm and take off as soon as every check passes, unasked.")]
WaitOption = Annotated[float, typer.Option(min=1, max=3600, help="With --arm, give up after so many seconds.")]
LogsOption = Annotated[Path, typer.Option("--out", metavar="DIR", help="Where the flight logs go.")]


def onboard(
    autopilot: LinkOption = None,
    ground: GroundOption = None,
    pose: PoseOption = None,
    output: LevelOption = None,
    out: LogsOption = Path("flights"),
    profile: ProfileOption = None,
    site: SiteOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run on the companion computer: feed poses, check, and fly what the guide asks. Ctrl-C lands."""
    from firmware_bridge.drivers.onboard import run_onboard
    from params.profile import load_profile

    settings = site_with(site, pose=pose, output=output, autopilot=autopilot, ground=ground)
    report = run_onboard(load_profile(profile), settings, out)
    finish(report._asdict(), "\n".join(["Stopped.", *(f"Log: {path}" for path in report.logs)]), as_json=as_json)


def _choose(
    table: Path | None, hover: bool, square: bool, sway: bool, profile: "Profile", site: "Site"
) -> tuple["Guide", bytes]:
    """The guide, and its plan for the log."""
    from planner.guidance import patterns

    if (table is not None) + hover + square + sway != 1:
        raise BadInput("give one of TABLE, --hover, --square and --sway")
    if table is None:
        return patterns.hover(site) if hover else patterns.sway(site) if sway else patterns.square(site), b""
    from planner.guidance.guide import TableGuide
    from planner.mdp.table import load_table, plan_bytes

    stored = load_table(table)
    return TableGuide(stored, profile, site), plan_bytes(stored)


def _conclude(flight: "FlightResult", logs: list[str], *, evacuates: bool, as_json: bool) -> None:
    from firmware_bridge.drivers.ground import FlightEnd

    arrived = flight.outcome is FlightEnd.ARRIVED
    outcome = ("evacuated" if evacuates else "completed") if arrived else flight.outcome
    result = {"outcome": outcome, "reason": flight.reason, "flight_time_s": flight.seconds, "logs": logs}
    headline = f"{outcome} after {flight.seconds:.0f} s" + (
        f": {flight.reason}" if flight.reason and not arrived else ""
    )
    finish(result, "\n".join([headline, *(f"Log: {path}" for path in logs)]), as_json=as_json, ok=arrived)


def guide(
    table: TableArgument = None,
    hover: HoverOption = False,
    square: SquareOption = False,
    sway: SwayOption = False,
    arm: ArmOption = False,
    wait: WaitOption = 120,
    companion: Annotated[str | None, typer.Option(metavar="URL", help="Default: the site file's.")] = None,
    profile: ProfileOption = None,
    site: SiteOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run on the ground: lead one flight. Type fly, hold, resume or land. Ctrl-C lands."""
    from firmware_bridge.drivers.ground import run_guide
    from firmware_bridge.ground.guide_link import GuideLink
    from firmware_bridge.mavlink.links import Role, open_ground, site_signer
    from params.profile import load_profile

    vehicle, settings = load_profile(profile), site_with(site, companion=companion)
    leader, _ = _choose(table, hover, square, sway, vehicle, settings)
    with open_ground(settings.links.companion, site_signer(settings, Role.GROUND)) as link:
        guide_link = GuideLink(leader, vehicle, settings)
        flight = run_guide(guide_link, settings, link, arm_within_s=wait if arm else None)
    _conclude(flight, [], evacuates=table is not None, as_json=as_json)


def fly(
    table: TableArgument = None,
    hover: HoverOption = False,
    square: SquareOption = False,
    sway: SwayOption = False,
    arm: ArmOption = False,
    wait: WaitOption = 120,
    autopilot: LinkOption = None,
    ground: GroundOption = None,
    pose: PoseOption = None,
    output: LevelOption = None,
    out: LogsOption = Path("flights"),
    profile: ProfileOption = None,
    site: SiteOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run onboard and guide on one computer, for one flight. Type fly, hold, resume or land. Ctrl-C lands."""
    from firmware_bridge.drivers.ground import run_guide
    from firmware_bridge.drivers.onboard import require_commissioned
    from firmware_bridge.drivers.onboard_child import OnboardChild
    from firmware_bridge.ground.guide_link import GuideLink
    from params.profile import load_profile

    vehicle = load_profile(profile)
    settings = site_with(site, pose=pose, output=output, autopilot=autopilot, ground=ground)
    require_commissioned(vehicle, settings)
    leader, plan = _choose(table, hover, square, sway, vehicle, settings)
    with OnboardChild(vehicle, settings, out, plan) as child:
        guide_link = GuideLink(leader, vehicle, settings)
        flight = run_guide(guide_link, settings, child.link, arm_within_s=wait if arm else None, watch=child.watch)
    _conclude(flight, child.logs, evacuates=table is not None, as_json=as_json)
