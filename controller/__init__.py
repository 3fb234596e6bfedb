"""Reference shaping, SE(3) control, observers and the Y6 mixer. No I/O. World vectors are NED, body vectors FRD."""

from controller._mixer import Mixer
from controller._pipeline import Tracker
from controller._se3 import Controller, CustomController
from controller._shaper import Shaper

__all__ = ["Controller", "CustomController", "Mixer", "Shaper", "Tracker"]
