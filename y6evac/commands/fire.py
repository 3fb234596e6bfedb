"""`y6evac fire`: a burning town, and brigades that learn to save it."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from params.errors import BadInput
from params.kinds import Kind
from params.outputs import check_output
from y6evac.commands.common import JsonOption, SchedulerOption, SeedOption, finish, progress

if TYPE_CHECKING:
    from planner.fire.tactics.evaluation import Task
    from planner.fire.town import Scenario, Town

app = typer.Typer(rich_markup_mode=None, help="Simulate a burning town, and tune and compare fire brigades.")

POLICIES = "idle, handcrafted, fuzzy, linear, team, or a file from 'fire tune'"
MapArgument = Annotated[
    Path | None, typer.Argument(metavar="[MAP]", help="RoboCup Rescue map (GML). Default: the bundled town.")
]
ScenarioArgument = Annotated[Path | None, typer.Argument(metavar="[SCENARIO]", help="Its scenario (XML).")]
CyclesOption = Annotated[int, typer.Option(min=1, max=10_000, help="The length of a run. A cycle stands for a minute.")]
RulesOption = Annotated[Literal["2014", "2021"], typer.Option(help="The server whose tanks and hoses to use.")]


def _read(map_file: Path | None, files: list[Path], brigades: tuple[int, ...] = (9,)) -> "tuple[Town, list[Scenario]]":
    """Without a map, the bundled town with a scenario for each number of `brigades`."""
    from planner.fire.rescue_xml import read_scenario, read_town
    from planner.fire.sample import sample_scenario, sample_town

    if map_file is None:
        town = sample_town()
        return town, [sample_scenario(town, count) for count in brigades]
    town = read_town(map_file)
    if not files:
        raise BadInput(f"{map_file} needs a scenario file after it")
    return town, [read_scenario(file, town) for file in files]


def _task(town: "Town", scenario: "Scenario", rules: str, cycles: int) -> "Task":
    from planner.fire.tactics.evaluation import Task
    from planner.fire.town import RULES

    if not (scenario.fires and scenario.brigades):
        raise BadInput("there is nothing to learn: a scenario needs at least one fire and one firebrigade")
    return Task(town, scenario, RULES[rules], cycles)


@app.command()
def simulate(
    map_file: MapArgument = None,
    scenario_file: ScenarioArgument = None,
    cycles: Annotated[int, typer.Option(min=0, max=1_000_000, help="A cycle stands for a minute.")] = 70,
    policy: Annotated[str, typer.Option(help=f"{POLICIES}.")] = "handcrafted",
    seed: SeedOption = 1,
    rules: RulesOption = "2014",
    ignitions: Annotated[
        float, typer.Option(min=0, max=100, help="Mean new fires a cycle. Above 0, gas stations also explode.")
    ] = 0,
    picture: Annotated[Path | None, typer.Option(help="Draw the town at the end: PNG, SVG or PDF.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Let a town burn while brigades fight the fire."""
    import numpy as np

    from planner.fire.tactics.policies import load_policy
    from planner.fire.town import RULES
    from planner.fire.world import World

    if np.isnan(ignitions):
        raise BadInput("--ignitions must be a number")
    settings = load_policy(policy)
    town, (scenario,) = _read(map_file, [scenario_file] if scenario_file else [])
    if picture:
        check_output(picture, Kind.PICTURE)
    world = World(town, scenario, RULES[rules])
    *_, (fire, brigades) = world.run(settings.build(), seed, cycles, ignitions)
    if picture:
        from y6evac.reports.fire_figures import draw_town

        draw_town(world, fire, brigades, picture)
    left, states = fire.building_fraction(), np.bincount(np.asarray(fire.fieryness), minlength=9).tolist()
    counts = {"buildings": fire.count, "burning": sum(states[1:4]), "put_out": sum(states[5:8]), "burnt_out": states[8]}
    result = {"building_fraction": left, "score": world.score(left), "cycles": cycles, "brigades": brigades.count}
    summary = (
        f"After {cycles} cycles, {left:.1%} of the town is left (score {result['score']:.3f}).\n"
        "Of {buildings} buildings, {burning} burn, {put_out} are put out and {burnt_out} are burnt out."
    )
    finish(result | counts, summary.format(**counts), as_json=as_json)


@app.command()
def tune(
    map_file: MapArgument = None,
    scenario_file: ScenarioArgument = None,
    method: Annotated[
        Literal["fuzzy", "linear", "team"],
        typer.Option(help="The paper's evolved or reinforced policy, or a team with a macro level."),
    ] = "team",
    output: Annotated[Path, typer.Option("-o", "--output", help="The policy file to write.")] = Path("policy.yaml"),
    seeds: Annotated[int | None, typer.Option(min=1, max=1000, help="Fires to train on. Default: 1; team 16.")] = None,
    population: Annotated[int | None, typer.Option(min=5, max=1000, help="Default: 10; team 40.")] = None,
    generations: Annotated[int | None, typer.Option(min=1, max=10_000, help="Default: 50; team 60.")] = None,
    runs: Annotated[
        int | None, typer.Option(min=1, max=50_000, help="Of reinforcement learning. Default: 1500; team 4000.")
    ] = None,
    cycles: CyclesOption = 70,
    rules: RulesOption = "2014",
    seed: SeedOption = 0,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Learn a brigade policy, save it, and judge it on fires that it has not seen."""
    from params.files import to_yaml, write_text
    from planner.fire.tactics import tuning
    from planner.fire.tactics.evaluation import UNSEEN_SEEDS, interval
    from planner.fire.tactics.policies import HandcraftedSettings
    from y6evac.pool import worker_map

    started = time.perf_counter()
    town, (scenario,) = _read(map_file, [scenario_file] if scenario_file else [])
    check_output(output, Kind.POLICY)
    task = _task(town, scenario, rules, cycles)
    given = {"seeds": seeds, "population": population, "generations": generations, "runs": runs}
    budget = tuning.BUDGETS[method]._replace(**{name: value for name, value in given.items() if value})
    with worker_map(scheduler) as pool_map, progress("Tuning") as advance:
        tuned = tuning.tune(method, task, budget, seed, pool_map, advance)
        write_text(output, to_yaml(tuned.policy))
        ours, handcrafted = task.evaluate([tuned.policy, HandcraftedSettings()], UNSEEN_SEEDS, pool_map)
    result = {
        "policy": str(output),
        "training": tuned.fitness,
        "unseen": ours.mean(),
        "unseen_ci95": float(interval(ours[None])),
        "handcrafted_unseen": handcrafted.mean(),
        "seconds": time.perf_counter() - started,
    }
    summary = (
        "Wrote {policy} in {seconds:.1f} s. Building fraction left: {training:.3f} in training, "
        "{unseen:.3f} ± {unseen_ci95:.3f} on unseen seeds (handcrafted: {handcrafted_unseen:.3f})."
    )
    finish(result, summary.format(**result), as_json=as_json)


@app.command()
def compare(
    map_file: MapArgument = None,
    scenario_files: Annotated[list[Path] | None, typer.Argument(metavar="[SCENARIO]...")] = None,
    out: Annotated[Path, typer.Option(help="The folder for the four figures.")] = Path("fire-figures"),
    policy: Annotated[list[str] | None, typer.Option(help="Another policy to judge. Default: team.")] = None,
    repeats: Annotated[int, typer.Option(min=1, max=100, help="How often to tune each of the paper's learners.")] = 5,
    cycles: CyclesOption = 70,
    rules: RulesOption = "2014",
    seed: SeedOption = 0,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Repeat the paper's experiment, judge it on unseen fires, and draw its Figures 2 to 5."""
    from planner.fire.tactics import experiment
    from planner.fire.tactics.evaluation import interval
    from planner.fire.tactics.policies import load_policy
    from y6evac.pool import worker_map
    from y6evac.reports.fire_figures import FIGURE_FILES, draw_comparison

    town, scenarios = _read(map_file, scenario_files or [], brigades=(1, 9))
    tasks = [_task(town, scenario, rules, cycles) for scenario in scenarios]
    files = [file.name for file in scenario_files or []] or ["bundled town"] * len(tasks)
    crews = [len(scenario.brigades) for scenario in scenarios]
    names = [f"{file}, {crew} brigade{'s' * (crew > 1)}" for file, crew in zip(files, crews, strict=True)]
    fixed = {
        f"{name} (saved)" if name in experiment.LEARNERS else name: load_policy(name)
        for name in ["idle", "handcrafted", *(policy or ["team"])]
    }
    for name in FIGURE_FILES:
        check_output(out / name, Kind.PICTURE)
    with worker_map(scheduler) as pool_map, progress("Comparing") as advance:
        results = experiment.compare(tasks, fixed, range(seed, seed + repeats), pool_map, advance)
    figures = draw_comparison(tasks, names, results, out)
    rows, lines = [], []
    for name, entries in zip(names, results, strict=True):
        lines.append(f"{name:<34} seed 1   unseen seeds    against handcrafted")
        baseline = entries["handcrafted"].unseen[..., -1].mean()
        for label, entry in entries.items():
            mean, half = entry.unseen[..., -1].mean(), float(interval(entry.unseen[..., -1]))
            rows.append(
                {"task": name, "policy": label, "training": entry.training, "unseen": mean, "unseen_ci95": half}
            )
            ratio = f"{mean / baseline:.2f} x" if baseline else ""
            lines.append(f"  {label:<32} {entry.training:.3f}    {mean:.3f} ± {half:.3f}   {ratio}")
    summary = "\n".join([*lines, f"Building fraction left after {cycles} cycles. The figures are in {out}."])
    finish({"results": rows, "figures": list(map(str, figures))}, summary, as_json=as_json)
