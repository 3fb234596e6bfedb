"""Well-framed nonsense and plain noise, on both links of a companion in flight and into a guide.

Y6EVAC_FUZZ sets the number of seeds. For a long run, build with CFLAGS=-fsanitize=address,undefined.
"""

import math
import os
import random
import struct

import pytest

from firmware_bridge.mavlink.messages import AUTOPILOT, COMPANION, Outbox, Parser, decode, mavlink
from hil.flight import Flight, Setup
from params.pose import Pose
from planner.guidance import patterns

READ_BY_THE_CORES = [0, 1, 22, 31, 32, 36, 49, 75, 76, 77, 84, 105, 111, 149, 193, 245, 251, 253]
NASTY_NUMBERS = [math.nan, math.inf, -math.inf, 3e38, -3e38, 1e-45, 0, 1, -1]


def nonsense(chance, senders):
    if chance.random() < 0.2:
        return chance.randbytes(chance.randrange(600))
    message_id = chance.choice(READ_BY_THE_CORES if chance.random() < 0.8 else list(mavlink.mavlink_map))
    words = [
        chance.choice(
            [chance.randbytes(4), struct.pack("<f", chance.choice(NASTY_NUMBERS)), bytes(4), bytes(COMPANION) * 2]
        )
        for _ in range(64)
    ]
    outbox = Outbox(*chance.choice(senders))
    outbox.send_payload(message_id, b"".join(words)[: chance.choice([chance.randint(1, 255), 255])])
    return outbox.take()


@pytest.mark.parametrize("seed", range(int(os.environ.get("Y6EVAC_FUZZ", "12"))))
def test_nothing_raises_and_nothing_wild_reaches_the_motors(seed):
    chance, setup = random.Random(seed), Setup(seed=seed)
    flight, parser = Flight(setup, patterns.hover(setup.site)), Parser()
    flight.run(lambda _: flight.time_s > 1 + seed % 12)
    ground = [setup.site.links.guide_id, setup.site.links.station_id, (255, 190)]
    for tick in range(1500):
        now_s = flight.time_s + 0.005 * (tick + 1)
        state = flight.autopilot.exchange(b"") + (nonsense(chance, [AUTOPILOT]) if chance.random() < 0.3 else b"")
        numbers = [chance.choice(NASTY_NUMBERS) for _ in range(8)]
        pose = Pose(
            chance.choice([now_s, numbers[0]]), tuple(numbers[1:4]), chance.choice([(1, 0, 0, 0), tuple(numbers[4:])])
        )
        up, down = flight.companion.step(now_s, state, nonsense(chance, ground), [pose] * (tick % 5 == 0))
        flight.guide_link.step(now_s, down + nonsense(chance, [AUTOPILOT, COMPANION, *ground]))
        for message_id, system, _, frame in parser.frames(up):
            if system == 1 and message_id == mavlink.MAVLINK_MSG_ID_SET_ACTUATOR_CONTROL_TARGET:
                assert all(0 <= output <= 1 for output in decode(frame).controls)
            elif system == 1 and message_id == mavlink.MAVLINK_MSG_ID_SET_ATTITUDE_TARGET:
                assert 0 <= decode(frame).thrust <= 1 and math.hypot(*decode(frame).q) == pytest.approx(1, abs=1e-4)
    assert parser.skipped_bytes == 0
