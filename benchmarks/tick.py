"""One 200 Hz tick, from bytes in to bytes out, against pymavlink and NumPy on the bytes of a recorded flight.

Ours is the whole `Companion.step`, supervisor, pose feed and telemetry included. The peer does less: it decodes the
state, runs the observers, the SE(3) law and a clipped pseudo-inverse mixer, and encodes the commands.
"""

import time

import numpy as np

from benchmarks import Result, best_seconds, case, worst_of
from firmware_bridge.mavlink.messages import mavlink
from firmware_bridge.onboard.companion import Companion
from firmware_bridge.onboard.states import State
from hil.flight import Flight, Setup
from params.profile import ARM_BEARINGS_DEG, GRAVITY_MPS2, Profile
from params.site import Output, Site
from planner.guidance import patterns

DT = 0.005


def _cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Ten times as fast as `numpy.cross` on single vectors, as anyone who timed this loop would write it."""
    (ax, ay, az), (bx, by, bz) = a.tolist(), b.tolist()
    return np.array([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx])


class PythonTick:
    def __init__(self, profile: Profile, sends_motors: bool) -> None:
        self.profile, self.sends_motors, self.inertia = profile, sends_motors, np.array(profile.inertia_kgm2)
        self.autopilot, self.ground, self.latest = mavlink.MAVLink(None, 1, 191), mavlink.MAVLink(None), {}
        bearings = np.radians([ARM_BEARINGS_DEG[motor.arm] for motor in profile.motors])
        twist = [profile.rotor.yaw_torque_m * (-1 if motor.clockwise else 1) for motor in profile.motors]
        self.effect = np.array([np.ones(6), -profile.arm_m * np.sin(bearings), profile.arm_m * np.cos(bearings), twist])
        self.allocation = np.linalg.pinv(self.effect)
        self.force, self.torque, self.rates, self.thrusts = np.zeros(3), np.zeros(3), np.zeros(3), np.zeros(6)

    def step(self, from_autopilot: bytes, from_ground: bytes) -> bytes:
        for link, data in ((self.autopilot, from_autopilot), (self.ground, from_ground)):
            for message in (link.parse_buffer(data) or ()) if data else ():
                self.latest[message.get_type()] = message
        try:
            names = "ATTITUDE_QUATERNION", "LOCAL_POSITION_NED", "HIGHRES_IMU", "SERVO_OUTPUT_RAW"
            a, p, imu, servos, goal = (self.latest[name] for name in (*names, "SET_POSITION_TARGET_LOCAL_NED"))
        except KeyError:
            return b""
        gains, mass, (w, x, y, z) = self.profile.gains, self.profile.mass_kg, (a.q1, a.q2, a.q3, a.q4)
        body = 2 * np.array(
            [
                [0.5 - y * y - z * z, x * y - w * z, x * z + w * y],
                [x * y + w * z, 0.5 - x * x - z * z, y * z - w * x],
                [x * z - w * y, y * z + w * x, 0.5 - x * x - y * y],
            ]
        )
        rates = np.array([a.rollspeed, a.pitchspeed, a.yawspeed])
        spin = (np.array([getattr(servos, f"servo{motor}_raw") for motor in range(1, 7)]) - 1150) / 800
        self.thrusts += DT / self.profile.rotor.lag_s * (8 * spin * (0.35 + 0.65 * spin) - self.thrusts)
        given, gyroscopic = self.effect @ self.thrusts, _cross(rates, self.inertia * rates)
        felt = body @ np.array([mass * imu.xacc, mass * imu.yacc, mass * imu.zacc + given[0]])
        self.force += DT * gains.force_observer * (felt - self.force)
        twisted = self.inertia * (rates - self.rates) / DT + gyroscopic - given[1:]
        self.torque += DT * gains.torque_observer * (twisted - self.torque)
        self.rates = rates

        push = gains.position * np.array([p.x - goal.x, p.y - goal.y, p.z - goal.z])
        push += gains.velocity * np.array([p.vx - goal.vx, p.vy - goal.vy, p.vz - goal.vz])
        push += np.array([-goal.afx, -goal.afy, GRAVITY_MPS2 - goal.afz]) + self.force / mass
        down, yaw = push / np.sqrt(push @ push), np.arctan2(goal.vy, goal.vx)
        right = _cross(down, np.array([np.cos(yaw), np.sin(yaw), 0]))
        right /= np.sqrt(right @ right)
        wanted = np.array([_cross(right, down), right, down]).T
        thrust, stamp = mass * push @ body[:, 2], a.time_boot_ms
        w = np.sqrt(max(1 + wanted.trace(), 1e-9)) / 2
        attitude = [w, *((wanted - wanted.T)[(2, 0, 1), (1, 2, 0)] / (4 * w))]
        sent = self.autopilot.set_attitude_target_encode(stamp, 1, 1, 7, attitude, 0, 0, 0, thrust / 44.4).pack(
            self.autopilot
        )
        if not self.sends_motors:
            return sent
        error = wanted.T @ body
        error = (error - error.T)[(2, 0, 1), (1, 2, 0)] / 2
        torque = gyroscopic - self.inertia * (gains.tilt * error + gains.tilt_rate * rates) - self.torque
        shares = np.clip(self.allocation @ np.array([thrust, *torque]), 0, 8) / 8
        outputs = 0.15 + 0.8 * (np.sqrt(0.35**2 + 2.6 * shares) - 0.35) / 1.3
        command = self.autopilot.set_actuator_control_target_encode(1000 * stamp, 0, 1, 1, [*outputs, 0, 0])
        return command.pack(self.autopilot) + sent


def _case(level: Output) -> Result:
    setup, before, during = Setup(site=Site(output=level), seed=21), [], []
    flight = Flight(setup, patterns.figure_of_eight(setup.site, 0.8, laps=1))
    step = flight.companion.step

    def recorded(*inputs: object) -> tuple[bytes, bytes]:
        if flight.companion.state <= State.FLYING:
            (during if flight.companion.state is State.FLYING else before).append(inputs)
        return step(*inputs)

    flight.companion.step = recorded
    flight.run()

    def ours() -> float:
        companion = Companion(setup.profile, setup.site)
        for inputs in before:
            companion.step(*inputs)
        started = time.perf_counter()
        for inputs in during:
            companion.step(*inputs)
        assert companion.loop.ticks > len(during) and companion.state >= State.FLYING
        return time.perf_counter() - started

    def peer() -> None:
        tick = PythonTick(setup.profile, level == "motors")
        for _, from_autopilot, from_ground, _ in during:
            sent = tick.step(from_autopilot, from_ground)
        assert sent

    each_us = 1e6 / len(during)
    return case(level, min(ours() for _ in range(15)) * each_us, best_seconds(peer) * each_us)


def run() -> Result:
    return worst_of([_case("motors"), _case("attitude")], "us/tick")
