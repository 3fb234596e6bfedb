"""Real ArduCopter SITL on y6evac's plant, through its JSON backend, in lock-step."""

import os
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from operator import itemgetter
from pathlib import Path

from firmware_bridge.mavlink.messages import AUTOPILOT, LOITER, SCRIPT_FILE, STABILIZE, Outbox, mavlink
from firmware_bridge.onboard.preflight import ORIGIN_DEGREES
from hil.autopilots.autopilot import PILOT_DESCENT_MPS
from hil.autopilots.read_back import SlowReadBack
from hil.vehicle._plant import Plant
from params.ardupilot.vehicle import motor_outputs
from params.ardupilot.wanted import in_all_spellings, write_parameters
from params.errors import BadInput, Refused
from params.profile import Profile
from params.site import Site

STEP_S = 0.00125  # ArduPilot will not arm unless the gyro runs at 1.8 times its 400 Hz loop
# SITL truncates each step to whole microseconds, so a rounding error must never make one come out short.
STAMP_STEP_S = STEP_S + 1e-10
SCRIPT_WAKE_S = 0.0012  # the script's thread looks at the simulated clock once a millisecond of real time
SILENCE_S = 30.0
FULL_THROTTLE_A = 50.0  # what SITL's battery model draws
VOLTS_STEP = 0.02  # SITL is told of the pack's sag in steps of this size

_SERVOS = struct.Struct("<HHI16H")
_SENSORS = (
    '\n{"timestamp":%.10f,"imu":{"gyro":[%.6f,%.6f,%.6f],"accel_body":[%.5f,%.5f,%.5f]},"position":[%.5f,%.5f,%.5f],'
    '"velocity":[%.5f,%.5f,%.5f],"quaternion":[%.7f,%.7f,%.7f,%.7f],%s"no_time_sync":1}\n'
)


def find_arducopter(kind: str) -> Path:
    name = os.environ.get("Y6EVAC_ARDUCOPTER", "arducopter") if kind == "ardupilot" else kind
    if found := shutil.which(name):
        return Path(found).absolute()
    if kind == "ardupilot":
        raise BadInput(f"no program {name}: put ArduCopter SITL on PATH, or name it in Y6EVAC_ARDUCOPTER")
    raise BadInput(f"--autopilot {kind}: expected builtin, ardupilot or the path of an ArduCopter SITL program")


def _simulation_parameters(profile: Profile, volts: float) -> dict[str, float]:
    hover_output = profile.rotor.spin_min + (profile.rotor.spin_max - profile.rotor.spin_min) * profile.hover_share**0.7
    return {
        "SIM_RATE_HZ": 1 / STEP_S,
        "SIM_BATT_VOLTAGE": volts,
        "BATT_CAPACITY": round(FULL_THROTTLE_A * hover_output * profile.battery.endurance_s / 3.6),
        "LOG_BACKEND_TYPE": 0,
        # The simulated pilot's radio: the mode switch rests at position 6
        "FLTMODE1": LOITER,
        "FLTMODE6": STABILIZE,
        "PILOT_SPEED_DN": round(100 * PILOT_DESCENT_MPS),
    }


class Sitl:
    """Runs in a folder of its own, which `close` removes. With `script=False` the Lua script is left out."""

    period_s = 2 * STEP_S

    def __init__(
        self,
        program: Path,
        plant: Plant,
        profile: Profile,
        site: Site,
        parameters: Mapping[str, float],
        script: bool = True,
    ) -> None:
        self._plant, self._rangefinder, self._full_volts = plant, site.rangefinder, profile.battery.full_volts
        self._volts = self._full_volts * plant.voltage_share
        self._read_back = SlowReadBack() if plant.world.slow_read_back else None
        self._wiring = itemgetter(*(output - 1 for output in motor_outputs(parameters)))
        self.script_in_step = False
        self._steps = 0
        self._frame_count = -1
        self._pwm: tuple[float, ...] = (0,) * 6
        self._peer: tuple[str, int] | None = None
        self._links: dict[socket.socket, socket.socket] = {}  # by the socket that listens for each
        self._console_outbox = Outbox(255, 190)
        with ExitStack() as self._cleanup:
            self.folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="y6evac-sitl-")))
            values = in_all_spellings(_simulation_parameters(profile, self._volts) | dict(parameters))
            write_parameters(self.folder / "defaults.parm", values, "For one simulated flight")
            (self.folder / "scripts").mkdir()
            if script:
                shutil.copy(SCRIPT_FILE, self.folder / "scripts")
            self._launch(program, site.links.serial_port)
            self._await_servos()
            self._cleanup = self._cleanup.pop_all()

    def _launch(self, program: Path, companion_port: int) -> None:
        # Every link goes out from SITL, so that it listens on none even where a namespace is not permitted.
        serials = dict.fromkeys(range(9), "none") | {int(companion_port == 0): "tcpclient:127.0.0.1:{console}"}
        serials[companion_port] = "tcpclient:127.0.0.1:{companion}"
        arguments = ["--model", "JSON:127.0.0.1", "--defaults", "defaults.parm"]
        arguments += ["--home", "{},{},0,0".format(*ORIGIN_DEGREES), "--sim-port-out", "{physics}"]
        arguments += ["--rc-in-port", "{receiver}", *(f"--serial{port}={link}" for port, link in serials.items())]
        ours, theirs = socket.socketpair()
        with ours, (self.folder / "output.txt").open("wb") as output:
            with theirs:
                launcher = [
                    sys.executable,
                    "-I",
                    "-S",
                    str(Path(__file__).with_name("sitl_launcher.py")),
                    str(theirs.fileno()),
                ]
                self._process = subprocess.Popen(
                    [*launcher, program, *arguments],
                    cwd=self.folder,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,  # Ctrl-C is for the flight, which lands
                )
            self._cleanup.callback(self._process.wait)
            self._cleanup.callback(self._process.kill)  # it ignores SIGTERM while it waits for physics
            descriptors = socket.recv_fds(ours, 16, 4)[1]
        if not descriptors:
            raise self._died()
        sockets = [self._cleanup.enter_context(socket.socket(fileno=each)) for each in descriptors]
        self._physics, self._radio, self._companion, self._console = sockets
        self._physics.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 0, 200_000))
        self._companion.setblocking(False)
        self._console.setblocking(False)

    def _died(self) -> Refused:
        last_words = (self.folder / "output.txt").read_text(errors="replace").strip().splitlines()[-1:]
        return Refused(f"ArduCopter SITL has stopped: {''.join(last_words) or 'it said nothing'}")

    def _await_servos(self) -> None:
        deadline = time.monotonic() + SILENCE_S
        while True:
            try:
                packet, peer = self._physics.recvfrom(128)
            except BlockingIOError:
                if self._process.poll() is not None or time.monotonic() > deadline:
                    raise self._died() from None
                continue
            _, _, count, *pwm = _SERVOS.unpack_from(packet)
            if peer != self._peer:
                self._steps = 0  # a first boot, or a reboot
            elif count == self._frame_count:
                continue  # a repeat, sent while we were busy
            self._peer, self._frame_count, self._pwm = peer, count, self._wiring(pwm)
            return

    def _step(self) -> None:
        plant = self._plant
        plant.step(self._pwm, STEP_S)
        self._steps += 1
        distance = f'"rng_1":{plant.range_m(self._rangefinder.height_m):.4f},' if self._rangefinder else ""
        sensors = _SENSORS % (self._steps * STAMP_STEP_S, *plant.read_imu(), *plant.state_ned[:10], distance)
        assert self._peer is not None
        self._physics.sendto(sensors.encode(), self._peer)
        self._await_servos()

    def _talk(self, listener: socket.socket, data: bytes) -> bytes:
        """Sends and receives without waiting. SITL connects when it boots, and again after a reboot."""
        with suppress(BlockingIOError):
            if listener not in self._links:
                link = self._links[listener] = self._cleanup.enter_context(listener.accept()[0])
                link.setblocking(False)
                link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with suppress(ConnectionError):
                if data:
                    self._links[listener].send(data)
                if received := self._links[listener].recv(1 << 16):
                    return received
            self._links.pop(listener).close()
        return b""

    def exchange(self, received: bytes) -> bytes:
        sent = self._talk(self._companion, received) if received else b""
        self._step()
        if self.script_in_step:
            time.sleep(SCRIPT_WAKE_S)
        self._step()
        if self._steps % 40 == 0:
            if (volts := self._full_volts * self._plant.voltage_share) < self._volts - VOLTS_STEP:
                self.set_battery(volts)
            self._talk(self._console, self._console_outbox.take())
        sent += self._talk(self._companion, b"")
        return self._read_back.held(sent) if self._read_back else sent

    def pilot(self, *, descending: bool) -> None:
        self._radio.send(struct.pack("<8H", 1500, 1500, 1000 if descending else 1500, 1500, 1000, 0, 0, 0))

    def set_battery(self, volts: float) -> None:
        self._volts = volts
        self._console_outbox.send(mavlink.MAVLink_param_set_message(*AUTOPILOT, b"SIM_BATT_VOLTAGE", volts, 9))

    def close(self) -> None:
        self._cleanup.close()
