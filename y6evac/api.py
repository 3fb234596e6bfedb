"""y6evac from Python. These names stay as they are; everything else in the packages may change."""

from controller import Controller, CustomController, Mixer
from hil.flight import Flight, Setup
from hil.outcome import Result
from hil.scenarios.evacuation import Evacuation
from hil.scenarios.faults import Fault
from hil.scenarios.unmapped import Obstacle, Shut
from hil.world import World
from params.errors import BadInput, Refused
from params.guidance import Guidance, Guide, GuideStatus
from params.pose import Pose
from params.profile import Profile, load_profile
from params.site import Site, load_site
from planner.maps.building import Building, load_building
from planner.mdp.table import Table, load_table, save_table
from planner.mdp.train import train

__all__ = [
    "BadInput",
    "Building",
    "Controller",
    "CustomController",
    "Evacuation",
    "Fault",
    "Flight",
    "Guidance",
    "Guide",
    "GuideStatus",
    "Mixer",
    "Obstacle",
    "Pose",
    "Profile",
    "Refused",
    "Result",
    "Setup",
    "Shut",
    "Site",
    "Table",
    "World",
    "load_building",
    "load_profile",
    "load_site",
    "load_table",
    "save_table",
    "train",
]
