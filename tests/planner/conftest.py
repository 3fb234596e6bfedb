import math
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from hil.vehicle.walls import walls_of
from params.guidance import GUIDE_PERIOD_S, GuideStatus
from planner.maps.building import load_building
from planner.mdp.train import train


@pytest.fixture(scope="session")
def paper_table():
    return train(load_building())


@pytest.fixture(scope="session")
def two_floors_table():
    return train(load_building("two-floors"))


@pytest.fixture
def drawn(tmp_path):
    """Makes a building from a function of x and y that is true in free space."""

    def draw(is_free, size_m, exits, resolution=0.05):
        y, x = (np.mgrid[: round(size_m[1] / resolution), : round(size_m[0] / resolution)] + 0.5) * resolution
        Image.fromarray(is_free(x, y)[::-1].astype(np.uint8) * 255).save(tmp_path / "map.png")
        return load_building(tmp_path / "map.png", exits, resolution)

    return draw


@pytest.fixture
def with_door(drawn):
    """Makes an 8 m square that a wall divides, with a door in its middle. The exit is on the far side."""

    def draw(width_m, offset_m=0.0, angle_deg=0.0, resolution=0.05, thickness_m=0.15):
        cos, sin = math.cos(math.radians(angle_deg)), math.sin(math.radians(angle_deg))

        def is_free(x, y):
            through, along = (x - 4) * cos + (y - 4) * sin, (y - 4) * cos - (x - 4) * sin
            return (abs(through - 0.01) > thickness_m / 2) | (abs(along - offset_m) < width_m / 2)

        return drawn(is_free, (8, 8), [(6.5, 6.0)], resolution)

    return draw


def fly_point_mass(guide, start, *, events=(), seed=0, limit_s=600):
    """Flies a guide on a noisy point mass that follows a velocity 0.3 s late. `events` are (seconds, function)."""
    rng, walls = np.random.default_rng(seed), walls_of(guide.table.building, guide.profile)
    expected_s = guide.prepare(start)
    vehicle = SimpleNamespace(position=np.add(start, (0, 0, guide.site.leading.height_m)), following=True)
    velocity, events, rows = np.zeros(3), sorted(events, key=lambda event: event[0]), []
    for tick in range(round(limit_s / GUIDE_PERIOD_S)):
        while events and events[0][0] <= tick * GUIDE_PERIOD_S:
            events.pop(0)[1](vehicle)
        seen = vehicle.position - 0.025 * velocity + rng.normal(0, 0.01, 3)
        guidance = guide.step(tick * GUIDE_PERIOD_S, tuple(seen), tuple(velocity), vehicle.following)
        rows.append((vehicle.position, walls.gap_m(*vehicle.position), guidance))
        if guidance.status in (GuideStatus.ARRIVED, GuideStatus.NO_ROUTE):
            break
        wanted = np.array(guidance.velocity_mps)
        if guidance.position_m is not None:
            wanted += 1.5 * (guidance.position_m - vehicle.position) + 0.3 * np.array(guidance.acceleration_mps2)
        change = (wanted - velocity) * (1 - math.exp(-GUIDE_PERIOD_S / 0.3))
        vehicle.position = vehicle.position + (velocity + change / 2) * GUIDE_PERIOD_S
        velocity = velocity + change
    positions, gaps, guidances = zip(*rows, strict=True)
    positions = np.array(positions)
    raised = (0, 0, guide.site.leading.height_m)
    passed = {
        each.name: np.linalg.norm(positions - each.position_m - raised, axis=1).min()
        for each in guide.table.building.exits
    }
    return SimpleNamespace(
        positions=positions,
        gap_m=min(gaps),
        guidances=guidances,
        status=guidances[-1].status,
        seconds=len(rows) * GUIDE_PERIOD_S,
        expected_s=expected_s,
        exits=[name for name, distance in passed.items() if distance < 0.5],
    )


@pytest.fixture
def fly():
    return fly_point_mass
