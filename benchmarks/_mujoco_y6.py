"""The same Y6 in MuJoCo, for the plant's benchmark and tests. The world is NED: gravity points along +z."""

import math

import mujoco
import numpy as np

from params.profile import ARM_BEARINGS_DEG, GRAVITY_MPS2, Profile


class MujocoY6:
    """Each motor is a lagging actuator. An upper one also takes its share from the lower rotor."""

    def __init__(self, profile: Profile, drag_per_s: float, step_s: float) -> None:
        rotor, sites, actuators = profile.rotor, [], []
        for number, motor in enumerate(profile.motors):
            bearing = math.radians(ARM_BEARINGS_DEG[motor.arm])
            forward, right = profile.arm_m * math.cos(bearing), profile.arm_m * math.sin(bearing)
            sites.append(f'<site name="m{number}" pos="{forward} {right} 0"/>')
            twist = rotor.yaw_torque_m * (-1 if motor.clockwise else 1)
            # The lower rotor turns the other way, so the thrust that it loses adds to the upper one's twist.
            loss = rotor.coaxial_loss * motor.upper
            gear = f"0 0 {loss - 1} 0 0 {twist * (1 + loss)}"
            actuators.append(f'<general site="m{number}" gear="{gear}" dyntype="filter" dynprm="{rotor.lag_s}"/>')
        inertia = " ".join(map(str, profile.inertia_kgm2))
        drag = f'damping="{drag_per_s * profile.mass_kg}"'
        slides = "".join(f'<joint type="slide" axis="{axis}" {drag}/>' for axis in ("1 0 0", "0 1 0", "0 0 1"))
        self.model = mujoco.MjModel.from_xml_string(f"""
            <mujoco>
              <option timestep="{step_s}" gravity="0 0 {GRAVITY_MPS2}" integrator="RK4">
                <flag constraint="disable"/>
              </option>
              <worldbody><body>{slides}<joint type="ball"/>
                <inertial pos="0 0 0" mass="{profile.mass_kg}" diaginertia="{inertia}"/>
                {"".join(sites)}
              </body></worldbody>
              <actuator>{"".join(actuators)}</actuator>
            </mujoco>""")
        self.data = mujoco.MjData(self.model)

    @property
    def state_ned(self) -> np.ndarray:
        position, velocity = self.data.qpos, self.data.qvel
        return np.concatenate([position[:3], velocity[:3], position[3:], velocity[3:]])

    @state_ned.setter
    def state_ned(self, state: np.ndarray) -> None:
        self.data.qpos[:], self.data.qvel[:] = (*state[:3], *state[6:10]), (*state[3:6], *state[10:])

    def step(self, thrusts_n: np.ndarray, count: int) -> None:
        self.data.ctrl[:] = thrusts_n
        mujoco.mj_step(self.model, self.data, count)
