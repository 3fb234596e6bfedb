"""Maps a sender's timestamps to our clock by its quickest message, so that one held up on the way is seen to be old."""

cimport cython
from libc.math cimport INFINITY

cdef double MAX_DRIFT = 5e-4  # the most that two crystals disagree


@cython.final
cdef class ClockOffset:
    def __init__(self):
        self.reset()

    cpdef void reset(self) noexcept nogil:
        """The sender has a new clock, so the next message counts as prompt."""
        self.offset = INFINITY

    cpdef void update(self, double now_s, double stamp_s, double elapsed_s) noexcept nogil:
        """Takes a message. In the `elapsed_s` since the last one, the clocks may have drifted apart."""
        self.offset = min(self.offset + MAX_DRIFT * elapsed_s, now_s - stamp_s)

    cpdef double local_s(self, double stamp_s) noexcept nogil:
        """When a message with this stamp would have come, had it been as quick as the quickest."""
        return stamp_s + self.offset

    cpdef double late_s(self, double now_s, double stamp_s) noexcept nogil:
        return now_s - stamp_s - self.offset
