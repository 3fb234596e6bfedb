"""`campaign` and `tune`: the commands that fly many simulations."""

from pathlib import Path
from typing import Annotated

import typer

from params.errors import BadInput
from params.kinds import Kind
from params.outputs import check_output, is_input
from y6evac.commands.common import (
    JsonOption,
    ProfileOption,
    SchedulerOption,
    SeedOption,
    SiteOption,
    finish,
    progress,
)
from y6evac.commands.options.building import BuildingArgument, ExitOption, LayerOption, ResolutionOption
from y6evac.commands.options.sim import AutopilotOption, SensorsOption, TableOption, WorldOption, make_setup, open_table
from y6evac.commands.options.site import LevelOption

MOST_FLIGHTS = 1_000_000
MOST_SHOWN = 10


def campaign(
    building: BuildingArgument = None,
    table: TableOption = None,
    exits: ExitOption = None,
    flights: Annotated[int, typer.Option(min=1, max=MOST_FLIGHTS, help="How many.")] = 200,
    faults: Annotated[
        list[str] | None,
        typer.Option(
            "--fault", metavar="KIND[=SIZE]", help="A kind to draw on, or none. May be repeated. Default: all."
        ),
    ] = None,
    pairs: Annotated[bool, typer.Option("--pairs", help="A second fault follows the first within 5 s.")] = False,
    output: LevelOption = None,
    vary: Annotated[bool, typer.Option(help="Vary mass, inertia, noise and link delay.")] = True,
    autopilot: AutopilotOption = "builtin",
    world: WorldOption = None,
    sensors: SensorsOption = "pose",
    seed: SeedOption = 0,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where results go, and resume from.")] = Path("campaign"),
    scheduler: SchedulerOption = None,
    resolution: ResolutionOption = None,
    layers: LayerOption = None,
    profile: ProfileOption = None,
    site: SiteOption = None,
    as_json: JsonOption = False,
) -> None:
    """Fly many seeded evacuations with drawn faults. Without --output or --site, at motors and at attitude."""
    from collections import Counter
    from dataclasses import asdict, replace

    from hil.experiments.campaign import Ledger, run_campaign
    from hil.experiments.flown import NO_FAULT, Apart, Flown
    from hil.experiments.identity import Plan
    from hil.scenarios.faults import FAULTS, parse_kind
    from hil.world import named_settings
    from params.files import to_yaml, write_text
    from planner.mdp.table import save_table
    from y6evac.pool import worker_map
    from y6evac.reports import campaign as report

    setup = replace(make_setup(profile, site, output, autopilot, world), seed=seed, sensors=sensors)
    kinds = tuple(word.strip().lower() for text in faults or FAULTS for word in text.split(","))
    if not [parse_kind(word) for word in kinds if word != NO_FAULT] and pairs:
        raise BadInput("--pairs needs a kind of fault to draw on")
    fixed = {name: getattr(setup.world, name) for name in named_settings(world or ())}
    plan = Plan(setup, kinds, (setup.site.output,) if output or site else ("motors", "attitude"), vary, fixed, pairs)
    loaded = open_table(setup, table, building, exits, resolution, layers)
    if not (out / "flights.jsonl").exists() and out.is_dir() and any(out.iterdir()):
        raise BadInput(f"{out} holds other files, which a campaign might overwrite: give an empty --out")
    files = {"table.npz": Kind.TABLE, "profile.yaml": Kind.PROFILE, "site.yaml": Kind.SITE, "report.html": Kind.REPORT}
    # A campaign may be resumed from its own copies, which the ledger then finds to be the same.
    files = {name: kind for name, kind in files.items() if not is_input(out / name)}
    for name, kind in (files | {"flights.jsonl": Kind.LEDGER}).items():
        check_output(out / name, kind)
    ledger = Ledger(out / "flights.jsonl", plan, loaded)
    if "table.npz" in files:
        save_table(loaded, out / "table.npz")
    for name, settings in (("profile.yaml", ledger.plan.setup.profile), ("site.yaml", ledger.plan.setup.site)):
        if name in files:
            write_text(out / name, to_yaml(settings))
    with worker_map(scheduler) as pool_map, progress("Flying") as advance:
        flown = run_campaign((out / "table.npz").read_bytes(), flights, ledger, pool_map, advance)
    report.save_report(flown, loaded.building, out, ledger.plan)

    def listed(flight: Flown) -> dict[str, object]:
        return asdict(flight) | {"broke": flight.broke, "replay": report.replay_command(flight, out, ledger.plan)}

    failures = [each for each in flown if each.failed]
    result = {
        "flights": len(flown),
        "outcomes": Counter(each.outcome for each in flown),
        "contacts": sum(each.contact for each in flown),
        "crashes_in_the_open": sum(each.place == "open" for each in flown),
        "doorway_contacts": sum(each.place == "doorway" for each in flown),
        "false_alarms": sum(each.false_alarm for each in flown),
        "apart": {group: sum(each.apart == group for each in flown) for group in Apart},
        "failures_not_apart": sum(not each.apart for each in failures),
        "failures": list(map(listed, failures)),
    }
    lines = [report.table_text(flown), *report.apart_lines(flown)]
    for each in sorted(failures, key=lambda each: bool(each.apart))[:MOST_SHOWN]:
        lines.append(f"Flight {each.number}, {each.fault or 'no fault'}: {each.broke}: {each.reason}")
        lines.append(f"  {report.replay_command(each, out, ledger.plan)}")
    lines.append(f"{len(failures)} of {len(flown)} flights failed. See {out / 'report.html'}.")
    finish(result, "\n".join(lines), as_json=as_json, ok=not failures)


def tune(
    profile: Annotated[Path | None, typer.Argument(metavar="[PROFILE]", help="Default: the paper's Y6.")] = None,
    output: Annotated[Path, typer.Option("-o", "--output", help="Where to save the new profile.")] = Path("tuned.yaml"),
    population: Annotated[int, typer.Option(min=5, max=1000, help="Candidates in a generation.")] = 20,
    generations: Annotated[int, typer.Option(min=1, max=10_000, help="Rounds of evolution.")] = 20,
    seed: SeedOption = 0,
    scheduler: SchedulerOption = None,
    site: SiteOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find y6evac's and ArduPilot's gains for a vehicle, over simulated flights, and write a new profile."""
    from hil.experiments import tuning
    from params.errors import Refused
    from params.files import to_yaml, write_text
    from params.profile import load_profile
    from params.site import load_site
    from y6evac.pool import worker_map

    best, place, result, lines = load_profile(profile), load_site(site), {}, []
    check_output(output, Kind.PROFILE)
    with worker_map(scheduler) as pool_map:
        for part in tuning.BOUNDS:
            with progress(f"Tuning {part}") as advance:
                budget = {"population": population, "generations": generations, "seed": seed}
                best, before_m, after_m, count = tuning.tune(
                    best, place, part, **budget, pool_map=pool_map, progress=advance
                )
            if after_m >= tuning.UNFLYABLE_M:
                raise Refused(f"no {part} were found that fly this vehicle in every trial: check its profile")
            result[part] = {"cost_before_m": before_m, "cost_m": after_m, "candidates": count}
            lines.append(
                f"{part}: cost {100 * before_m:.2f} cm before, {100 * after_m:.2f} cm after {count} candidates"
            )
    write_text(output, to_yaml(best))
    finish(result | {"profile": str(output)}, "\n".join([*lines, f"Saved as {output}."]), as_json=as_json)
