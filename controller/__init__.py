"""Estimation, reference shaping, SE(3) control and the Y6 mixer. No I/O. World vectors are NED, body vectors FRD."""

from controller._mixer import Mixer
from controller._pipeline import Pipeline
from controller._se3 import Controller, CustomController
from controller._shaper import Shaper
from controller.estimation._estimator import Estimator
from controller.estimation._navigator import Navigator

__all__ = ["Controller", "CustomController", "Estimator", "Mixer", "Navigator", "Pipeline", "Shaper"]
