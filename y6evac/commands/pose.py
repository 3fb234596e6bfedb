"""Commands that get a pose source right: pose, carry-test and place."""

import contextlib
import math
import time
from typing import TYPE_CHECKING, Annotated

import typer

from params.errors import BadInput, Refused
from y6evac.commands.common import JsonOption, SiteOption, ask, finish, parse_point, progress, tell
from y6evac.commands.options.site import PoseOption, UrlArgument, connect, site_with

if TYPE_CHECKING:
    from firmware_bridge.pose_sources import PlacedSource
    from params.pose import Pose
    from params.site import Site

FIRST_POSE_S = 5.0


def _open(site: "Site") -> contextlib.AbstractContextManager["PlacedSource"]:
    from firmware_bridge.mavlink.links import Role, site_signer
    from firmware_bridge.pose_sources import open_poses

    if site.pose.source == "autopilot":
        raise BadInput("pose.source is autopilot, so y6evac has no pose feed of its own to look at")
    return open_poses(site.pose, site_signer(site, Role.GROUND))


def _gather(source: "PlacedSource", seconds: float) -> list["Pose"]:
    """The poses of the next `seconds`, counted from the first that is new."""
    from firmware_bridge.mavlink.links import wait

    poses: list[Pose] = []
    began_s = time.monotonic()
    deadline_s = began_s + FIRST_POSE_S
    while (now_s := time.monotonic()) < deadline_s:
        arrived = source.read(now_s)
        if arrived and now_s - began_s > 0.3:  # until then, it may be what was queued up
            deadline_s = deadline_s if poses else now_s + seconds
            poses += arrived
        wait([source], 0.02)
    if len(poses) < 2 or poses[-1].time_s <= poses[0].time_s:
        raise Refused(source.silence())
    return poses


def pose(
    seconds: Annotated[float, typer.Option(min=0.5, max=600, help="How long to listen.")] = 2,
    source: PoseOption = None,
    site: SiteOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show where the pose source puts the vehicle in the building, and its rate and noise."""
    import numpy as np

    from firmware_bridge.frames import euler_angles

    with _open(site_with(site, pose=source)) as placed:
        poses = _gather(placed, seconds)
    gaps_s = np.diff([each.time_s for each in poses])
    position_m, spread_m = poses[-1].position_m, np.std([each.position_m for each in poses], axis=0).max()
    angles_deg = [math.degrees(angle) for angle in euler_angles(poses[-1].quaternion_wxyz)]
    result = {"position_m": position_m, "roll_pitch_yaw_deg": angles_deg, "rate_hz": 1 / gaps_s.mean()}
    result |= {"longest_gap_s": gaps_s.max(), "spread_m": spread_m}
    summary = (
        "At {:.3f},{:.3f},{:.3f}. Roll {:.1f}, pitch {:.1f}, yaw {:.1f} degrees.\n".format(*position_m, *angles_deg)
        + f"{result['rate_hz']:.0f} poses a second, at most {1000 * gaps_s.max():.0f} ms apart, "
        f"spread over {1000 * spread_m:.1f} mm."
    )
    finish(result, summary, as_json=as_json)


def carry_test(
    url: UrlArgument = None,
    seconds: Annotated[float, typer.Option(min=10, max=120, help="How long to record.")] = 25,
    source: PoseOption = None,
    site: SiteOption = None,
    as_json: JsonOption = False,
) -> None:
    """Compare the pose feed with the IMU while you carry the vehicle: axes, unit, mounting and delay."""
    from firmware_bridge.ground_ops.bench import record_carry
    from firmware_bridge.pose_sources.carry import judge_carry

    settings = site_with(site, pose=source, autopilot=url)
    with _open(settings) as placed, connect(settings) as session, progress("Carrying") as report:
        tell(f"With the propellers off, pick the vehicle up. For {seconds:.0f} s, about once a second:")
        tell("swing it to and fro, sideways, and up and down; then rock it in roll, in pitch and in yaw.")
        poses, imu = record_carry(session, placed, seconds, report)
    result = judge_carry(poses, imu, settings.pose)
    fine = f"The pose feed agrees with the IMU, and is {1000 * result.delay_s:.0f} ms late."
    ok = not result.problems
    finish({"ok": ok, **result._asdict()}, "\n".join(result.problems) or fine, as_json=as_json, ok=ok)


def place(
    points: Annotated[
        list[str], typer.Option("--at", metavar="X,Y[,Z]", help="A known point on the floor. Give three or more.")
    ],
    site: SiteOption = None,
    as_json: JsonOption = False,
) -> None:
    """Fit the pose source to the building, by standing the vehicle on a few known points."""
    import numpy as np

    from firmware_bridge.pose_sources.placement import check_points, fit_placement
    from params.site import Placement

    known = [(point[0], point[1], sum(point[2:])) for point in map(parse_point, points)]
    check_points(known)
    settings, measured = site_with(site), []
    unplaced = settings.pose.model_copy(update={"placement": Placement()})
    with _open(settings.model_copy(update={"pose": unplaced})) as source:
        resets = set()
        for point in points:
            ask(f"Stand the vehicle on {point} and press Enter.")
            poses = _gather(source, 1)
            resets |= {each.reset_counter for each in poses}
            if len(resets) > 1:
                raise Refused("the pose source has relocalised: begin again")
            x, y, z = np.median([each.position_m for each in poses], axis=0).tolist()
            measured.append((x, y, z))
    placement, error_m = fit_placement(measured, known)
    summary = (
        f"The worst point misses by {100 * error_m:.1f} cm. Put this under pose: in the site file.\n"
        f"  placement: {{yaw_deg: {placement.yaw_deg}, origin_m: {list(placement.origin_m)}}}"
    )
    finish({"placement": placement.model_dump(), "error_m": error_m}, summary, as_json=as_json)
