from libc.stdint cimport uint8_t, uint32_t, uint64_t

cdef enum:
    PARSER_WINDOW = 2048

cdef struct Frame:  # valid until the parser is asked for the next one
    const uint8_t* start
    int length
    const uint8_t* payload
    int payload_length
    uint32_t message_id
    uint8_t system
    uint8_t component


cdef class Buffer:
    cdef uint8_t* data
    cdef Py_ssize_t capacity, length
    cdef readonly unsigned long overflows

    cdef uint8_t* extend(self, Py_ssize_t count) noexcept nogil
    cdef void append(self, const uint8_t* data, Py_ssize_t count) noexcept nogil
    cpdef bytes take(self)


cdef class Recorder(Buffer):
    cdef public uint64_t time_us

    cdef void record(self, int channel, const uint8_t* frame, int length) noexcept nogil


cdef class Parser:
    cdef uint8_t window[PARSER_WINDOW]
    cdef int first, end
    cdef const uint8_t* source
    cdef Py_ssize_t source_left
    cdef readonly unsigned long skipped_bytes

    cdef void feed(self, const uint8_t* data, Py_ssize_t count) noexcept nogil
    cdef bint _holds(self, int count) noexcept nogil
    cdef bint next(self, Frame* frame) noexcept nogil


cdef class Writer(Buffer):
    cdef uint8_t system, component, sequence
    cdef Recorder recorder
    cdef int channel

    cdef void pack(self, uint32_t message_id, const void* payload, int length) noexcept nogil


cdef int length_at(const uint8_t* at) noexcept nogil
cdef void unpack(const Frame* frame, void* message, int size) noexcept nogil
