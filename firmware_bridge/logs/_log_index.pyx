"""Finds the records of a flight log, of which half an hour holds millions, and the damage between them."""

from libc.stdint cimport int64_t, uint8_t, uint64_t

from firmware_bridge.mavlink._wire cimport Frame, Parser, length_at

from collections import namedtuple

import numpy as np

cdef enum:
    STAMP = 8
    SHORTEST = 16  # of a record
    MAGIC_V1 = 0xFE
    MAGIC_V2 = 0xFD
    NOTE_CHANNEL = 2
    TUNNEL = 385
    LONGEST_PAUSE_US = 60_000_000

RECORD = np.dtype([(name, np.int64) for name in ("start", "end", "stamp_us", "message_id")])
Stretch = namedtuple("Stretch", "start end first_us last_us", module=__name__)


cdef inline uint64_t _stamp(const uint8_t* at) noexcept nogil:
    cdef uint64_t stamp = 0
    cdef int index
    for index in range(STAMP):
        stamp = stamp << 8 | at[index]
    return stamp


cdef inline Py_ssize_t _message_id(const uint8_t* frame) noexcept nogil:
    return frame[7] | frame[8] << 8 | frame[9] << 16 if frame[0] == MAGIC_V2 else frame[5]


cdef Py_ssize_t _next_record(Parser parser, const uint8_t* log, Py_ssize_t size, Py_ssize_t start) noexcept nogil:
    cdef Frame frame
    cdef int length
    while start + SHORTEST <= size:
        if log[start + STAMP] == MAGIC_V2 or log[start + STAMP] == MAGIC_V1:
            length = length_at(log + start + STAMP)
            if start + STAMP + length <= size:
                parser.first = parser.end = 0  # it would wait for the rest of a damaged frame
                parser.feed(log + start + STAMP, length)
                if parser.next(&frame) and frame.length == length:
                    return start
        start += 1
    return -1


def next_record(bytes data not None, size_t start):
    """Where the first record from `start` on begins whose frame has a right checksum, or -1."""
    return _next_record(Parser(), data, len(data), min(start, <size_t>len(data)))


def find_stretches(bytes data not None, size_t after):
    """The runs of whole records. A stamp has no checksum: it is damaged if it alone is out of order."""
    cdef const uint8_t* log = data
    cdef Py_ssize_t size = len(data), start, end = min(after, <size_t>size), following, run_start = 0, run_end = -1
    cdef Parser parser = Parser()
    cdef uint64_t stamp, earlier = 0, later, first = 0
    stretches = []
    following = _next_record(parser, log, size, end)
    while following >= 0:
        start = following
        end = start + STAMP + length_at(log + start + STAMP)
        following = _next_record(parser, log, size, end)
        stamp = _stamp(log + start)
        if stamp & 3 == NOTE_CHANNEL and _message_id(log + start + STAMP) != TUNNEL:
            continue
        stamp &= ~<uint64_t>3
        later = _stamp(log + following) if following >= 0 else (earlier or stamp) + LONGEST_PAUSE_US
        if earlier <= later and not earlier <= stamp <= later:
            continue
        if start != run_end:
            if run_end >= 0:
                stretches.append(Stretch(run_start, run_end, first, earlier))
            run_start, first = start, stamp
        run_end, earlier = end, stamp
    if run_end >= 0:
        stretches.append(Stretch(run_start, run_end, first, earlier))
    return stretches


def index_records(bytes data not None, stretches, wanted_ids):
    """The records of the wanted messages, with where each frame lies."""
    cdef const uint8_t* log = data
    cdef Py_ssize_t size = len(data), start, stop, end, message_id, count = 0
    cdef uint8_t[::1] wanted = np.isin(np.arange(max(wanted_ids) + 1), list(wanted_ids)).view(np.uint8)
    # Room for the shortest records there are. Only the pages that are written take memory.
    rows = np.empty((size // SHORTEST + 1, 4), np.int64)
    cdef int64_t[:, ::1] found = rows
    end = 0
    for start, stop, _, _ in stretches:
        if not end <= start <= stop <= size:
            raise ValueError("these are not the stretches of this log")
        while start + SHORTEST <= stop and start + STAMP + length_at(log + start + STAMP) <= stop:
            end = start + STAMP + length_at(log + start + STAMP)
            message_id = _message_id(log + start + STAMP)
            if message_id < wanted.shape[0] and wanted[message_id]:
                found[count, 0], found[count, 1] = start + STAMP, end
                found[count, 2], found[count, 3] = <int64_t>_stamp(log + start), message_id
                count += 1
            start = end
    return rows[:count].view(RECORD)[:, 0]
