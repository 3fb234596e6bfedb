from typing import Final

class FaultDetector:
    lost_motor: Final[int]
    lopsided: Final[bool]
    touched_down: Final[bool]
