"""Pictures of a burning town, and Figures 2 to 5 of the fire brigade paper."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from planner.fire._brigades import Brigades
from planner.fire._fire import Fire
from planner.fire.tactics.evaluation import UNSEEN_SEEDS, Task, interval
from planner.fire.tactics.experiment import Entry
from planner.fire.tactics.policies import PolicySettings
from planner.fire.town import Floats
from planner.fire.world import World
from y6evac.reports.page import save_figure

FIGURE_FILES = ("figure2-learning.png", "figure3-score-by-time.png", "figure4-snapshots.png", "figure5-policies.png")
FIERYNESS = {
    "unburnt": "#b9b4a7",
    "heating": "#f7d038",
    "burning": "#f28522",
    "inferno": "#d1261c",
    "wet": "#b5dcf0",
    "put out, light damage": "#62a8dc",
    "put out, heavy damage": "#3f68b8",
    "put out, gutted": "#4b2f86",
    "burnt out": "#222222",
}
REFUGE, ROAD = "#3fa45b", "#ececec"
GENERATIONS = (1, 5, 20, 30, 50)
SCORE = "Building fraction left"


def _draw_town(axes: Axes, world: World, fire: Fire, brigades: Brigades, label: str) -> None:
    colours = np.array(list(FIERYNESS.values()))[np.asarray(fire.fieryness)]
    colours[list(world.scenario.refuges)] = REFUGE
    faces = [*colours, *[ROAD] * len(world.town.roads)]
    axes.add_collection(PolyCollection([area.outline for area in world.town.areas], facecolors=faces, linewidths=0))
    axes.plot(*np.asarray(brigades.position).T, "o", color="white", markeredgecolor="black", markersize=5)
    axes.set_title(f"{label}cycle {brigades.cycle}: {fire.building_fraction():.2f} left", fontsize=10)
    axes.set_aspect("equal")
    axes.autoscale_view()
    axes.set_axis_off()


def _add_key(figure: Figure) -> None:
    key = [Patch(color=colour, label=name) for name, colour in {**FIERYNESS, "refuge": REFUGE}.items()]
    key.append(Patch(facecolor="white", edgecolor="black", label="brigade (dot)"))
    figure.legend(handles=key, loc="outside lower center", ncols=4, frameon=False)


def draw_town(world: World, fire: Fire, brigades: Brigades, path: Path) -> None:
    figure = Figure((8, 8), layout="constrained")
    _draw_town(figure.subplots(), world, fire, brigades, "")
    _add_key(figure)
    save_figure(figure, path)


def _band(axes: Axes, scores: Floats, label: str) -> None:
    """The mean of `scores[tuning, seed, x]`, with its confidence interval."""
    mean, half = scores.mean(axis=(0, 1)), interval(scores)
    (line,) = axes.plot(mean, label=label.replace("$", r"\$"))
    axes.fill_between(range(len(mean)), mean - half, mean + half, color=line.get_color(), alpha=0.2, linewidth=0)


def _label(axes: Axes, title: str, x: str) -> None:
    axes.set(title=title, xlabel=x, ylabel=SCORE)
    axes.margins(x=0)
    axes.grid(alpha=0.3)
    axes.legend()


def _learning(entries: Mapping[str, Entry]) -> Figure:
    figure = Figure((11, 4.5), layout="constrained")
    left, right = figure.subplots(1, 2)
    members = np.array([tuned.history for tuned in entries["fuzzy"].tunings])[:, None]
    for label, curve in {"best": members.max(-1), "mean": members.mean(-1), "worst": members.min(-1)}.items():
        _band(left, curve, label)
    rewards = np.array([tuned.history for tuned in entries["linear"].tunings])[:, None, :, 0]
    _band(right, np.maximum.accumulate(rewards, axis=-1), "best so far")
    right.plot(rewards.mean(axis=(0, 1)), linewidth=0.5, label="this run")
    for axes in (left, right):
        axes.axhline(entries["handcrafted"].training, color="black", linestyle=":", label="handcrafted")
    _label(left, "Differential evolution", "Generation")
    _label(right, "Reinforcement learning", "Run")
    figure.suptitle(f"On the training seed: mean of {len(members)} tunings, with 95 % confidence")
    return figure


def _score_by_time(task: Task, typical: Mapping[int, PolicySettings]) -> Figure:
    figure = Figure((7, 4.5), layout="constrained")
    axes = figure.subplots()
    for generation, policy in typical.items():
        _band(axes, task.trace(policy, UNSEEN_SEEDS)[None], f"generation {generation}")
    _label(axes, "Average members of the first tuning, on unseen seeds", "Cycle")
    return figure


def _snapshots(task: Task, typical: Mapping[int, PolicySettings]) -> Figure:
    figure = Figure((10, 14), layout="constrained")
    cycles = [task.cycles // 7, task.cycles * 4 // 7, task.cycles]
    for row, (generation, policy) in zip(figure.subplots(len(typical), 3), typical.items(), strict=True):
        for axes, cycle in zip(row, cycles, strict=True):
            *_, state = task.world.run(policy.build(), 1, cycle)
            _draw_town(axes, task.world, *state, f"Generation {generation}, ")
    _add_key(figure)
    return figure


def _policies(names: Sequence[str], results: Sequence[Mapping[str, Entry]]) -> Figure:
    figure = Figure((6 * len(names), 4.5), layout="constrained")
    for axes, name, entries in zip(figure.subplots(1, len(names), squeeze=False)[0], names, results, strict=True):
        for policy, entry in entries.items():
            _band(axes, entry.unseen, policy)
        _label(axes, name.replace("$", r"\$"), "Cycle")
        axes.set_ylim(0, 1)
    figure.suptitle(f"On {len(UNSEEN_SEEDS)} unseen seeds, with 95 % confidence")
    return figure


def draw_comparison(
    tasks: Sequence[Task], names: Sequence[str], results: Sequence[Mapping[str, Entry]], folder: Path
) -> list[Path]:
    """Figures 2 to 4 are of the task with the most brigades."""
    task, entries = max(zip(tasks, results, strict=True), key=lambda pair: len(pair[0].world.scenario.brigades))
    typical = {generation: entries["fuzzy"].tunings[0].typical[generation] for generation in GENERATIONS}
    figures = _learning(entries), _score_by_time(task, typical), _snapshots(task, typical), _policies(names, results)
    for name, figure in zip(FIGURE_FILES, figures, strict=True):
        save_figure(figure, folder / name)
    return [folder / name for name in FIGURE_FILES]
