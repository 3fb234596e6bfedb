"""MAVLink framing. The C-level calls work in fixed buffers: no allocation, and no need for the GIL."""

from libc.stdint cimport uint16_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memmove, memset

from firmware_bridge.mavlink._mavlink cimport MessageEntry, crc_accumulate, mavlink_get_msg_entry

cdef enum:
    MAGIC_V1 = 0xFE
    MAGIC_V2 = 0xFD
    HEADER_V1 = 6
    HEADER_V2 = 10
    SIGNED = 1  # the only incompatibility flag there is
    SIGNATURE = 13  # link id, timestamp, hash

SIGNATURE_BYTES = SIGNATURE

cdef uint16_t CRC_TABLES[4][256]  # for a byte followed by 0 to 3 zeros, so that four are taken at a time


cdef void _fill_crc_tables() noexcept:
    cdef uint16_t crc
    for byte in range(256):
        crc = 0
        for zeros in range(4):
            crc_accumulate(0 if zeros else byte, &crc)
            CRC_TABLES[zeros][byte] = crc


_fill_crc_tables()


cdef uint16_t _checksum(const uint8_t* data, int count, uint8_t extra) noexcept nogil:
    cdef uint16_t crc = 0xFFFF
    while count >= 4:
        crc = (
            CRC_TABLES[3][(data[0] ^ crc) & 0xFF] ^ CRC_TABLES[2][data[1] ^ (crc >> 8)]
            ^ CRC_TABLES[1][data[2]] ^ CRC_TABLES[0][data[3]]
        )
        data += 4
        count -= 4
    cdef int index
    for index in range(count):
        crc_accumulate(data[index], &crc)
    crc_accumulate(extra, &crc)
    return crc


cdef inline int _header_length(uint8_t magic) noexcept nogil:
    return HEADER_V2 if magic == MAGIC_V2 else HEADER_V1


cdef inline bint _is_signed(const uint8_t* at) noexcept nogil:
    return at[0] == MAGIC_V2 and at[2] & SIGNED


cdef int length_at(const uint8_t* at) noexcept nogil:
    """The length of a whole frame, from its first three bytes."""
    return _header_length(at[0]) + at[1] + 2 + (SIGNATURE if _is_signed(at) else 0)


cdef inline void _read_header(const uint8_t* at, Frame* frame) noexcept nogil:
    frame.start, frame.length = at, length_at(at)
    frame.payload, frame.payload_length = at + _header_length(at[0]), at[1]
    if at[0] == MAGIC_V2:
        frame.system, frame.component, frame.message_id = at[5], at[6], at[7] | at[8] << 8 | at[9] << 16
    else:
        frame.system, frame.component, frame.message_id = at[3], at[4], at[5]


cdef inline void _write_frame(uint8_t* at, const Frame* frame, uint16_t flags, uint8_t sequence) noexcept nogil:
    """A known message as MAVLink 2, up to its checksum. The compatibility flags are the high byte of `flags`."""
    cdef uint32_t message_id = frame.message_id
    cdef int covered = HEADER_V2 + frame.payload_length
    at[0], at[1], at[2], at[3], at[4] = MAGIC_V2, frame.payload_length, <uint8_t>flags, flags >> 8, sequence
    at[5], at[6] = frame.system, frame.component
    at[7], at[8], at[9] = <uint8_t>message_id, <uint8_t>(message_id >> 8), <uint8_t>(message_id >> 16)
    memcpy(at + HEADER_V2, frame.payload, frame.payload_length)
    cdef uint16_t crc = _checksum(at + 1, covered - 1, mavlink_get_msg_entry(message_id).crc_extra)
    at[covered], at[covered + 1] = <uint8_t>crc, crc >> 8


cdef Frame _view(bytes data) except *:
    cdef Frame frame
    if len(data) < frame_length(data, 0):
        raise ValueError("not a whole MAVLink frame")
    _read_header(data, &frame)
    return frame


cpdef int frame_length(bytes data, Py_ssize_t start) except -1:
    """What the header at `start` gives as its frame's length."""
    if not 0 <= start <= len(data) - 3:
        raise ValueError("not a whole MAVLink frame")
    return length_at(<const uint8_t*>data + start)


def payload_of(bytes frame, int size=0):
    """The payload, filled up to `size` with the zeros that MAVLink 2 trims."""
    cdef Frame view = _view(frame)
    return view.payload[:view.payload_length].ljust(size, b"\0")


def sender_of(bytes frame):
    cdef Frame view = _view(frame)
    return view.system, view.component


def is_signed(bytes frame):
    return _is_signed(_view(frame).start)


def reframe(bytes frame, *, bint for_signing):
    """The same message as a MAVLink 2 frame, up to its checksum, flagged as signed or not."""
    cdef Frame view = _view(frame)
    cdef uint8_t framed[HEADER_V2 + 255 + 2]
    _require_known(view.message_id)
    cdef uint16_t flags = SIGNED if for_signing else 0
    if view.start[0] == MAGIC_V2:
        _write_frame(framed, &view, flags | view.start[3] << 8, view.start[4])
    else:
        _write_frame(framed, &view, flags, view.start[2])
    return framed[:HEADER_V2 + view.payload_length + 2]


cdef void _require_known(uint32_t message_id) except *:
    if mavlink_get_msg_entry(message_id) == NULL:
        raise ValueError(f"no MAVLink message has the id {message_id}")


cdef void unpack(const Frame* frame, void* message, int size) noexcept nogil:
    """Copies the payload into its struct, with the zeros that MAVLink 2 trims."""
    memset(message, 0, size)
    memcpy(message, frame.payload, min(size, frame.payload_length))


cdef class Buffer:
    """Collects bytes until they are taken. What does not fit is dropped whole, and counted."""

    def __cinit__(self, *_):
        self.capacity = 1 << 19
        self.data = <uint8_t*>malloc(self.capacity)
        if self.data == NULL:
            raise MemoryError

    def __dealloc__(self):
        free(self.data)

    cdef uint8_t* extend(self, Py_ssize_t count) noexcept nogil:
        if self.length + count > self.capacity:
            self.overflows += 1
            return NULL
        self.length += count
        return self.data + self.length - count

    cdef void append(self, const uint8_t* data, Py_ssize_t count) noexcept nogil:
        cdef uint8_t* place = self.extend(count)
        if place != NULL:
            memcpy(place, data, count)

    def forward(self, bytes frame not None):
        self.append(frame, len(frame))

    cpdef bytes take(self):
        cdef bytes taken = self.data[:self.length]
        self.length = 0
        return taken


cdef class Recorder(Buffer):
    """Frames as a .tlog holds them: each after a big-endian time in microseconds, whose low two bits are the link."""

    cdef void record(self, int channel, const uint8_t* frame, int length) noexcept nogil:
        cdef uint8_t* place = self.extend(8 + length)
        cdef uint64_t stamp = (self.time_us >> 2 << 2) | channel
        cdef int index
        if place != NULL:
            for index in range(8):
                place[index] = <uint8_t>(stamp >> (56 - 8 * index))
            memcpy(place + 8, frame, length)

    def add(self, int channel, bytes frame not None):
        self.record(channel, frame, len(frame))


cdef class Parser:
    """Finds the frames of known messages with a right checksum. After any other byte it looks again at the next."""

    cdef void feed(self, const uint8_t* data, Py_ssize_t count) noexcept nogil:
        """`data` must stay where it is until `next` has returned False."""
        self.source, self.source_left = data, count

    cdef bint _holds(self, int count) noexcept nogil:
        cdef Py_ssize_t moved
        if self.end - self.first < count and self.source_left > 0:
            self.end -= self.first
            memmove(self.window, self.window + self.first, self.end)
            self.first = 0
            moved = min(self.source_left, PARSER_WINDOW - self.end)
            memcpy(self.window + self.end, self.source, moved)
            self.source += moved
            self.source_left -= moved
            self.end += moved
        return self.end - self.first >= count

    cdef bint next(self, Frame* frame) noexcept nogil:
        cdef const uint8_t* at
        cdef const MessageEntry* entry
        cdef uint8_t magic
        cdef int covered
        while self._holds(1):
            entry, magic = NULL, self.window[self.first]
            if magic == MAGIC_V2 or magic == MAGIC_V1:
                if not self._holds(_header_length(magic)):
                    return False
                _read_header(self.window + self.first, frame)
                if magic == MAGIC_V1 or frame.start[2] <= SIGNED:
                    entry = mavlink_get_msg_entry(frame.message_id)
                if magic == MAGIC_V1 and entry != NULL and frame.payload_length > entry.max_msg_len:
                    entry = NULL  # MAVLink 1 messages cannot grow, so there is no need to wait for the rest
            if entry != NULL:
                if not self._holds(frame.length):
                    return False
                at = self.window + self.first  # `_holds` may have moved it
                covered = _header_length(magic) + frame.payload_length
                if _checksum(at + 1, covered - 1, entry.crc_extra) == at[covered] | at[covered + 1] << 8:
                    frame.start, frame.payload = at, at + _header_length(magic)
                    self.first += frame.length
                    return True
            self.first += 1
            self.skipped_bytes += 1
        return False

    def frames(self, bytes data not None):
        """(message id, system, component, frame) for each frame that `data` completes."""
        cdef Frame frame
        cdef list found = []
        self.feed(data, len(data))
        while self.next(&frame):
            found.append((frame.message_id, frame.system, frame.component, frame.start[:frame.length]))
        return found

    def split(self, bytes data not None):
        """The frames alone."""
        return [found[3] for found in self.frames(data)]


cdef class Writer(Buffer):
    """Frames payloads as one sender on one link, and records each if it has a recorder."""

    def __init__(self, uint8_t system, uint8_t component, Recorder recorder=None, int channel=0):
        self.system, self.component, self.recorder, self.channel = system, component, recorder, channel

    cdef void pack(self, uint32_t message_id, const void* payload, int length) noexcept nogil:
        cdef const MessageEntry* entry = mavlink_get_msg_entry(message_id)
        length = min(length, entry.max_msg_len)  # a struct may end in padding
        while length > 1 and (<const uint8_t*>payload)[length - 1] == 0:
            length -= 1
        cdef uint8_t* at = self.extend(HEADER_V2 + length + 2)
        if at == NULL:
            return
        cdef Frame frame
        frame.system, frame.component, frame.message_id = self.system, self.component, message_id
        frame.payload, frame.payload_length = <const uint8_t*>payload, length
        _write_frame(at, &frame, 0, self.sequence)
        self.sequence += 1
        if self.recorder is not None:
            self.recorder.record(self.channel, at, HEADER_V2 + length + 2)

    def send_payload(self, uint32_t message_id, bytes payload not None):
        _require_known(message_id)
        self.pack(message_id, <const char*>payload, len(payload))
