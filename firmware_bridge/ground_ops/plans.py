"""What a set-up, a restore and the undoing of either bring a vehicle to."""

from pathlib import Path

from firmware_bridge.ground_ops.files import Files
from firmware_bridge.ground_ops.firmware import other_scripts, require_firmware, rival_problem
from firmware_bridge.ground_ops.session import Session
from firmware_bridge.mavlink.messages import SCRIPT_FILE
from params.ardupilot.changes import Change, Values, changes_to, needed_changes
from params.ardupilot.files import MAX_FILE_BYTES, parse_parameters
from params.ardupilot.names import ALL_ARMING_CHECKS, spelling_among
from params.ardupilot.wanted import CHECKED_NAMES, in_all_spellings, wanted_parameters
from params.errors import Refused
from params.files import read_text
from params.profile import Profile
from params.site import Site

BACKUP_HEADING = "y6evac backup, format 1"
NO_SCRIPT = "taken before y6evac's script was installed"
# No release has written these, so what they are now is the owner's doing.
ONLY_READ = ("SERVO", "AHRS_TRIM", "MOT_BAT_", "MOT_PWM_TYPE", "SCHED_", "FSTRATE_", "PILOT_", "SYSID_ENF", "MAV_OPT")


class Plan:
    """Brings the parameters to `values`, and the script to `script`; with None there is to be none."""

    def __init__(self, values: Values, script: bytes | None) -> None:
        self._values, self._script = values, script
        self.remarks: list[str] = []

    def admit(self, session: Session, current: Values) -> None:
        """Raises `Refused` for a vehicle that must be left alone."""

    def changes(self, current: Values) -> list[Change]:
        return changes_to({name: (value, "as it was") for name, value in self._values.items()}, current)

    def script(self, current: bytes | None) -> bytes | None:
        return self._script


class SetUp(Plan):
    def __init__(self, profile: Profile, site: Site, *, gains: bool = False) -> None:
        super().__init__({}, SCRIPT_FILE.read_bytes())
        self._profile, self._site, self._gains = profile, site, gains
        if gains and profile.is_guessed:
            self.remarks.append("The gains follow from a guessed inertia. Fit the profile first if you can.")

    def admit(self, session: Session, current: Values) -> None:
        require_firmware(session, current, feeds_poses=self._site.pose.source != "autopilot")
        if problem := rival_problem(files := Files(session)):
            raise Refused(problem)
        if not current["SCR_ENABLE"] and (others := other_scripts(files)):
            self.remarks.append(f"With scripting on, these run too: {', '.join(others)}.")

    def changes(self, current: Values) -> list[Change]:
        return needed_changes(current, self._profile, self._site, gains=self._gains)


def _arming_checks(values: Values) -> int:
    spelling = spelling_among("ARMING_CHECK", values)
    checks = int(spelling.to_46(values[spelling.name])) if spelling.name in values else 1
    return ALL_ARMING_CHECKS if checks & 1 else checks


class Restore(Plan):
    """Puts back each parameter that the set-up of any release can write."""

    def __init__(self, backup: Path) -> None:
        text = read_text(backup, MAX_FILE_BYTES)
        ours = {*CHECKED_NAMES, *in_all_spellings(wanted_parameters(Profile(), Site()))}
        values = parse_parameters(text, backup)
        super().__init__(
            {name: values[name] for name in values if name in ours and not name.startswith(ONLY_READ)}, None
        )
        self._had_script = NO_SCRIPT not in text

    def changes(self, current: Values) -> list[Change]:
        changes = super().changes(current)
        if _arming_checks(current) & ~_arming_checks(self._values):
            self.remarks = ["The backup has arming checks off. They are left on."]
            return [change for change in changes if not change.param.startswith("ARMING_")]
        return changes

    def script(self, current: bytes | None) -> bytes | None:
        return current if self._had_script else None
