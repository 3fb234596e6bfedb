"""What the plant can touch, in the building frame."""

from libc.math cimport INFINITY


cdef class Space:
    """An open floor at height 0. A building overrides both questions; (x, y, z) is the middle of the feet."""

    cdef double gap(self, double x, double y, double z) noexcept nogil:
        """Metres from the vehicle's hull to the nearest wall, lintel or ceiling; 0 or less is contact."""
        return INFINITY

    cdef double floor(self, double x, double y, double z) noexcept nogil:
        """The height of the floor or stair that the vehicle would come down on."""
        return 0.0

    @property
    def touched(self):
        """What the hull touched first."""
        return "the building"

    def gap_m(self, double x, double y, double z):
        return self.gap(x, y, z)

    def floor_m(self, double x, double y, double z):
        return self.floor(x, y, z)
