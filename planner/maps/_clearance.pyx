"""Exact distances from any point to the edges of a map's blocked pixels. Past the map's edge all is blocked."""

import numpy as np

from libc.math cimport cos, fmax, fmin, sin, sqrt

cdef double TOLERANCE_M = 1e-4
cdef double OPPOSITE = -0.7  # cosine of the angle between two walls that face each other
cdef unsigned short LONGEST_RUN = 65535


cdef class Clearance:
    """For each pixel it keeps the free run to its left and right, so a query visits one entry per row."""

    def __init__(self, tiling, free=None):
        self.tiling = tiling
        self.rows, self.columns, self.size = tiling.rows, tiling.columns, tiling.size_m
        self.origin_x, self.origin_y = tiling.origin_m
        self.cos, self.sin = cos(tiling.yaw_rad), sin(tiling.yaw_rad)
        if free is not None:
            self.runs = np.empty((self.rows, self.columns, 2), np.uint16)
            self.update(0, free)

    def copy(self):
        cdef Clearance twin = Clearance(self.tiling)
        twin.runs = np.array(self.runs)
        return twin

    def update(self, Py_ssize_t first_row, free_rows):
        """Takes new contents for whole rows."""
        cdef const unsigned char[:, ::1] free = free_rows.view(np.uint8)
        cdef Py_ssize_t row, column, mirrored
        cdef unsigned short left, right
        if free.shape[1] != self.columns or not 0 <= first_row <= self.rows - free.shape[0]:
            raise ValueError("the rows do not fit the map")
        for row in range(free.shape[0]):
            left = right = 0
            for column in range(self.columns):
                mirrored = self.columns - 1 - column
                left = left + (left < LONGEST_RUN) if free[row, column] else 0
                right = right + (right < LONGEST_RUN) if free[row, mirrored] else 0
                self.runs[first_row + row, column, 0] = left
                self.runs[first_row + row, mirrored, 1] = right

    cdef Wall nearest(self, double x, double y, double reach) noexcept nogil:
        """The nearest wall, or the distance `reach` if there is none nearer."""
        cdef double u = (self.cos * (x - self.origin_x) + self.sin * (y - self.origin_y)) / self.size
        cdef double v = (self.cos * (y - self.origin_y) - self.sin * (x - self.origin_x)) / self.size
        if not (0 <= u < self.columns and 0 <= v < self.rows):
            return Wall(0, x, y)
        cdef Py_ssize_t column = <Py_ssize_t>u, home = <Py_ssize_t>v, row, way
        cdef double limit = reach * reach / (self.size * self.size), best = limit
        cdef double within = u - column, best_du = 0, best_dv = 0, du, dv, left, right
        cdef const unsigned short* run
        if self.runs[home, column, 0] == 0:
            return Wall(0, x, y)
        for way in range(1, -2, -2):
            row, dv = (home, 0.0) if way == 1 else (home - 1, home - v)
            while dv * dv < best:
                du = 0
                if 0 <= row < self.rows:
                    run = &self.runs[row, column, 0]
                    if run[0]:
                        left, right = run[0] - 1 + within, run[1] - within
                        du = -left if left < right else right
                if du * du + dv * dv < best:
                    best, best_du, best_dv = du * du + dv * dv, du, dv
                row += way
                dv = row - v + (way < 0)
        if best == limit:
            return Wall(reach, x, y)
        du, dv = best_du * self.size, best_dv * self.size
        return Wall(sqrt(best) * self.size, x + self.cos * du - self.sin * dv, y + self.sin * du + self.cos * dv)

    cdef Wall middle(self, double x, double y, Wall wall, double reach) noexcept nogil:
        """Straight away from `wall`, the point that is `reach` from it or as far from another wall, and its room."""
        if wall.distance <= 0 or wall.distance >= reach:
            return Wall(wall.distance, x, y)
        cdef double away_x = (x - wall.x) / wall.distance, away_y = (y - wall.y) / wall.distance, dx, dy
        cdef Wall other
        for _ in range(6):  # a ball that touches the wall shrinks until it is empty
            other = self.nearest(wall.x + away_x * reach, wall.y + away_y * reach, reach)
            if other.distance > reach - 1e-3:
                break
            dx, dy = other.x - wall.x, other.y - wall.y
            reach = fmax(wall.distance, (dx * dx + dy * dy) / (2 * (dx * away_x + dy * away_y)))
        return Wall(reach, wall.x + away_x * reach, wall.y + away_y * reach)

    cdef bint pinched(self, double x, double y, Wall wall, double half_gap) noexcept nogil:
        """Whether the point lies between `wall` and a facing one that are less than twice `half_gap` apart."""
        if wall.distance <= 0 or wall.distance >= half_gap:
            return False
        cdef double away_x = (x - wall.x) / wall.distance, away_y = (y - wall.y) / wall.distance
        x, y = wall.x + away_x * half_gap, wall.y + away_y * half_gap
        cdef Wall other = self.nearest(x, y, half_gap)
        if other.distance > half_gap - TOLERANCE_M:
            return False
        return (x - other.x) * away_x + (y - other.y) * away_y <= OPPOSITE * other.distance

    cdef bint passes(
        self, double x0, double y0, double room0, double x1, double y1, double room1, double radius
    ) noexcept nogil:
        """Whether a disc can slide between two points whose distances from the walls are known."""
        cdef double room = fmin(room0, room1), half_squared = ((x1 - x0) ** 2 + (y1 - y0) ** 2) / 4
        cdef double least = fmax(radius - TOLERANCE_M, TOLERANCE_M), x = (x0 + x1) / 2, y = (y0 + y1) / 2
        if room * room - half_squared >= least * least:
            return True
        if room < least + TOLERANCE_M / 2:
            return False
        room = self.nearest(x, y, sqrt(least * least + half_squared) + TOLERANCE_M).distance
        return self.passes(x0, y0, room0, x, y, room, radius) and self.passes(x, y, room, x1, y1, room1, radius)

    cpdef bint is_clear(self, double x0, double y0, double x1, double y1, double radius) noexcept:
        cdef double reach = radius + 0.5
        return self.passes(
            x0, y0, self.nearest(x0, y0, reach).distance, x1, y1, self.nearest(x1, y1, reach).distance, radius
        )

    def at(self, double x, double y, double reach):
        """Metres to the nearest wall, up to `reach`."""
        return self.nearest(x, y, reach).distance

    def width(self, double x, double y, double widest):
        """The width of the passage at a point, or `widest` if no wall faces the nearest one within that."""
        cdef Wall wall = self.nearest(x, y, widest / 2), middle = self.middle(x, y, wall, widest / 2)
        return 2 * middle.distance if self.pinched(x, y, wall, middle.distance + 0.02) else widest

    def sample_cells(self, cells, window, allowed_cells, double radius, double gap, double reach, int directions):
        """For a window of cells: the room at each centre, or -1 if the disc does not fit, and its moves as bits.

        A move is open if the disc can slide along it, through no gap narrower than `gap`.
        """
        cdef const unsigned char[:, ::1] allowed = allowed_cells.view(np.uint8)
        cdef Py_ssize_t rows = allowed.shape[0], columns = allowed.shape[1], row, column, to_row, to_column
        rooms, all_moves = np.full((rows, columns), -1, np.float32), np.zeros((rows, columns), np.uint16)
        cdef float[:, ::1] room = rooms
        cdef unsigned short[:, ::1] moves = all_moves
        cdef double x0, y0, x, y, to_x, to_y, least, half_gap = gap / 2
        cdef double step_x = cells.size_m * cos(cells.yaw_rad), step_y = cells.size_m * sin(cells.yaw_rad)
        cdef double plenty = fmax(radius, half_gap) + 0.75 * cells.size_m
        cdef int way
        cdef Wall wall
        # Half of the level moves of grid.MOVES; each one's reverse has the next bit.
        cdef int[4] bits = [0, 2, 6, 8], across = [1, 0, 1, -1], up = [0, 1, 1, 1]
        x0, y0 = cells.to_metres(window[1].start + 0.5, window[0].start + 0.5)
        reach = fmax(reach, plenty + TOLERANCE_M)
        with nogil:
            for row in range(rows):
                for column in range(columns):
                    if allowed[row, column]:
                        x, y = x0 + column * step_x - row * step_y, y0 + column * step_y + row * step_x
                        wall = self.nearest(x, y, reach)
                        if wall.distance >= fmax(radius - 1e-9, 2 * TOLERANCE_M):
                            if not self.pinched(x, y, wall, half_gap):
                                room[row, column] = wall.distance
            for row in range(rows):
                for column in range(columns):
                    if room[row, column] < 0:
                        continue
                    x, y = x0 + column * step_x - row * step_y, y0 + column * step_y + row * step_x
                    for way in range(directions // 2):
                        to_row, to_column = row + up[way], column + across[way]
                        if to_row >= rows or not 0 <= to_column < columns or room[to_row, to_column] < 0:
                            continue
                        least = min(room[row, column], room[to_row, to_column])
                        if least < plenty:
                            to_x = x + across[way] * step_x - up[way] * step_y
                            to_y = y + across[way] * step_y + up[way] * step_x
                            if not self.passes(x, y, room[row, column], to_x, to_y, room[to_row, to_column], radius):
                                continue
                            if _squeezes(self, x, y, to_x, to_y, least, half_gap):
                                continue
                        moves[row, column] |= 1 << bits[way]
                        moves[to_row, to_column] |= 2 << bits[way]
        return rooms, all_moves


cdef bint _squeezes(
    Clearance walls, double x0, double y0, double x1, double y1, double room, double half_gap
) noexcept nogil:
    """Whether a move whose ends have `room` crosses a gap that is too narrow, looked for every 5 cm or so."""
    cdef double length = sqrt((x1 - x0) ** 2 + (y1 - y0) ** 2), x, y
    cdef int sample, samples = 2 + <int>(length / 0.07)
    if room * room - length * length / 4 >= half_gap * half_gap:
        return False
    for sample in range(1, samples):
        x, y = x0 + (x1 - x0) * sample / samples, y0 + (y1 - y0) * sample / samples
        if walls.pinched(x, y, walls.nearest(x, y, half_gap), half_gap):
            return True
    return False
