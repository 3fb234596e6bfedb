import csv

import pytest

from planner.fire.rescue_xml import read_scenario, read_town
from planner.fire.world import World


@pytest.fixture(scope="session")
def rcrs(shared_data):
    return shared_data / "rcrs"


@pytest.fixture(scope="session")
def recorded(rcrs):
    """Reads a table that the real server wrote."""
    return lambda name: list(csv.DictReader((rcrs / name).read_text().splitlines()))


@pytest.fixture(scope="session")
def town(rcrs):
    return read_town(rcrs / "test/map.gml")


@pytest.fixture(scope="session")
def tasks(rcrs, town):
    return {name: World(town, read_scenario(rcrs / f"tasks/{name}.xml", town)) for name in ("t1", "t3")}
