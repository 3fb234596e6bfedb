"""y6evac.lua itself, on lupa, against a stand-in for ArduPilot's bindings."""

import math
import struct

import pytest
from lupa.lua53 import LuaRuntime

from firmware_bridge.mavlink.messages import GUIDED, LAND, LOITER, SCRIPT_FILE, Outbox, mavlink

BINDINGS = b"""
board = { now = 5000, armed = false, mode = 4, stop = false, spool = 3, queue = {}, driven = {} }
board.reports = { Y6_SCRIPT = {}, Y6_LATE = {} }
local function uint32(value) return { toint = function() return value end } end
function millis() return uint32(board.now) end
function Parameter(name) return { get = function() return ({ MOT_PWM_MIN = 1000, MOT_PWM_MAX = 2000 })[name] end } end
arming = { is_armed = function() return board.armed end }
motors = { get_spool_state = function() return board.spool end }
vehicle = { get_mode = function() return board.mode end, set_mode = function(_, to) board.mode = to return true end }
gcs = { send_text = function() end }
function gcs:send_named_float(name, value) table.insert(board.reports[name], value) end
SRV_Channels = {
  find_channel = function(_, use) return use - 33 end,
  get_emergency_stop = function() return board.stop end,
  set_output_pwm_chan_timeout = function(_, channel, pwm, ms) board.driven[channel + 1], board.timeout = pwm, ms end,
}
mavlink = { init = function() end, register_rx_msgid = function() end, receive_chan = function()
  local entry = table.remove(board.queue, 1)
  if entry then return entry[1], entry[2], uint32(entry[3]) end
end }
function counted(work)
  local count = 0
  debug.sethook(function() count = count + 1 end, "", 1)
  work()
  debug.sethook()
  return count
end
"""
OUTPUTS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6)


class Board:
    def __init__(self, now_ms=5000):
        self.lua = LuaRuntime(encoding=None)
        self.lua.execute(BINDINGS)
        self.state = self.lua.globals().board
        self.state.now = now_ms
        self.update, _ = self.lua.execute(SCRIPT_FILE.read_bytes())
        self.send(group=3)
        self.run()
        self.state.armed = True

    def send(self, outputs=OUTPUTS, group=0, age_ms=5, sender=(1, 191), link=2, damage=None, wide_ids=False):
        stamp_us, outbox = (self.state.now - age_ms) * 1000, Outbox(*sender)
        outbox.send(mavlink.MAVLink_set_actuator_control_target_message(stamp_us, group, 1, 1, [*outputs, 0, 0]))
        frame = bytearray(outbox.take())
        if damage is not None:
            frame[damage] ^= 0x10
        in_memory = bytes(frame[-2:] + frame[:-2]).ljust(291, b"\0")  # the C struct: its checksum comes first
        if wide_ids:  # four bytes for the sender's system id, and four more at the end for the target's
            in_memory = in_memory[:8] + bytes(3) + in_memory[8:] + bytes(4)
        self.state.queue[len(self.state.queue) + 1] = self.lua.table(in_memory, link, self.state.now)

    def run(self, then_ms=5):
        """Returns the outputs that this run drove."""
        self.state.driven = self.lua.table()
        self.update()
        self.state.now += then_ms
        return list(self.state.driven.values())


@pytest.mark.parametrize("now_ms", [5000, 2**31 // 1000, 2**32 // 1000])  # also where the microseconds wrap
def test_it_drives_the_motors_for_under_30_ms(now_ms):
    board = Board(now_ms - 10)
    for _ in range(5):
        board.send()
        assert board.run() == [1100, 1200, 1300, 1400, 1500, 1600]
        assert math.ceil(board.state.timeout / 2.5) * 2.5 < 30


@pytest.mark.parametrize(
    ("name", "value"), [("armed", False), ("mode", LOITER), ("mode", LAND), ("stop", True), ("spool", 1)]
)
def test_it_leaves_the_motors_alone_unless_ardupilot_would_run_them(name, value):
    board = Board()
    board.state[name.encode()] = value
    board.send()
    assert board.run() == []


@pytest.mark.parametrize(
    "flaw",
    [
        *({"outputs": (bad, *OUTPUTS[1:])} for bad in (math.nan, math.inf, -0.01, 1.01)),
        *({"sender": sender} for sender in ((255, 190), (1, 1), (2, 191))),
        *({"age_ms": age} for age in (101, -50)),
        {"link": 1},
        {"group": 1},
        {"group": 3},
    ],
)
def test_it_ignores_a_command_that_it_cannot_trust(flaw):
    board = Board()
    board.run(200)
    board.send(**flaw)
    assert board.run() == []


def test_it_checks_the_checksum_of_every_byte():
    board = Board()
    for position in range(55):
        board.send(damage=position)
        assert board.run() == []


def test_it_takes_the_newest_good_command_and_never_an_older_one():
    board = Board()
    board.run(50)
    board.send([0.2] * 6, age_ms=15)
    board.send([0.3] * 6, age_ms=10)
    board.send([0.4] * 6, damage=20)
    assert board.run() == [1300] * 6
    board.send(age_ms=15)  # the same stamp again
    board.send(age_ms=25)
    assert board.run() == []


def test_it_lands_after_200_ms_of_silence_and_damaged_frames_are_silence():
    board = Board()
    board.send(group=3)
    for _ in range(41):
        board.run()
        board.send(damage=15)
    assert board.state.mode == GUIDED
    board.run()
    assert board.state.mode == LAND


def test_it_never_lands_a_pilot():
    board = Board()
    board.send()
    board.run()
    for mode in (LOITER, GUIDED):  # the pilot takes over, and later flies GUIDED without the companion
        board.state.mode = mode
        board.run(1000)
        board.run()
        assert board.state.mode == mode


def test_it_reports_whether_it_hears_the_companion():
    board = Board()
    board.run(200)
    board.run()
    assert list(board.state.reports.Y6_SCRIPT.values()) == [5, -1]


@pytest.mark.parametrize("stall_ms", [1, 15, 40, 150])
def test_it_reports_its_worst_lateness_and_answers_no_command_that_it_was_too_late_to_drive(stall_ms):
    board = Board()
    while len(board.state.reports.Y6_LATE) < 2:
        board.run(1)
    board.send()
    board.state.now += stall_ms
    while len(board.state.reports.Y6_LATE) < 4:
        board.run(1)
    assert list(board.state.reports.Y6_LATE.values())[2:] == [stall_ms, 0]
    assert board.state.reports.Y6_SCRIPT[3] == (5 + stall_ms if stall_ms < 27 else -1)


def test_it_reads_the_longer_message_of_firmware_with_32_bit_system_ids():
    board = Board()
    board.send(wide_ids=True)
    assert board.run() == [1100, 1200, 1300, 1400, 1500, 1600]
    for position in range(55):
        board.send(wide_ids=True, damage=position)
        assert board.run() == []


def test_a_full_queue_of_damaged_frames_stays_within_half_the_instruction_budget():
    board = Board()
    for _ in range(25):
        board.send(damage=30)
    assert board.lua.globals().counted(board.update) < 5000


def test_the_struct_offsets_are_those_of_the_message():
    assert struct.calcsize(mavlink.MAVLink_set_actuator_control_target_message.unpacker.format) == 43
    assert mavlink.MAVLink_set_actuator_control_target_message.crc_extra == 168
