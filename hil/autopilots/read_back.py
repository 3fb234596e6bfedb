"""Makes SITL report its outputs as a board does whose motors are on MAIN pins."""

from firmware_bridge.mavlink.messages import AUTOPILOT, Parser, decode, mavlink

PERIOD_US = 50_000  # AP_IOMCU reads the outputs back this often
MAIN_PINS = tuple(f"servo{pin}_raw" for pin in range(1, 9))


class SlowReadBack:
    def __init__(self) -> None:
        self._parser, self._packer = Parser(), mavlink.MAVLink(None, *AUTOPILOT)
        self._period = -1
        self._outputs: dict[str, int] = {}

    def held(self, sent: bytes) -> bytes:
        """The same stream, with the outputs in each SERVO_OUTPUT_RAW as they were last read."""
        return b"".join(
            self._hold(frame) if message_id == mavlink.MAVLINK_MSG_ID_SERVO_OUTPUT_RAW else frame
            for message_id, _, _, frame in self._parser.frames(sent)
        )

    def _hold(self, frame: bytes) -> bytes:
        message = decode(frame)
        if message.port:
            return frame
        if (period := message.time_usec // PERIOD_US) != self._period:
            self._period, self._outputs = period, {pin: getattr(message, pin) for pin in MAIN_PINS}
        for pin, output in self._outputs.items():
            setattr(message, pin, output)
        self._packer.seq = message.get_seq()
        return bytes(message.pack(self._packer))
