"""Pose sources behind one interface, and the transform that places each in the building."""

import contextlib
import importlib
import runpy
from collections.abc import Callable, Iterable, Iterator

from firmware_bridge.mavlink.links import Signer
from firmware_bridge.pose_sources.natnet import NatNet
from firmware_bridge.pose_sources.odometry import Odometry, Served, SitlTruth
from firmware_bridge.pose_sources.source import PoseSource, Reading, WaitingSource
from firmware_bridge.pose_sources.transform import Transform
from firmware_bridge.pose_sources.tum import Tum
from params.errors import BadInput
from params.pose import Pose
from params.site import PoseSettings

__all__ = ["PlacedSource", "PoseSource", "Reading", "WaitingSource", "open_poses"]


class PlacedSource:
    """A source's readings as poses of the vehicle in the building. A source that fails only falls silent."""

    def __init__(self, source: PoseSource) -> None:
        self.source = source
        self._transform = Transform(source)

    @property
    def filenos(self) -> list[int]:
        return self.source.filenos

    def _poses(self, readings: Callable[[], Iterable[Reading]], now_s: float) -> list[Pose]:
        try:
            return [pose for reading in readings() if (pose := self._transform.pose(reading, now_s))]
        except Exception as error:  # a user's code: the flight must live on, to land
            self.source.trouble = f"it failed with {error!r}"
            return []

    def read(self, now_s: float) -> list[Pose]:
        return self._poses(lambda: self.source.read(now_s), now_s)

    def overhear(self, now_s: float, from_autopilot: bytes) -> list[Pose]:
        return self._poses(lambda: self.source.overhear(from_autopilot), now_s)

    def silence(self) -> str:
        """What to tell a user when no pose arrives."""
        trouble = self.source.trouble
        return f"no pose from {self.source.settings.source}" + (f": {trouble}" if trouble else "")


def _own_source(settings: PoseSettings) -> PoseSource:
    where, _, name = settings.source.rpartition(":")
    try:
        names = runpy.run_path(where) if where.endswith(".py") else vars(importlib.import_module(where))
        if not (isinstance(names.get(name), type) and issubclass(names[name], PoseSource)):
            raise BadInput(f"pose.source: {where} has no subclass of PoseSource called {name}")
        source: PoseSource = names[name](settings)
    except BadInput:
        raise
    except Exception as error:
        raise BadInput(f"pose.source: {where} failed with {type(error).__name__}: {error}") from error
    return source


@contextlib.contextmanager
def open_poses(settings: PoseSettings, signer: Signer | None = None) -> Iterator[PlacedSource]:
    sources: dict[str, Callable[[PoseSettings], PoseSource]] = {
        "natnet": NatNet,
        "mavlink": lambda settings: Odometry(settings, signer),
        "tum": Tum,
        "autopilot": PoseSource,
        "served": Served,
        "sitl": lambda settings: SitlTruth(settings, signer),
    }
    with contextlib.closing(sources.get(settings.source, _own_source)(settings)) as source:
        yield PlacedSource(source)
