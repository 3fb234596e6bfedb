from typing import Final

class FaultDetector:
    lost_motor: Final[int]
    acquittals: Final[int]
    motor_margin: Final[float]
    resting_s: Final[float]
    unloaded_s: Final[float]
    oscillating: Final[bool]
    holds_a_motor: Final[bool]
    lopsided: Final[bool]
    touched_down: Final[bool]
