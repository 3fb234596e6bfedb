"""`y6evac sim`: one simulated evacuation."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from params.errors import BadInput
from params.kinds import Kind
from params.outputs import check_output
from y6evac.commands.common import (
    JsonOption,
    ProfileOption,
    SeedOption,
    SiteOption,
    finish,
    parse_point,
    progress,
    tell,
)
from y6evac.commands.options.building import BuildingArgument, ExitOption, LayerOption, ResolutionOption
from y6evac.commands.options.sim import (
    AutopilotOption,
    BlockAtOption,
    CloseAtOption,
    FireCycleOption,
    FireOption,
    ObstacleOption,
    ParametersOption,
    SensorsOption,
    ShutOption,
    TableOption,
    TruthOption,
    WorldOption,
    make_setup,
    open_table,
    open_truth,
    parse_events,
    parse_fire,
    parse_unmapped,
    read_rehearsal,
)
from y6evac.commands.options.site import LevelOption
from y6evac.commands.serve import ServeOption, WipedOption, serve_flight

if TYPE_CHECKING:
    from hil.outcome import Result
    from hil.scenarios.evacuation import Evacuation

FILES = {"sim.tlog": Kind.FLIGHT_LOG, "truth.csv": Kind.TRUTH, "people.csv": Kind.PEOPLE, "flight.png": Kind.PICTURE}


def sim(
    building: BuildingArgument = None,
    table: TableOption = None,
    exits: ExitOption = None,
    start: Annotated[str | None, typer.Option(metavar="X,Y[,Z]", help="Default: drawn from the seed.")] = None,
    autopilot: AutopilotOption = "builtin",
    output: LevelOption = None,
    faults: Annotated[
        list[str] | None,
        typer.Option(
            "--fault",
            metavar="KIND[=SIZE]@SECONDS",
            help="Seconds count from the end of the take-off. Or write @takeoff+SECONDS, @landing+SECONDS.",
        ),
    ] = None,
    blocks: BlockAtOption = None,
    closures: CloseAtOption = None,
    truth: TruthOption = None,
    shut: ShutOption = None,
    obstacles: ObstacleOption = None,
    sensors: SensorsOption = "pose",
    followers: Annotated[int, typer.Option(metavar="N", help="People who walk the vehicle's trail.")] = 0,
    fires: FireOption = None,
    fire_cycle: FireCycleOption = 1.0,
    velocity_only: Annotated[bool, typer.Option("--velocity-only", help="The guide sends velocity alone.")] = False,
    world: WorldOption = None,
    parameters: ParametersOption = None,
    seed: SeedOption = 0,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Save the log, the truth and a picture here.")] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Fly in real time, from the station in the browser.")] = False,
    serve: ServeOption = None,
    wiped: WipedOption = False,
    resolution: ResolutionOption = None,
    layers: LayerOption = None,
    profile: ProfileOption = None,
    site: SiteOption = None,
    as_json: JsonOption = False,
) -> None:
    """Fly one evacuation in simulation."""
    from dataclasses import replace

    from hil.scenarios.building_fire import BuildingFire
    from hil.scenarios.evacuation import Evacuation
    from hil.scenarios.faults import parse_fault
    from params.files import write_text, write_whole

    if serve and watch:
        raise BadInput("give either --serve or --watch; with --serve, run 'y6evac station' beside the companion")
    if wiped and not serve:
        raise BadInput("--wiped goes with --serve")
    if wiped and parameters:
        raise BadInput("give either --wiped or --parameters")
    setup = make_setup(profile, site, output, autopilot, world)
    setup = replace(setup, faults=tuple(map(parse_fault, faults or ())), seed=seed, sensors=sensors)
    if parameters:
        setup = replace(setup, parameters=read_rehearsal(parameters, setup))
    point = None if start is None else parse_point(start)
    real, unmapped = open_truth(truth, resolution, layers) if truth else None, parse_unmapped(shut, obstacles)
    plan = open_table(setup, table, building, exits, resolution, layers)
    start_m = (real or plan.building).resting_point(point) if point else None
    events = parse_events(blocks, closures, plan.building)
    evacuation = Evacuation(
        plan,
        setup,
        start_m,
        velocity_only=velocity_only,
        events=events,
        followers=followers,
        truth=real,
        unmapped=unmapped,
    )
    if fire := fires and BuildingFire(evacuation, map(parse_fire, fires), fire_cycle, followers):
        evacuation.scenarios.append(fire)
    if serve:
        serve_flight(evacuation, serve, out, wiped=wiped, as_json=as_json)
        return

    if out:
        for name, kind in FILES.items():
            check_output(out / name, kind)
    if watch:
        from y6evac.station.watch import watching
    with watching(plan, setup.profile, setup.site) if watch else nullcontext() as watcher:
        with write_whole(out / "sim.tlog") if out else nullcontext() as log_file, progress("Flying") as report:
            flight = evacuation.flight(log_file, watcher=watcher)
            result = flight.run(until=lambda _: report(flight.share_done))
        if out:
            write_text(out / "truth.csv", result.truth_csv())
            write_text(out / "people.csv", result.people_csv())
            _draw(result, evacuation, out / "flight.png")
    for fault in setup.faults:
        if flight.began_s and fault not in flight.struck:
            tell(f"note: the flight was over before the fault {fault}")
    figures = result.figures() | {"start": evacuation.start_m} | ({"fire_s": fire.ignites_s} if fire else {})
    lines = [_summary(result)]
    if followers:
        figures |= evacuation.followers.figures()
        lines.append(f"  followers    {evacuation.followers}{_nearest(result)}")
    if out:
        lines.append(f"Saved in {out}.")
    finish(figures, "\n".join(lines), as_json=as_json, ok=result.outcome == "evacuated")


def _draw(result: "Result", evacuation: "Evacuation", path: Path) -> None:
    from y6evac.reports.page import save_figure
    from y6evac.reports.track_picture import draw_flight

    marks = evacuation.guide.blocks, evacuation.things, evacuation.followers.inside.values()
    save_figure(draw_flight(result, evacuation.truth, *marks), path)


def _errors(rms_m: float | None, max_m: float | None) -> str:
    return (
        "not measured" if rms_m is None or max_m is None else f"{100 * rms_m:.1f} cm RMS, {100 * max_m:.1f} cm at most"
    )


def _nearest(result: "Result") -> str:
    return "" if result.min_person_gap_m is None else f"; the hull came within {result.min_person_gap_m:.2f} m"


def _summary(result: "Result") -> str:
    from hil.outcome import CHATTER_US

    headline = result.outcome if result.outcome == "evacuated" else f"{result.outcome}: {result.reason}"
    if not result.touchdown_speed_mps and not result.collisions and result.outcome == "no_route":
        return headline
    warning = f", over the limit of {CHATTER_US:g}: check the gains" * (result.motor_chatter_us > CHATTER_US)
    return (
        f"{headline}\n"
        f"  flown        {result.flown_m:.1f} m in {result.sim_time_s:.1f} s, simulated in {result.wall_time_s:.2f} s\n"
        f"  collisions   {result.collisions}, least clearance {result.min_clearance_m or 0:.2f} m\n"
        f"  tracking     {_errors(result.tracking_rms_m, result.tracking_max_m)}\n"
        f"  position     {_errors(result.position_rms_m, result.position_max_m)}\n"
        f"  chatter      {result.motor_chatter_us:.0f} us{warning}\n"
        f"  touchdown    {result.touchdown_speed_mps:.2f} m/s"
    )
