"""Which parameters a set-up or a restore changes. Neither touches a calibration or turns off an arming check."""

import math
from collections.abc import Mapping
from pathlib import Path

from params.ardupilot.files import MAX_FILE_BYTES, parse_parameters
from params.ardupilot.names import ALL_ARMING_CHECKS, spelling_among
from params.ardupilot.wanted import CHECKED_NAMES, in_all_spellings, in_spelling_of, judge, wanted_parameters
from params.files import read_text
from params.profile import Profile
from params.site import Site

Values = Mapping[str, float]

BACKUP_HEADING = "y6evac backup, format 1"
NO_SCRIPT = "taken before y6evac's script was installed"
# The owner knows these better, so they are written only where a rule objects to them.
OWNERS_CHOICE = ("BATT_MONITOR", "BATT_LOW_VOLT", "SERIAL", "MOT_SPIN_ARM", "GUID_OPTIONS", "FS_OPTIONS")
OWN_POSITION = ("EK3_SRC", "VISO_", "COMPASS_")  # left alone when ArduPilot has its own position
# These follow from the profile's inertia and thrust. From guessed ones, they could make the vehicle oscillate.
AIRFRAME_GAINS = (
    "ATC_RAT_",
    "ATC_ANG_",
    "ATC_THR_",
    "ATC_INPUT_TC",
    "PSC_",
    "INS_GYRO_FILTER",
    "INS_ACCEL_FILTER",
    "MOT_THST_HOVER",
)
RATE_GAINS = ("ATC_RAT_RLL_P", "ATC_RAT_RLL_D", "ATC_RAT_PIT_P", "ATC_RAT_PIT_D")
FACTORY_RATE_GAINS = ((0.135, 0.0036) * 2, (0.1, 0.006) * 2)  # the second once the frame is a Y6


def _same(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=1e-6, abs_tol=1e-9)  # the autopilot keeps 32-bit numbers


def differing(target: Values, current: Values) -> dict[str, float]:
    return {name: value for name, value in target.items() if name in current and not _same(value, current[name])}


class SetUp:
    """With `gains` None, they are written only if the inertia is known, and the owner has not tuned them."""

    wants_script: bool | None = True

    def __init__(self, profile: Profile, site: Site, gains: bool | None) -> None:
        self._profile, self._site, self._gains = profile, site, gains
        self._wanted = wanted_parameters(profile, site)
        self.remarks: list[str] = []

    def _suits_our_gains(self, current: Values) -> bool:
        known = (*FACTORY_RATE_GAINS, [self._wanted[name] for name in RATE_GAINS])
        is_untuned = any(not differing(dict(zip(RATE_GAINS, gains, strict=True)), current) for gains in known)
        return is_untuned and not self._profile.is_guessed

    def target(self, current: Values) -> dict[str, float]:
        """In the vehicle's own spelling. Names that it lacks may appear once their group is switched on."""
        if self._gains is None:
            self._gains = self._suits_our_gains(current)
            self.remarks += [] if self._gains else ["ArduPilot's own gains were kept; --gains writes y6evac's."]
        wanted, kept = self._wanted, (*OWNERS_CHOICE, *(() if self._gains else AIRFRAME_GAINS))
        target = in_spelling_of({name: value for name, value in wanted.items() if not name.startswith(kept)}, current)
        if current.get("MOT_SPIN_ARM", 0) >= wanted["MOT_SPIN_MIN"]:
            target["MOT_SPIN_ARM"] = wanted["MOT_SPIN_ARM"]
        target |= {finding.param: finding.wanted for finding in judge(current, self._profile, self._site)}
        untouched = OWN_POSITION if self._site.pose.source == "autopilot" else ()
        return {name: value for name, value in target.items() if not name.startswith(untouched)}


def _arming_checks(values: Values) -> int:
    spelling = spelling_among("ARMING_CHECK", values)
    checks = int(spelling.to_46(values[spelling.name])) if spelling.name in values else 1
    return ALL_ARMING_CHECKS if checks & 1 else checks


class Restore:
    """Puts back each parameter that a set-up can write."""

    def __init__(self, backup: Path) -> None:
        text = read_text(backup, MAX_FILE_BYTES)
        self._values = parse_parameters(text, backup)
        self.wants_script = False if NO_SCRIPT in text else None
        self.remarks: list[str] = []

    def target(self, current: Values) -> dict[str, float]:
        ours = {*CHECKED_NAMES, *in_all_spellings(wanted_parameters(Profile(), Site()))}
        if _arming_checks(current) & ~_arming_checks(self._values):
            ours -= {"ARMING_CHECK", "ARMING_SKIPCHK"}
            self.remarks = ["The backup has arming checks off. They were left on."]
        return {name: value for name, value in self._values.items() if name in ours}
