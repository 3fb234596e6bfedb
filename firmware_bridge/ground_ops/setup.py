"""Carries out a plan on a vehicle: show, back up, write, reboot, verify. What fails half way is undone."""

import contextlib
import itertools
import math
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from firmware_bridge.ground_ops.files import Files
from firmware_bridge.ground_ops.firmware import script_folder
from firmware_bridge.ground_ops.plans import BACKUP_HEADING, NO_SCRIPT, Plan
from firmware_bridge.ground_ops.session import Session, open_session
from firmware_bridge.mavlink.links import Signer, open_cable, resolve
from firmware_bridge.mavlink.messages import SCRIPT_FILE, mavlink
from params.ardupilot.changes import Change, Values
from params.ardupilot.rules import baud_rate
from params.ardupilot.wanted import write_parameters
from params.errors import BadInput, Refused

MAX_ROUNDS = 3  # a group's parameters appear only after its switch is on and the autopilot has rebooted
REBOOT_S = 60.0
SAVE_S = 1.0  # ArduPilot stores parameters in the background

Approve = Callable[[list[Change], str], bool]  # is shown the changes, and what becomes of the script


class Outcome(NamedTuple):
    changes: list[Change]
    values: Values  # at the end
    applied: bool  # False if there was nothing to do, or it was not approved


@contextlib.contextmanager
def _reconnect(addresses: list[str], signer: Signer | None, old_boot_s: float) -> Iterator[Session]:
    """To an autopilot that booted after `old_boot_s`, at each address in turn: a serial port may have a new rate."""
    began_s = time.monotonic()
    for address in itertools.cycle(addresses):
        if time.monotonic() - began_s > REBOOT_S:
            raise Refused(f"the autopilot did not come back on {addresses[0]}: power it off and on")
        with contextlib.ExitStack() as stack:
            try:
                session = Session(stack.enter_context(open_cable(address, signer)))
            except BadInput:  # a USB port is gone for a while
                time.sleep(0.5)
                continue
            if session.hears_autopilot(3) and session.boot_time_s() >= old_boot_s + 1:
                session.require_disarmed()
                yield session
                return


class _Job:
    """One vehicle over its reboots, and what was done to it."""

    def __init__(self, address: str, signer: Signer | None, backup: Path, say: Callable[[str], None]) -> None:
        self._address, self._signer, self._backup, self._say = address, signer, backup, say
        self._before: dict[str, float] = {}
        self._script_before: bytes | None = None
        self._written: dict[str, Change] = {}
        self._rates: list[int] = []  # that a serial port was given
        self.has_begun = False

    def _reconnect(self, old_boot_s: float) -> contextlib.AbstractContextManager[Session]:
        old = resolve(self._address)
        numbers = dict.fromkeys([*([] if old.is_network else self._rates), old.number])
        return _reconnect([str(old._replace(number=number)) for number in numbers], self._signer, old_boot_s)

    def run(self, plan: Plan, approve: Approve | None) -> Outcome:
        """Without `approve` it goes on from an earlier run."""
        connection = open_session(self._address, self._signer) if approve else self._reconnect(-math.inf)
        for round_number in range(MAX_ROUNDS + 1):
            with connection as session:
                boot_s, current, files = session.boot_time_s(), session.all_parameters(), Files(session)
                if not self.has_begun:
                    plan.admit(session, current)
                folder = script_folder(files)
                path = f"{folder}/{SCRIPT_FILE.name}"
                script = files.read(path) if SCRIPT_FILE.name in files.names_in(folder) else None
                shown, wanted_script = plan.changes(current), plan.script(script)
                changes = [change for change in shown if change.old is not None]
                if not changes and script == wanted_script:
                    return Outcome(list(self._written.values()), current, applied=self.has_begun)
                if round_number == MAX_ROUNDS:
                    break
                if approve and not self.has_begun:
                    if not approve(shown, "" if script == wanted_script else "upload" if wanted_script else "remove"):
                        return Outcome(shown, current, applied=False)
                    self._script_before = script
                if approve:
                    self._back_up(current)
                session.require_disarmed()
                self.has_begun = True
                if script != wanted_script:  # first, as the likelier to fail
                    files.remove(path) if wanted_script is None else files.write(path, wanted_script)
                self._write_and_reboot(session, changes)
                connection = self._reconnect(boot_s)
        stubborn = ", ".join(change.param for change in changes[:5]) + " and others" * (len(changes) > 5)
        raise Refused(f"{stubborn or SCRIPT_FILE.name} did not survive a reboot")

    def _back_up(self, current: Values) -> None:
        self._before = {**current, **self._before}
        heading = f"{BACKUP_HEADING}, {NO_SCRIPT}" if self._script_before is None else BACKUP_HEADING
        write_parameters(self._backup, self._before, heading)
        self._say(f"Saved the old values in {self._backup}.")

    def _write_and_reboot(self, session: Session, changes: list[Change]) -> None:
        self._say(f"Writing {len(changes)} parameters, and rebooting the autopilot.")
        for change in changes:
            self._written[change.param] = change._replace(old=self._before.get(change.param, change.old))
            if change.param.endswith("_BAUD"):
                self._rates.insert(0, baud_rate(change.new))
            session.set_parameter(change.param, change.new)
        session.until(lambda: False, SAVE_S)
        # Its answer may be lost as it goes down, so the next connection checks the uptime. Armed, it refuses.
        session.command(mavlink.MAV_CMD_PREFLIGHT_REBOOT_SHUTDOWN, 1, tries=3)

    def undo(self) -> None:
        self._say("Putting everything back.")
        self.run(Plan({name: self._before[name] for name in self._written}, self._script_before), None)


def apply(
    address: str, signer: Signer | None, plan: Plan, backup: Path, approve: Approve, say: Callable[[str], None]
) -> Outcome:
    job = _Job(address, signer, backup, say)
    try:
        return job.run(plan, approve)
    except (Refused, BadInput, KeyboardInterrupt) as error:
        if not job.has_begun:
            raise
        cause = str(error) or "interrupted"
        try:
            job.undo()
        except (Refused, BadInput, KeyboardInterrupt):
            raise Refused(f"{cause}; do not fly it before 'y6evac setup --restore {backup}' has worked") from error
        raise Refused(f"{cause}; the vehicle is as it was") from error
