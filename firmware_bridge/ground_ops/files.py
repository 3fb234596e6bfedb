"""The autopilot's files, by MAVFTP. MAVSDK counts a name's closing zero, which ArduCopter 4.6 refuses."""

import random
import struct
from enum import IntEnum

from firmware_bridge.ground_ops.session import Session
from firmware_bridge.mavlink.messages import Message, mavlink
from params.errors import Refused

CHUNK_BYTES = 200
MAX_FILE_BYTES = 1_000_000

_HEADER = struct.Struct("<HBBBBBxI")  # sequence, session, operation, size, operation answered, end of burst, offset
_ACK = 128
_END_OF_FILE = b"\x06"


class Operation(IntEnum):
    CLOSE = 1
    LIST = 3
    OPEN = 4
    READ = 5
    CREATE = 6
    WRITE = 7
    REMOVE = 8
    MAKE_FOLDER = 9


class NoAnswer(Refused):
    pass


class Files:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._sequence = random.randrange(65534)  # or the first request might pass for a repeat of another program's

    def _ask(self, operation: Operation, data: bytes = b"", offset: int = 0, size: int = 0) -> tuple[bool, bytes]:
        """Whether it was done, and the answer's data. ArduPilot answers a repeat without doing it again."""
        self._sequence = (self._sequence + 2) % 65534
        payload = _HEADER.pack(self._sequence, 0, operation, size or len(data), 0, 0, offset) + data
        question = mavlink.MAVLink_file_transfer_protocol_message(
            0, *self._session.autopilot, payload.ljust(251, b"\0")
        )

        def is_answer(message: Message) -> bool:
            if message.get_msgId() != question.get_msgId():
                return False
            sequence, _, _, _, answered, _, _ = _HEADER.unpack_from(bytes(message.payload))
            return (sequence, answered) == (self._sequence + 1, operation)

        if not (answer := self._session.ask(question, is_answer, tries=8)):
            raise NoAnswer("the autopilot does not answer requests for its files")
        _, _, result, size, *_ = _HEADER.unpack_from(bytes(answer.payload))
        return result == _ACK, bytes(answer.payload[_HEADER.size :][:size])

    def names_in(self, folder: str) -> list[str]:
        """Of files and folders. Empty if there is no such folder."""
        entries: list[bytes] = []
        while (answer := self._ask(Operation.LIST, folder.encode(), len(entries)))[0] and answer[1].strip(b"\0"):
            entries += filter(None, answer[1].split(b"\0"))
        return [entry[1:].partition(b"\t")[0].decode(errors="replace") for entry in entries]

    def read(self, path: str) -> bytes:
        self._ask(Operation.CLOSE)  # whatever a stopped program left open
        content, (is_done, chunk) = b"", self._ask(Operation.OPEN, path.encode())
        while is_done and len(content) < MAX_FILE_BYTES:
            is_done, chunk = self._ask(Operation.READ, offset=len(content), size=CHUNK_BYTES)
            content += chunk if is_done else b""
        self._ask(Operation.CLOSE)
        if chunk != _END_OF_FILE:
            raise Refused(f"could not read {path} from the autopilot")
        return content

    def write(self, path: str, content: bytes) -> None:
        self._ask(Operation.CLOSE)
        self._ask(Operation.MAKE_FOLDER, path.rpartition("/")[0].encode())  # it may be there already
        is_done = self._ask(Operation.CREATE, path.encode())[0] and all(
            self._ask(Operation.WRITE, content[start : start + CHUNK_BYTES], start)[0]
            for start in range(0, len(content), CHUNK_BYTES)
        )
        if not is_done or self.read(path) != content:
            self._ask(Operation.CLOSE)
            raise Refused(f"could not write {path} to the autopilot: is there an SD card, with room on it?")

    def remove(self, path: str) -> None:
        if not self._ask(Operation.REMOVE, path.encode())[0]:
            raise Refused(f"could not remove {path} from the autopilot")
