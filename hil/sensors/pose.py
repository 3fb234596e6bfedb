"""The simulated tracking system: noisy, late, and open to faults."""

import math
from collections import deque
from collections.abc import Callable, Iterable

from firmware_bridge.frames import attitude_to_ned, euler_angles, to_ned
from firmware_bridge.mavlink.messages import Outbox
from firmware_bridge.onboard.pose_feed import send_pose
from firmware_bridge.onboard.preflight import send_origin
from hil.vehicle._plant import Plant
from hil.world import World
from params.pose import Pose

ORIGIN_SETTLED_S = 8.0  # after either autopilot's boot


class PoseSensor:
    def __init__(self, plant: Plant, world: World) -> None:
        self._plant, self._period_s = plant, world.pose_period_s
        self._noise = world.pose_noise_m, math.radians(world.pose_noise_deg)
        self._under_way: deque[Pose] = deque()
        self._next_sample_s = 0.0
        self.due_s = 0.0  # nothing happens before then
        self.delay_s = world.pose_delay_s
        self.fault: Callable[[Pose], Pose | None] | None = None

    def add_fault(self, fault: Callable[[Pose], Pose | None]) -> None:
        """It acts on what the earlier faults leave."""
        earlier = self.fault or (lambda pose: pose)
        self.fault = lambda pose: fault(left) if (left := earlier(pose)) else None

    def step(self, plant_time_s: float, now_s: float) -> list[Pose]:
        """The poses that have arrived by `now_s`."""
        under_way, arrived = self._under_way, []
        if plant_time_s >= self._next_sample_s - 1e-7:
            self._next_sample_s += self._period_s
            pose: Pose | None = Pose(plant_time_s, *self._plant.noisy_pose(*self._noise))
            if pose and self.fault:
                pose = self.fault(pose)
            if pose:
                under_way.append(pose)
        while under_way and under_way[0].time_s + self.delay_s <= now_s + 1e-7:
            arrived.append(under_way.popleft())
        self.due_s = min(self._next_sample_s, under_way[0].time_s + self.delay_s if under_way else math.inf) - 1e-7
        return arrived


class OwnPosition:
    """Stands in for beacons or optical flow: it gives the autopilot poses and an origin past the companion."""

    def __init__(self) -> None:
        self._outbox = Outbox(1, 197)
        self._origin_s = 0.0

    def messages(self, poses: Iterable[Pose]) -> bytes:
        for pose in poses:
            if pose.time_s > ORIGIN_SETTLED_S:
                angles = euler_angles(attitude_to_ned(pose.quaternion_wxyz))
                send_pose(self._outbox, pose.time_s, to_ned(pose.position_m), angles)
            elif pose.time_s > self._origin_s:
                self._origin_s += 0.5
                send_origin(self._outbox)
        return self._outbox.take()
