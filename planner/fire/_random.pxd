# java.util.Random, so that a seed gives the same fire as on the RoboCup Rescue server.

from libc.stdint cimport uint64_t


cdef inline uint64_t seeded(uint64_t seed) noexcept nogil:
    return (seed ^ 0x5DEECE66DULL) & 0xFFFFFFFFFFFFULL


cdef inline uint64_t next_bits(uint64_t* state, int bits) noexcept nogil:
    state[0] = (state[0] * 0x5DEECE66DULL + 11) & 0xFFFFFFFFFFFFULL
    return state[0] >> (48 - bits)


cdef inline double uniform(uint64_t* state) noexcept nogil:
    cdef uint64_t high = next_bits(state, 26)
    return ((high << 27) + next_bits(state, 27)) / 9007199254740992.0
