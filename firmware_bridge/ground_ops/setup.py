"""Brings a vehicle's parameters and script to a target: show, back up, write, reboot, verify."""

import contextlib
import itertools
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from firmware_bridge.ground_ops.changes import BACKUP_HEADING, NO_SCRIPT, Restore, SetUp, Values, differing
from firmware_bridge.ground_ops.session import Session, open_session
from firmware_bridge.ground_ops.vehicle import Vehicle, open_vehicle
from firmware_bridge.mavlink.links import Signer, open_cable, resolve
from firmware_bridge.mavlink.messages import SCRIPT_FILE
from params.ardupilot.rules import baud_rate
from params.ardupilot.wanted import write_parameters
from params.errors import BadInput, Refused

MAX_ROUNDS = 3  # a group's parameters appear only after its switch is on and the autopilot has rebooted
REBOOT_S = 60.0
SAVE_S = 1.0  # ArduPilot stores parameters in the background


class Change(NamedTuple):
    param: str
    old: float | None  # None if it appears only after a reboot
    new: float


class Outcome(NamedTuple):
    changes: list[Change]
    values: Values  # at the end
    applied: bool  # False if there was nothing to do, or it was not approved


def _script_folder(vehicle: Vehicle) -> str:
    return "/APM/scripts" if "APM" in (vehicle.names_in("/") or ()) else "scripts"  # a board's, or the simulator's


@contextlib.contextmanager
def _after_reboot(addresses: list[str], signer: Signer | None, old_boot_s: float) -> Iterator[Session]:
    """Tries the addresses in turn, since a serial port may have come back at another rate."""
    began_s = time.monotonic()
    for address in itertools.cycle(addresses):
        if time.monotonic() - began_s > REBOOT_S:
            raise Refused(f"the autopilot did not come back from its reboot on {addresses[0]}: power it off and on")
        with contextlib.ExitStack() as stack:
            try:
                session = Session(stack.enter_context(open_cable(address, signer)))
            except BadInput:  # a USB port is gone for a while
                time.sleep(0.5)
                continue
            if session.hears_autopilot(3) and session.boot_time_s() > old_boot_s + 1:
                session.require_disarmed()
                yield session
                return


def _addresses(address: str, written: Values) -> list[str]:
    old = resolve(address)
    rates = [baud_rate(value) for name, value in written.items() if name.endswith("_BAUD") and not old.is_network]
    return [str(old._replace(number=number)) for number in dict.fromkeys([*rates, old.number])]


def apply(
    address: str,
    signer: Signer | None,
    plan: SetUp | Restore,
    backup: Path,
    approve: Callable[[list[Change], str], bool],
    say: Callable[[str], None],
) -> Outcome:
    """`approve` is shown the changes, and what becomes of the script."""
    before: dict[str, float] = {}
    written: dict[str, float] = {}
    connection = open_session(address, signer)
    for round_number in range(MAX_ROUNDS + 1):
        with connection as session, contextlib.ExitStack() as stack:
            boot_s = session.boot_time_s()
            vehicle = stack.enter_context(open_vehicle(session))
            current = vehicle.parameters()
            before = current | before
            target, folder = plan.target(current), _script_folder(vehicle)
            changes = differing(target, current)
            has_script = SCRIPT_FILE.name in (vehicle.names_in(folder) or ())
            uploads = plan.wants_script is True and not vehicle.holds(SCRIPT_FILE, folder)
            removes = plan.wants_script is False and has_script
            if not (changes or uploads or removes):
                done = [Change(name, before[name], current[name]) for name in written if name in current]
                return Outcome(done, current, applied=round_number > 0)
            if round_number == MAX_ROUNDS:
                break
            if round_number == 0:
                heading = BACKUP_HEADING if has_script else f"{BACKUP_HEADING}, {NO_SCRIPT}"
                shown = [Change(n, current.get(n), v) for n, v in target.items() if n in changes or n not in current]
                script = "upload" if uploads else "remove" if removes else ""
                if not approve(shown, script):
                    return Outcome(shown, current, applied=False)
            write_parameters(backup, before, heading)
            say(f"Saved the old values in {backup}. Writing {len(changes)} parameters.")
            vehicle.write(changes)
            written |= changes
            if uploads:
                vehicle.upload(SCRIPT_FILE, folder)
            if removes:
                vehicle.remove(f"{folder}/{SCRIPT_FILE.name}")
            time.sleep(SAVE_S)
            say("Rebooting the autopilot.")
            connection = _after_reboot(_addresses(address, written), signer, boot_s)
            vehicle.reboot()
    stubborn = ", ".join([*changes][:5]) + " and others" * (len(changes) > 5) or SCRIPT_FILE.name
    raise Refused(f"{stubborn} did not survive a reboot; 'setup --restore {backup}' undoes the rest")
