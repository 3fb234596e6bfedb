"""Flies a log through the onboard core again, and compares what it sends with what was sent."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

from firmware_bridge.logs.flight_log import Channel, Note, StoredLog, pose_of
from firmware_bridge.mavlink.messages import COMPANION, Parser, decode, mavlink
from firmware_bridge.onboard.companion import Companion
from params.profile import Profile

MAX_LISTED = 20


class Difference(NamedTuple):
    time_s: float
    logged: str
    replayed: str


class Replay(NamedTuple):
    outputs: int
    differing: int
    first_differences: list[Difference]
    seconds: float  # of flight


def _content(frame: bytes) -> bytes:
    """The id and payload. One lost frame would shift every later sequence number."""
    return frame[7:-2]


def _describe(frame: bytes | None) -> str:
    return str(decode(frame)) if frame else "nothing"


def replay(
    log: StoredLog, profile: Profile | None = None, on_progress: Callable[[float], None] | None = None
) -> Replay:
    """With another `profile`, shows where it would have commanded otherwise."""
    companion, parser = Companion(profile or log.profile, log.site), Parser()
    outputs = differing = read_bytes = 0
    listed: list[Difference] = []
    time_s = 0.0
    steps = ((time_s, list(records)) for time_s, records in itertools.groupby(log.records(), lambda each: each.time_s))
    # The last step is left out: a power cut may have come in the middle of it.
    for index, ((time_s, records), _) in enumerate(itertools.pairwise(steps)):
        frames: dict[int, list[bytes]] = {channel: [] for channel in Channel}
        poses = []
        for record in records:
            frames[record.channel].append(record.frame)
            read_bytes += 8 + len(record.frame)
            if record.channel == Channel.NOTE:
                kind, content = record.note
                if kind == Note.POSE:
                    poses.append(pose_of(content))
                elif kind == Note.LAND:
                    companion.land(content.decode(errors="replace"))
                elif kind == Note.GROUNDED:
                    companion.ground(content.decode(errors="replace"))
                elif kind == Note.NO_MOTORS:
                    companion.leave_motors_alone()
        sent = companion.step(
            time_s, b"".join(frames[Channel.FROM_AUTOPILOT]), b"".join(frames[Channel.FROM_GROUND]), poses
        )
        # What is only passed on between the autopilot and the ground is logged once, as it came in.
        passed_on = {*frames[Channel.FROM_AUTOPILOT], *frames[Channel.FROM_GROUND]}
        own = [
            frame
            for message_id, system, component, frame in parser.frames(b"".join(sent))
            if message_id == mavlink.MAVLINK_MSG_ID_LOCAL_POSITION_NED
            or ((system, component) == COMPANION and frame not in passed_on)
        ]
        outputs += len(frames[Channel.SENT])
        for logged, replayed in itertools.zip_longest(
            *(sorted(each, key=_content) for each in (frames[Channel.SENT], own))
        ):
            if not (logged and replayed and _content(logged) == _content(replayed)):
                differing += 1
                if len(listed) < MAX_LISTED:
                    listed.append(Difference(time_s, _describe(logged), _describe(replayed)))
        if on_progress and index % 4096 == 0:
            on_progress(read_bytes / len(log.data))
    return Replay(outputs, differing, listed, time_s)
