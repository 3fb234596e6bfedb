"""Commands for a vehicle on the ground: key, check, setup, motor-test and fetch-logs."""

import re
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from params.errors import BadInput, Refused
from y6evac.commands.common import (
    JsonOption,
    ProfileOption,
    SiteOption,
    agrees,
    ask,
    finish,
    open_profile,
    progress,
    tell,
)
from y6evac.commands.options.site import LevelOption, PoseOption, UrlArgument, connect, is_address, site_with

if TYPE_CHECKING:
    from params.ardupilot.changes import Change
    from params.ardupilot.wanted import Finding
    from params.profile import Profile
    from params.site import Site


def key(
    path: Annotated[Path, typer.Argument(metavar="FILE", help="Where to save it. It must be new.")],
    as_json: JsonOption = False,
) -> None:
    """Make a private key file for signed links."""
    from firmware_bridge.mavlink.signing import make_key

    make_key(path)
    summary = f"Made {path}. Copy it to the other computer with scp -p, and name it in links.key_file on both."
    finish({"key_file": str(path)}, summary, as_json=as_json)


def _verdict(findings: list["Finding"], problems: list[str]) -> str:
    count = len(findings) + len(problems)
    return "\n".join(
        [*problems, *map(str, findings), f"Unfit to fly: {count} to put right." if count else "Fit to fly."]
    )


def check(
    target: Annotated[str, typer.Argument(metavar="FILE|URL", help="A parameter file, or a live autopilot.")],
    wait: Annotated[float, typer.Option(min=1, max=3600, help="Seconds for a live vehicle to become ready.")] = 90,
    pose: PoseOption = None,
    output: LevelOption = None,
    profile: ProfileOption = None,
    site: SiteOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say what is wrong or unsafe in a vehicle's parameters, and on a live vehicle test the link too."""
    from params.ardupilot.wanted import judge, read_parameters

    vehicle = open_profile(profile)
    if is_address(target):
        _check_live(vehicle, site_with(site, pose=pose, output=output, autopilot=target), wait, as_json=as_json)
        return
    values = read_parameters(Path(target))
    if "GPS_TYPE" in values and "GPS1_TYPE" not in values:
        tell("note: these are the names of Copter 4.5 or earlier, and a flight needs 4.6 or later")
    findings = judge(values, vehicle, site_with(site, pose=pose, output=output))
    result = {"ok": not findings, "findings": [finding._asdict() for finding in findings]}
    summary = _verdict(findings, []) if findings else "These parameters are fit to fly."
    finish(result, summary, as_json=as_json, ok=not findings)


def _check_live(profile: "Profile", site: "Site", wait_s: float, *, as_json: bool) -> None:
    from firmware_bridge.drivers.live_check import check_vehicle
    from firmware_bridge.mavlink.links import Role, site_signer
    from firmware_bridge.pose_sources import open_poses

    with open_poses(site.pose, site_signer(site, Role.GROUND)) as poses, connect(site) as session:
        findings, problems, calibrations, link = check_vehicle(session, poses, profile, site, wait_s, tell)
    ok = not (findings or problems or calibrations)
    result = {"ok": ok, "findings": [finding._asdict() for finding in findings], "problems": problems}
    result |= {"calibrations": calibrations, "link": link._asdict()}
    carries = f"; the link carries {link.carries_bytes_per_s:,}" if link.carries_bytes_per_s else ""
    round_trip = "no round trip" if link.round_trip_ms is None else f"round trip {link.round_trip_ms} ms"
    summary = (
        f"Link: state at {link.state_hz:.0f} Hz, {round_trip}, {link.late_ticks} late ticks in a second.\n"
        f"Script: {'no report' if link.script_late_ms is None else f'at most {link.script_late_ms:.0f} ms late'}.\n"
        f"A flight needs {link.needs_down_bytes_per_s:,} bytes a second down and {link.needs_up_bytes_per_s:,} up"
        f"{carries}.\n"
    )
    missing = [f"calibrate with a ground station: {text}" for text in calibrations]
    finish(result, summary + _verdict(findings, problems + missing), as_json=as_json, ok=ok)


def _change_lines(changes: list["Change"], script: str) -> list[str]:
    """Each change with its reason, grouped by what the pilot will notice."""
    lines = []
    for effect in sorted(dict.fromkeys(change.for_pilot for change in changes), key=bool):
        lines.append(f"ALTERS THE VEHICLE FOR ITS PILOT: {effect}." if effect else "The pilot will not notice:")
        for name, old, new, why in (change for change in changes if change.for_pilot == effect):
            lines.append(f"  {name:<16} {'hidden' if old is None else f'{old:.7g}':>8} -> {new:<7.7g} {why}")
    uses = "which drives the motors for the companion, and lands if it falls silent in GUIDED"
    return [*lines, *([f"Also: {script} the script y6evac.lua, {uses}."] if script else [])]


def setup(
    url: UrlArgument = None,
    restore: Annotated[Path | None, typer.Option(metavar="BACKUP", help="Put a backup's values back.")] = None,
    backup: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: backup-DATE-TIME.parm.")] = None,
    gains: Annotated[bool, typer.Option(help="Replace ArduPilot's gains too, with those for the profile.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the changes.")] = False,
    pose: PoseOption = None,
    profile: ProfileOption = None,
    site: SiteOption = None,
    as_json: JsonOption = False,
) -> None:
    """Back up a vehicle's parameters, change those that y6evac needs, upload its script, reboot and verify."""
    from firmware_bridge.ground_ops import plans
    from firmware_bridge.ground_ops import setup as work
    from firmware_bridge.mavlink.links import Role, site_signer
    from params.ardupilot.wanted import judge
    from params.profile import load_profile

    vehicle, place = load_profile(profile), site_with(site, pose=pose, autopilot=url)
    backup = backup or Path(f"backup-{time.strftime('%Y-%m-%d_%H-%M-%S')}.parm")
    if backup.exists():
        raise BadInput(f"{backup} exists, and a backup is never replaced")

    def approve(shown: list["Change"], script: str) -> bool:
        tell("\n".join([*_change_lines(shown, script), *plan.remarks]))
        if not dry_run and not (yes or (sys.stdin.isatty() and agrees("Make these changes and reboot?"))):
            raise Refused("nothing was changed; --yes agrees without being asked")
        return not dry_run

    plan = plans.Restore(restore) if restore else plans.SetUp(vehicle, place, gains=gains)
    outcome = work.apply(place.links.autopilot, site_signer(place, Role.GROUND), plan, backup, approve, tell)
    foreseen = {each.param: each.new for each in outcome.changes} if dry_run else {}
    findings = [] if restore else judge({**outcome.values, **foreseen}, vehicle, place)
    result: dict[str, object] = {
        "ok": not findings,
        "applied": outcome.applied,
        "backup": str(backup) if outcome.applied else None,
    }
    result["changes"] = [each._asdict() | {"for_pilot": each.for_pilot} for each in outcome.changes]
    result["findings"] = [finding._asdict() for finding in findings]
    done = f"Changed and verified {len(outcome.changes)} parameters. To undo: --restore {backup}"
    summary = [done if outcome.applied else "Nothing was changed.", *plan.remarks]
    summary += ["Left for you to put right:", *map(str, findings)] if findings else []
    finish(result, "\n".join(summary), as_json=as_json, ok=not findings)


def motor_test(
    url: UrlArgument = None,
    throttle: Annotated[float, typer.Option(min=1, max=25, help="Percent of full output.")] = 10,
    profile: ProfileOption = None,
    site: SiteOption = None,
    as_json: JsonOption = False,
) -> None:
    """With the propellers off, turn each motor and ask whether it is the right one."""
    from firmware_bridge.ground_ops import bench
    from params.profile import load_profile

    stated, faults = load_profile(profile), []
    with connect(site_with(site, autopilot=url)) as session:
        vehicle, outputs = bench.read_motors(session, stated)
        if ask("The motors will turn. Type 'off' if all six propellers are off:") != "off":
            raise Refused("take the propellers off first")
        for place, (number, motor) in enumerate(bench.in_test_order(vehicle), start=1):
            which = f"the {'upper' if motor.upper else 'lower'} one on the {motor.arm} arm"
            way = "clockwise" if motor.clockwise else "anticlockwise"
            ask(
                f"Motor {number}, on output {outputs[number - 1]}, should be {which}, {way} from above. Enter turns it."
            )
            bench.spin(session, place, throttle)
            if not agrees(f"Did {which} turn?"):
                faults.append(f"motor {number} must be {which}: move its signal lead")
            elif not agrees(f"Did it turn {way}?"):
                faults.append(f"motor {number} must turn {way}: swap two of its three wires")
    summary = "\n".join(faults) or f"All six motors are those of a {vehicle.frame}."
    finish({"ok": not faults, "problems": faults}, summary, as_json=as_json, ok=not faults)


def fetch_logs(
    url: UrlArgument = None,
    last: Annotated[int, typer.Option(min=1, help="How many of the newest logs.")] = 1,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the logs go.")] = Path("flights"),
    site: SiteOption = None,
    as_json: JsonOption = False,
) -> None:
    """Download the autopilot's own logs."""
    import shutil
    import tempfile

    from firmware_bridge.ground_ops.vehicle import open_vehicle
    from params.files import write_whole

    saved = []
    with connect(site_with(site, autopilot=url)) as session, open_vehicle(session) as vehicle:
        for number, entry in sorted(vehicle.logs().items())[-last:]:
            # Numbers are reused, and indoors the autopilot may not know the date, so the size is in the name too.
            path = out / f"ardupilot-{number}-{re.sub(r'[^0-9T]', '', entry.date)}-{entry.size_bytes}.bin"
            with tempfile.TemporaryDirectory() as folder, progress(f"Log {number}") as report:
                vehicle.download_log(entry, Path(folder, "log"), report)
                with Path(folder, "log").open("rb") as download, write_whole(path) as file:
                    shutil.copyfileobj(download, file)
            saved.append(str(path))
    finish({"logs": saved}, "\n".join(f"Saved {path}" for path in saved) or "There are no logs.", as_json=as_json)
