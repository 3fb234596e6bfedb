"""Many seeded flights over starts, faults, noise, delay and model error. Each depends on its number alone."""

import functools
import json
import math
import random
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from hil.experiments.flown import MOTOR_FAULTS, NO_FAULT, FlightWatch, Flown
from hil.experiments.identity import Plan, heading_of, plan_to_resume
from hil.outcome import Result
from hil.rig import Phase
from hil.scenarios.evacuation import Evacuation
from hil.scenarios.faults import FAULTS, Fault, Sizes, parse_kind
from hil.world import World
from params.errors import BadInput, Refused
from params.files import Vector, write_text
from params.outputs import writing
from params.workers import Map
from planner.mdp.table import Table, load_table, plan_bytes

BATCH = 10  # flights in one task, for which the table travels once
TASKS_AT_ONCE = 256
LONGEST_DELAY_MS = 20
DOORWAY_M = 1.3  # a passage narrower than this counts as one
NEAR_M = 1.0
TAKE_OFF_S, LANDING_S = 6.0, 4.0  # about as long as they last
SHARE_IN_EACH = 0.1  # of the faults, that strike in the take-off, and in the landing
SECOND_FAULT_AFTER = Sizes("s", 0.05, 5, 5)  # most flights are over by then


def _varied(world: World, kind: str, chance: random.Random) -> dict[str, float]:
    spread = 0.1 if kind.startswith(MOTOR_FAULTS) else 0.2
    scales = ("mass_scale", "roll_inertia_scale", "pitch_inertia_scale", "yaw_inertia_scale")
    changes = {name: round(chance.uniform(1 - spread, 1 + spread), 3) for name in scales}
    changes["autopilot_delay_s"] = chance.randint(1, LONGEST_DELAY_MS) / 1000
    noise = chance.uniform(0.5, 1.5)
    return changes | {
        name: round(noise * getattr(world, name), 5) for name in ("pose_noise_m", "gyro_noise", "accelerometer_noise")
    }


def _size(plan: Plan, word: str, chance: random.Random) -> tuple[str, float | None]:
    kind, size = parse_kind(word)
    sizes, is_set = FAULTS[kind].sizes, size or (kind == "pose-drift" and "pose_drift" in plan.fixed_world)
    return kind, sizes.draw(chance) if sizes and not is_set else size


def draw_faults(plan: Plan, word: str, route_s: float, chance: random.Random) -> tuple[Fault, ...]:
    if word == NO_FAULT:
        return ()
    share = chance.random()
    if not plan.sized:
        return (Fault(word, round(share * route_s, 2)),)
    phases: dict[Phase, float] = {"takeoff": TAKE_OFF_S, "route": route_s, "landing": LANDING_S}
    (phase,) = chance.choices(list(phases), (SHARE_IN_EACH, 1 - 2 * SHARE_IN_EACH, SHARE_IN_EACH))
    kind, size = _size(plan, word, chance)
    first = Fault(kind, round(share * phases[phase], 2), size, phase)
    if not plan.pairs:
        return (first,)
    kind, size = _size(plan, chance.choice([each for each in plan.kinds if each != NO_FAULT]), chance)
    return first, Fault(kind, round(first.after_s + SECOND_FAULT_AFTER.draw(chance), 2), size, phase)


def fly(plan: Plan, table: Table, number: int) -> Flown:
    seed = (plan.setup.seed * 1_000_003 + number) % 2**32
    chance = random.Random(f"campaign {seed}")
    kind, level = plan.kinds[number % len(plan.kinds)], plan.levels[number // len(plan.kinds) % len(plan.levels)]
    changes = (_varied(plan.setup.world, kind, chance) if plan.varied else {}) | plan.fixed_world
    site, world = plan.setup.site.model_copy(update={"output": level}), plan.setup.world.model_copy(update=changes)
    setup = replace(plan.setup, site=site, world=world, seed=seed)
    rehearsal = Evacuation(table, setup)
    try:
        route_s = rehearsal.guide.prepare(rehearsal.start_m)
    except Refused:
        route_s = 0.0  # the flight will say why
    faults = draw_faults(plan, kind, route_s, chance)
    about = number, seed, level, kind.partition("=")[0], " ".join(map(str, faults)), changes
    size = faults[0].size if faults else None
    flight, watch = Evacuation(table, replace(setup, faults=faults), rehearsal.start_m).flight(), FlightWatch()
    try:
        result = flight.run(until=watch.look)
    except Refused as refusal:
        return Flown(*about, "unfit", str(refusal), "", rehearsal.start_m, 0, 0, 0, 0, size)
    end_m, place, reason = result.truth[-1].position_m, "", result.reason
    if result.outcome == "crashed":
        place = "doorway" if result.collisions and _is_narrow(rehearsal, end_m) else "open"
        reason += f", while {flight.companion.state.label}"
    return Flown(
        *about,
        result.outcome,
        reason,
        place,
        end_m,
        result.min_clearance_m or 0,
        _off_route_m(rehearsal, result) if route_s else 0,
        result.tracking_max_m,
        result.touchdown_speed_mps,
        size,
        struck_aloft=watch.struck_aloft,
        apart=watch.apart(flight, result),
        motor_margin=None if math.isnan(watch.motor_margin) else watch.motor_margin,
        motor_chatter_us=result.motor_chatter_us,
        position_max_m=result.position_max_m,
    )


def _off_route_m(rehearsal: Evacuation, result: Result) -> float:
    route = KDTree(rehearsal.guide.route_ahead()[:, :2])  # its points are 0.1 m apart, so this reads up to 5 cm high
    return float(route.query([row.position_m[:2] for row in result.truth])[0].max())


def _is_narrow(rehearsal: Evacuation, at_m: Vector) -> bool:
    """Whether the planned route itself, near this point, squeezes between walls."""
    route_m = rehearsal.guide.route_ahead()
    near_m = route_m[np.linalg.norm(route_m[:, :2] - at_m[:2], axis=1) < NEAR_M]
    spare_m = DOORWAY_M / 2 - rehearsal.setup.profile.radius_m
    return any(rehearsal.space.gap_m(*point) < spare_m for point in near_m.tolist())


@functools.lru_cache(1)
def _table_from(content: bytes) -> Table:
    with tempfile.NamedTemporaryFile() as file:  # a worker may share no disk with its caller
        file.write(content)
        file.flush()
        return load_table(file.name)


def _fly_batch(plan: Plan, table_content: bytes, numbers: list[int]) -> list[Flown]:
    return [fly(plan, _table_from(table_content), number) for number in numbers]


class Ledger:
    """The flights done so far, one JSON line each after a heading, so that an interrupted campaign resumes."""

    def __init__(self, path: Path, wanted: Plan, table: Table) -> None:
        self._path, routes = path, plan_bytes(table)
        text = path.read_text(errors="replace") if path.exists() else heading_of(wanted, routes) + "\n"
        lines = text.split("\n")[:-1]  # less a torn line
        try:
            plan = plan_to_resume(lines[0], wanted, routes)
        except (ValueError, TypeError, LookupError):  # not a heading that this y6evac reads
            plan = None
        if not plan:
            raise BadInput(f"{path.parent} holds a campaign with other settings: give another --out")
        self.plan = plan  # with the defaults that the campaign began with
        try:
            self.flights = {each.number: each for each in (Flown(**json.loads(line)) for line in lines[1:])}
        except (ValueError, TypeError) as error:
            raise BadInput(f"{path}: damaged; remove it to begin again") from error
        write_text(path, "".join(f"{line}\n" for line in lines), update=True)

    def add(self, flights: list[Flown]) -> None:
        with writing(self._path), self._path.open("a") as file:
            file.writelines(json.dumps(asdict(each)) + "\n" for each in flights)
        self.flights |= {each.number: each for each in flights}


def _chunks(items: Iterator[object], size: int) -> Iterator[list[object]]:
    return iter(lambda: list(islice(items, size)), [])


def run_campaign(
    table_content: bytes,
    count: int,
    ledger: Ledger,
    pool_map: Map = map,
    progress: Callable[[float], None] = lambda _: None,
) -> list[Flown]:
    """Flies those of the first `count` flights that the ledger lacks, and returns all of them."""
    plan = ledger.plan
    missing = [number for number in range(count) if number not in ledger.flights]
    done = count - len(missing)
    batches = _chunks(iter(missing), BATCH if plan.setup.autopilot == "builtin" else 1)
    for tasks in _chunks(batches, TASKS_AT_ONCE):
        for flights in pool_map(functools.partial(_fly_batch, plan, table_content), tasks):
            ledger.add(flights)
            done += len(flights)
            progress(done / count)
    return [ledger.flights[number] for number in range(count)]
