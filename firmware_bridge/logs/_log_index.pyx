"""Finds the records of a flight log, of which half an hour holds millions."""

from libc.stdint cimport int64_t, uint8_t, uint64_t

from firmware_bridge.mavlink._wire cimport Frame, Parser, length_at

import numpy as np

RECORD = np.dtype([(name, np.int64) for name in ("start", "end", "stamp_us", "message_id")])


def index_records(bytes data not None, Py_ssize_t start, wanted_ids):
    """The records of the wanted messages, with where each frame lies; and where the last whole record ends."""
    cdef const uint8_t* log = data
    cdef Py_ssize_t size = len(data), end, count = 0
    cdef Parser parser = Parser()
    cdef Frame frame
    cdef uint64_t stamp
    cdef int index
    cdef uint8_t[::1] wanted = np.isin(np.arange(max(wanted_ids) + 1), list(wanted_ids)).view(np.uint8)
    # Room for the shortest records there are. Only the pages that are written take memory.
    rows = np.empty((size // 16 + 1, 4), np.int64)
    cdef int64_t[:, ::1] found = rows
    with nogil:
        while start + 16 <= size:
            end = start + 8 + length_at(log + start + 8)
            if end > size:
                break
            parser.feed(log + start + 8, end - start - 8)
            if not parser.next(&frame) or frame.length != end - start - 8:
                break
            if frame.message_id < <size_t>wanted.shape[0] and wanted[frame.message_id]:
                stamp = 0
                for index in range(8):
                    stamp = stamp << 8 | log[start + index]
                found[count, 0], found[count, 1] = start + 8, end
                found[count, 2], found[count, 3] = <int64_t>stamp, frame.message_id
                count += 1
            start = end
    return rows[:count].view(RECORD)[:, 0], start
