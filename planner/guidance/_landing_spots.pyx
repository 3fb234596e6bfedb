"""Where a vehicle that stops or lands is in people's way, and the nearest place in plain sight where it is not."""

from libc.math cimport M_PI, cos, fabs, sin

from planner.maps._clearance cimport Clearance, Wall

PASSAGE_M = 1.4  # a landed vehicle leaves no way past in anything narrower

cdef double HALF_PASSAGE_M = PASSAGE_M / 2
cdef double CLEAR_M = 0.75  # from a stair or a gap
cdef double ROOM_TO_LAND_M = 0.15
cdef double REACH_M = 8.0
cdef double STRIDE_M = 0.12
cdef double BACKWARD = 2.5  # how much further it will go ahead than back, where the followers are
cdef int RAYS = 24


cdef class LandingSpots:
    """Rows of `discs` are x, y, floor and radius. Rows of `stairs` are the middle's x and y, the lower floor, the
    upward direction's x and y, half the run and half the width. `heights` are the floors' flight heights."""

    def __init__(self, list walls, discs, stairs, heights, double radius):
        self.walls, self.discs, self.stairs, self.heights, self.radius = walls, discs, stairs, heights, radius

    cdef bint in_the_way(self, double x, double y, Py_ssize_t floor):
        cdef Clearance walls = self.walls[floor]
        cdef const double* row
        cdef Py_ssize_t index
        cdef double near_x, near_y, away
        cdef Wall wall
        for index in range(self.discs.shape[0]):
            row = &self.discs[index, 0]
            if row[2] == floor and (x - row[0]) ** 2 + (y - row[1]) ** 2 < row[3] * row[3]:
                return True
        for index in range(self.stairs.shape[0]):
            if _on(&self.stairs[index, 0], x, y, floor, CLEAR_M):
                return True
        for index in range(17):  # gaps that the building file does not name: here, and on two rings around
            away = CLEAR_M * ((index + 7) // 8) / 2
            near_x, near_y = x + away * cos(index * M_PI / 4), y + away * sin(index * M_PI / 4)
            wall = walls.nearest(near_x, near_y, HALF_PASSAGE_M)
            if wall.distance > 0.3 and walls.pinched(near_x, near_y, wall, HALF_PASSAGE_M - 0.01):
                return True
        return False

    cdef Py_ssize_t floor_at(self, double x, double y, Py_ssize_t floor) noexcept:
        cdef const double* stair
        cdef Py_ssize_t index
        for index in range(self.stairs.shape[0]):
            stair = &self.stairs[index, 0]
            if _on(stair, x, y, floor, 0):
                return <Py_ssize_t>stair[2] + ((x - stair[0]) * stair[3] + (y - stair[1]) * stair[4] > 0)
        return floor

    cdef object find(self, double x, double y, Py_ssize_t floor, double heading, double needed):
        """Looks along rays that keep `needed` from the walls. Returns x, y and z, or None."""
        cdef double best = REACH_M, turn, weight, run, to_x, to_y, room, along_x, along_y
        cdef Py_ssize_t to_floor
        cdef int ray
        found = None
        for ray in range(RAYS):
            turn = (ray + 1) // 2 * (1 if ray % 2 else -1) * 2 * M_PI / RAYS
            weight = 1 + (BACKWARD - 1) * max(-cos(turn), 0)
            along_x, along_y, run, to_floor = cos(heading + turn), sin(heading + turn), STRIDE_M, floor
            while run * weight < best:
                to_x, to_y = x + run * along_x, y + run * along_y
                to_floor = self.floor_at(to_x, to_y, to_floor)
                room = (<Clearance>self.walls[to_floor]).nearest(to_x, to_y, self.radius + 2 * ROOM_TO_LAND_M).distance
                if room < needed + 0.006:  # the most that a corner can come nearer between two strides
                    break
                if room >= self.radius + ROOM_TO_LAND_M and not self.in_the_way(to_x, to_y, to_floor):
                    best, found = run * weight, (to_x, to_y, self.heights[to_floor])
                run += STRIDE_M
        return found


cdef inline bint _on(const double* stair, double x, double y, Py_ssize_t floor, double beyond) noexcept:
    x, y = x - stair[0], y - stair[1]
    return (
        0 <= floor - stair[2] <= 1
        and fabs(x * stair[3] + y * stair[4]) <= stair[5] + beyond
        and fabs(y * stair[3] - x * stair[4]) <= stair[6] + beyond / 2
    )
