import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from firmware_bridge.frames import attitude_to_building, attitude_to_ned, euler_angles, to_building, to_ned


def test_a_point_on_the_body_is_the_same_point_in_both_frames():
    forward_left_up = np.array([0.3, -0.7, 0.2])
    for turn in Rotation.random(50, rng=0):
        attitude = attitude_to_ned(turn.as_quat(scalar_first=True))
        in_ned = Rotation.from_quat(attitude, scalar_first=True)
        np.testing.assert_allclose(
            to_building(in_ned.apply(forward_left_up * (1, -1, -1))), turn.apply(forward_left_up)
        )
        np.testing.assert_allclose(attitude_to_building(attitude), turn.as_quat(scalar_first=True), atol=1e-12)
        np.testing.assert_allclose(euler_angles(attitude), in_ned.as_euler("xyz"), atol=1e-9)


@pytest.mark.parametrize("degrees", [0, 30, 90, 180])
def test_yaw_in_ned_is_ninety_degrees_less_yaw_in_the_building(degrees):
    attitude = attitude_to_ned(Rotation.from_euler("z", degrees, degrees=True).as_quat(scalar_first=True))
    assert np.degrees(euler_angles(attitude)[2]) == pytest.approx(90 - degrees)
    assert to_ned((1, 2, 3)) == (2, 1, -3)
