"""`setup` against a stand-in for a board, which can lack things and fail half way."""

import struct
from contextlib import nullcontext

import pytest

from firmware_bridge.ground_ops import session, setup
from firmware_bridge.ground_ops.plans import Restore, SetUp
from firmware_bridge.ground_ops.session import Session
from firmware_bridge.mavlink.messages import AUTOPILOT, SCRIPT_FILE, Outbox, Parser, decode, mavlink
from params.ardupilot.rules import DEFAULTS
from params.errors import Refused
from params.profile import Profile
from params.site import Site

OURS = f"/APM/scripts/{SCRIPT_FILE.name}"


class Board(Session):
    """Answers at once, as ArduCopter 4.6 does on a port with "don't forward": it echoes no write."""

    def __init__(self, version=(4, 6, 2), has_imu=True, files=(), room=10**6, stuck=(), forgets=(), **values):
        super().__init__(None)
        self.values, self.files = DEFAULTS | {"FRAME_CLASS": 5, "BATT_MONITOR": 4} | values, dict(files)
        self.values |= {"BATT_LOW_TIMER": 10, "VISO_POS_M_NSE": 0.2, "VISO_YAW_M_NSE": 0.2}
        self.version, self.has_imu, self.room, self.stuck = version, has_imu, room, stuck
        self.unsaved = {name: self.values[name] for name in forgets}
        self.writes, self.open = 0, None
        self.heartbeat = self._sent(mavlink.MAVLink_heartbeat_message(13, 3, 0, 0, 3, 3))

    def _sent(self, message):
        (outbox := Outbox(*AUTOPILOT)).send(message)
        return decode(outbox.take())

    def require_disarmed(self):
        pass

    def all_parameters(self):
        return dict(self.values)

    def boot_time_s(self):
        return 0

    def until(self, done, seconds):
        pass

    def command(self, command, *parameters, tries):
        self.values |= self.unsaved  # a reboot

    def ask(self, question, is_answer, tries=3):
        self.outbox.send(question)
        answers = [self._answer(decode(frame)) for *_, frame in Parser().frames(self.outbox.take())]
        return next(filter(is_answer, map(self._sent, filter(None, answers))), None)

    def _answer(self, message):
        match message.get_type():
            case "PARAM_SET" if message.param_id not in self.stuck:
                self.values[message.param_id], self.writes = message.param_value, self.writes + 1
            case "PARAM_REQUEST_READ":
                return mavlink.MAVLink_param_value_message(
                    message.param_id.encode(), self.values[message.param_id], 9, 0, 0
                )
            case "COMMAND_LONG" if message.param1 == mavlink.MAVLINK_MSG_ID_AUTOPILOT_VERSION:
                number = int.from_bytes([*self.version, 255])
                return mavlink.MAVLink_autopilot_version_message(0, number, 0, 0, 0, *[bytes(8)] * 3, 0, 0, 0)
            case "COMMAND_LONG" if self.has_imu:
                return mavlink.MAVLink_highres_imu_message(*[0] * 15)
            case "FILE_TRANSFER_PROTOCOL":
                sequence, operation, size, offset = struct.unpack_from("<HxBB3xI", bytes(message.payload))
                data = self._file(operation, bytes(message.payload[12 : 12 + size]), offset)
                result, data = (129, b"\x06") if data is None else (128, data)
                payload = struct.pack("<HxBBB6x", sequence + 1, result, len(data), operation) + data
                return mavlink.MAVLink_file_transfer_protocol_message(0, 0, 0, payload.ljust(251, b"\0"))
        return None

    def _file(self, operation, data, offset):
        match operation:
            case 3:
                names = [b"F%s\t1\0" % path.rpartition("/")[2].encode() for path in self.files]
                return b"".join({b"/": [b"DAPM\0"], b"/APM/scripts": names}.get(data, [])[offset:][:1]) or None
            case 4 | 6:
                self.open = data.decode()
                self.files |= {self.open: b""} if operation == 6 else {}
            case 5:
                return self.files[self.open][offset:][: len(data)] or None
            case 7 if offset > self.room:
                return None
            case 7:
                self.files[self.open] += data
            case 8:
                del self.files[data.decode()]
        return b""


@pytest.fixture
def run(monkeypatch, tmp_path):
    def run(board, plan=None, backup="backup.parm"):
        for name in ("open_session", "_reconnect"):
            monkeypatch.setattr(setup, name, lambda *_: nullcontext(board))
        plan = plan or SetUp(Profile(), Site())
        return setup.apply("udpin:1", None, plan, tmp_path / backup, lambda *_: True, lambda _: None)

    return run


def test_a_board_is_set_up_beside_a_harmless_script_and_restored(run, tmp_path):
    board = Board(files={"/APM/scripts/lights.lua": b"-- mavlink:init(1, 1) is not needed\nreturn"})
    values, files = dict(board.values), dict(board.files)
    plan = SetUp(Profile(), Site())
    assert run(board, plan).applied and board.files[OURS] == SCRIPT_FILE.read_bytes() and "lights" in plan.remarks[0]
    assert not run(board).applied
    run(board, Restore(tmp_path / "backup.parm"), "second.parm")
    assert board.values == pytest.approx(values) and board.files == files


@pytest.mark.parametrize(
    ("flaw", "cause"),
    [
        ({"version": (4, 5, 7)}, "runs version 4.5.7; y6evac needs ArduCopter 4.6"),
        ({"has_imu": False}, "no HIGHRES_IMU.*1 MB of flash"),
        ({"SCHED_LOOP_RATE": 200}, "SCHED_LOOP_RATE is 200"),
        (
            {"files": {"/APM/scripts/a.lua": b"", "/APM/scripts/b.lua": b"\n" * 300 + b"mavlink:init(5, 1)"}},
            "b.lua reads",
        ),
    ],
)
def test_a_board_that_cannot_fly_is_refused_before_anything_is_written(run, tmp_path, flaw, cause):
    with pytest.raises(Refused, match=cause):
        run(board := Board(**flaw))
    assert not board.writes and OURS not in board.files and not list(tmp_path.iterdir())


@pytest.mark.parametrize("files", [{}, {OURS: b"an older script"}])
@pytest.mark.parametrize(
    ("flaw", "cause"),
    [({"room": 1000}, "SD card"), ({"stuck": ["RTL_ALT"]}, "not take RTL_ALT"), ({"forgets": ["RTL_ALT"]}, "survive")],
)
def test_a_set_up_that_fails_leaves_the_vehicle_as_it_was(run, files, flaw, cause):
    board = Board(files=files, **flaw)
    before = dict(board.values)
    with pytest.raises(Refused, match=f"{cause}.*as it was"):
        run(board)
    assert board.values == pytest.approx(before) and board.files == files


def test_the_list_of_parameters_is_whole_over_a_link_that_loses_some(monkeypatch):
    monkeypatch.setattr(session, "LIST_SILENT_S", 0.01)
    board, names = Board(), list(DEFAULTS)

    def exchange():
        asked = [decode(frame) for *_, frame in Parser().frames(board.outbox.take())]
        lossy = [index for index in range(len(names)) if index % 7]
        indices = [index for each in asked for index in ([each.param_index] if hasattr(each, "param_index") else lossy)]
        return [
            board._sent(mavlink.MAVLink_param_value_message(names[i].encode(), DEFAULTS[names[i]], 9, len(names), i))
            for i in indices
        ]

    monkeypatch.setattr(board, "exchange", exchange)
    monkeypatch.delattr(Board, "ask")
    assert Session.all_parameters(board) == pytest.approx(DEFAULTS)
