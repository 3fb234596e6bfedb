"""Commands that get a pose source right: pose, carry-test and place."""

import contextlib
import math
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from params.errors import BadInput, Refused
from params.thresholds import POSE_GAP_S
from y6evac.commands.common import JsonOption, SiteOption, ask, finish, parse_point, progress, tell
from y6evac.commands.options.site import PoseOption, UrlArgument, connect, site_with

if TYPE_CHECKING:
    from firmware_bridge.pose_sources import PlacedSource
    from firmware_bridge.pose_sources.scale import Passage
    from params.pose import Pose
    from params.site import Site

FIRST_POSE_S = 5.0
ROUTES = 50  # that stand for all of a table's

TableOption = Annotated[
    Path | None, typer.Option(help="The table to fly, whose routes say how true the scale must be. Default: the box.")
]


def _open(site: "Site") -> contextlib.AbstractContextManager["PlacedSource"]:
    from firmware_bridge.mavlink.links import Role, site_signer
    from firmware_bridge.pose_sources import open_poses

    if site.pose.source == "autopilot":
        raise BadInput("pose.source is autopilot, so y6evac has no pose feed of its own to look at")
    return open_poses(site.pose, site_signer(site, Role.GROUND))


def _gather(source: "PlacedSource", seconds: float) -> tuple[list["Pose"], float]:
    """The poses of the next `seconds`, counted from the first that is new, and the silence after the last."""
    from firmware_bridge.mavlink.links import wait

    poses: list[Pose] = []
    began_s = heard_s = time.monotonic()
    deadline_s = began_s + FIRST_POSE_S
    while (now_s := time.monotonic()) < deadline_s:
        arrived = source.read(now_s)
        if arrived and now_s - began_s > 0.3:  # until then, it may be what was queued up
            deadline_s = deadline_s if poses else now_s + seconds
            poses += arrived
            heard_s = now_s
        wait([source], 0.02)
    if len(poses) < 2 or poses[-1].time_s <= poses[0].time_s:
        raise Refused(source.silence())
    return poses, deadline_s - heard_s


def _tightest(table: Path | None, site: "Site", points: Sequence[Sequence[float]] = ()) -> "Passage":
    """The passage that asks most of the scale. The source is right amid `points`, or else where a route begins."""
    import numpy as np

    from firmware_bridge.pose_sources.scale import Passage, tightest
    from planner.guidance.passages import widths
    from planner.mdp.repair import Replanner
    from planner.mdp.table import load_table
    from planner.mdp.train import GAP_MARGIN_M

    known = np.array(points).reshape(-1, 3)[:, :2]
    if table is None:  # the narrowest gap that a table would use may be anywhere
        corners = np.array([site.box.low_m, site.box.high_m])[:, :2] if site.box.model_fields_set else known
        if not len(known):
            return Passage(GAP_MARGIN_M, math.dist(*corners) if len(corners) else 0)
        return Passage(GAP_MARGIN_M, math.hypot(*abs(corners - known.mean(axis=0)).max(axis=0)))
    loaded, passages = load_table(table), []
    replanner = Replanner(loaded)
    for start in map(loaded.random_start, range(ROUTES)):
        right_at = known.mean(axis=0) if len(known) else start[:2]
        route = replanner.route(start[0], start[1], loaded.building.floor_at(start))
        for width_m, x, y in widths(route, loaded.grid):
            passages.append(Passage(max(width_m / 2 - loaded.options.radius_m, 0), math.dist((x, y), right_at)))
    return tightest(passages)


def _scale_line(scale: float, doubt: float, passage: "Passage", closer: str) -> str:
    line = f"Its scale is {scale:.4f} ± {doubt:.4f}" + (f"; {passage}." if passage.distance_m else ".")
    return line + f" That is finer than this test can show: {closer}." * (doubt > passage.scale_limit)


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
        poses, silence_s = _gather(placed, seconds)
        trouble = placed.source.trouble
    gaps_s = np.diff([each.time_s for each in poses])
    longest_s = max(float(gaps_s.max()), silence_s)
    position_m, spread_m = poses[-1].position_m, np.std([each.position_m for each in poses], axis=0).max()
    rate_hz = len(gaps_s) / (gaps_s.sum() + max(silence_s - gaps_s.mean(), 0))
    angles_deg = [math.degrees(angle) for angle in euler_angles(poses[-1].quaternion_wxyz)]
    result = {"position_m": position_m, "roll_pitch_yaw_deg": angles_deg, "rate_hz": rate_hz}
    result |= {"longest_gap_s": longest_s, "spread_m": spread_m}
    summary = (
        "At {:.3f},{:.3f},{:.3f}. Roll {:.1f}, pitch {:.1f}, yaw {:.1f} degrees.\n".format(*position_m, *angles_deg)
        + f"{rate_hz:.0f} poses a second, at most {1000 * longest_s:,.0f} ms apart, "
        f"spread over {1000 * spread_m:.1f} mm."
    )
    if not (ok := longest_s <= POSE_GAP_S):
        summary += f"\nA flight stops after a gap of {1000 * POSE_GAP_S:.0f} ms."
        summary += f" The source says: {trouble}." if trouble else ""
    finish({"ok": ok, **result}, summary, as_json=as_json, ok=ok)


def carry_test(
    url: UrlArgument = None,
    seconds: Annotated[float, typer.Option(min=10, max=120, help="How long to record.")] = 25,
    table: TableOption = None,
    source: PoseOption = None,
    site: SiteOption = None,
    as_json: JsonOption = False,
) -> None:
    """Compare the pose feed with the IMU while you carry the vehicle: axes, unit, mounting and delay."""
    from firmware_bridge.ground_ops.bench import record_carry
    from firmware_bridge.pose_sources.carry import judge_carry

    settings = site_with(site, pose=source, autopilot=url)
    passage = _tightest(table, settings)
    with _open(settings) as placed, connect(settings) as session, progress("Carrying") as report:
        tell(f"With the propellers off, pick the vehicle up. For {seconds:.0f} s, about once a second:")
        tell("swing it to and fro, sideways, and up and down; then rock it in roll, in pitch and in yaw.")
        poses, imu = record_carry(session, placed, seconds, report)
    result = judge_carry(poses, imu, settings.pose, passage)
    fine = f"The pose feed agrees with the IMU, and is {1000 * result.delay_s:.0f} ms late.\n"
    fine += _scale_line(result.scale, result.scale_doubt, passage, "place measures it")
    ok = not result.problems
    finish({"ok": ok, **result._asdict()}, "\n".join(result.problems) or fine, as_json=as_json, ok=ok)


def place(
    points: Annotated[
        list[str], typer.Option("--at", metavar="X,Y[,Z]", help="A known point on the floor. Give three or more.")
    ],
    table: TableOption = None,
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
    passage = _tightest(table, settings, known)
    unplaced = settings.pose.model_copy(update={"placement": Placement()})
    with _open(settings.model_copy(update={"pose": unplaced})) as source:
        resets = set()
        for point in points:
            ask(f"Stand the vehicle on {point} and press Enter.")
            poses, silence_s = _gather(source, 1)
            if silence_s > 0.5:
                raise Refused(source.silence())
            resets |= {each.reset_counter for each in poses}
            if len(resets) > 1:
                raise Refused("the pose source has relocalised: begin again")
            x, y, z = np.median([each.position_m for each in poses], axis=0).tolist()
            measured.append((x, y, z))
    placement, error_m, scale, doubt = fit_placement(measured, known, passage)
    summary = (
        f"The worst point misses by {100 * error_m:.1f} cm.\n"
        f"{_scale_line(scale, doubt, passage, 'use points that are farther apart')}\n"
        "Put this under pose: in the site file.\n"
        f"  placement: {{yaw_deg: {placement.yaw_deg}, origin_m: {list(placement.origin_m)}}}"
    )
    result = {"placement": placement.model_dump(), "error_m": error_m, "scale": scale, "scale_doubt": doubt}
    finish(result | {"scale_limit": passage.scale_limit}, summary, as_json=as_json)
