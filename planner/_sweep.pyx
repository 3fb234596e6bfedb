"""Prioritised Q backups for the expected seconds to an exit.

A move costs its length times the seconds per metre of the cell that it leaves. With chance `slip` the outcome is
instead one of seven, drawn evenly: the six straight moves, or staying. A slip into a wall also stays.

Cells are admitted in order of value, as in Dijkstra's method. A slip makes a cell depend a little on those behind it,
so the band just admitted is backed up again, in the same order, until nothing in it changes.
"""

import numpy as np

from libc.math cimport INFINITY, fabs
from libc.string cimport memchr

cpdef enum:
    ACTIONS = 10
    STRAIGHT = 6  # the moves that come first, and that a slip can make
    EXIT = 10  # what a policy holds for a cell that has no move
    CUT_OFF = 11
    WALL = 12

cdef enum:  # the rank of a cell that is not in the order
    UNSEEN = -1
    FRONT = -2
    FIXED = -3
    STALE_FRONT = -4

cdef double TOLERANCE = 1e-6  # of one cheapest step
cdef int ADMISSIONS_PER_PASS = 3


cdef class Sweeper:
    """Solves in place, in slices of any size. Exits are the cells whose policy is EXIT; moves must be symmetric."""

    cdef const unsigned short[::1] moves
    cdef const float[::1] cost
    cdef double[::1] values
    cdef unsigned char[::1] policy, stale  # `stale` is indexed by rank
    cdef int[::1] rank, order, front
    cdef Py_ssize_t[ACTIONS] offsets
    cdef double[ACTIONS] lengths
    cdef double slip, step, threshold
    cdef Py_ssize_t admitted, first_stale, waiting
    cdef readonly long long backups

    def __init__(self, moves, cost, offsets, lengths, double slip, double step_s, values, policy):
        self.moves, self.cost, self.values, self.policy = moves, cost, values, policy
        if not len(moves) == len(cost) == len(values) == len(policy):
            raise ValueError("the arrays must have one entry for each cell")
        self.offsets, self.lengths, self.slip, self.step = offsets, lengths, slip, step_s
        self.rank, self.order, self.front = (np.empty(len(moves), np.int32) for _ in range(3))
        self.stale = np.zeros(len(moves), np.uint8)

    def restart(self, double kept_below):
        """Forgets every value that is not below `kept_below`."""
        cdef Py_ssize_t cell
        cdef int action
        kept_below = min(kept_below, self.settled_below())
        self.admitted = self.first_stale = self.waiting = 0
        self.threshold = 0
        with nogil:
            for cell in range(self.moves.shape[0]):
                self.rank[cell] = UNSEEN
                if self.policy[cell] == EXIT:
                    self.values[cell], self.rank[cell] = 0, FIXED
                elif self.values[cell] < kept_below:
                    self.rank[cell] = FIXED
                else:
                    self.values[cell] = INFINITY
                    self.policy[cell] = CUT_OFF if self.cost[cell] < INFINITY else WALL
            for cell in range(self.moves.shape[0]):
                if self.rank[cell] == FIXED:
                    for action in range(ACTIONS):
                        if self.moves[cell] >> action & 1:
                            self.discover(cell + self.offsets[action])

    def run(self, long long backups, Py_ssize_t until_settled=-1):
        """Works for about so many backups, or until one cell's value is final. Returns whether it got that far."""
        cdef long long last = self.backups + backups
        cdef int _
        with nogil:
            while not self.settled(until_settled) and self.backups < last:
                for _ in range(ADMISSIONS_PER_PASS):
                    self.admit()
                self.revise()
        return self.settled(until_settled)

    @property
    def reached(self):
        return self.admitted

    cdef double settled_below(self):
        cdef double least = INFINITY
        cdef Py_ssize_t index
        for index in range(self.first_stale, self.admitted):
            least = min(least, self.values[self.order[index]])
        return min(least, self.threshold) if self.waiting else least

    cdef bint settled(self, Py_ssize_t cell) noexcept nogil:
        if self.waiting == 0 and self.first_stale >= self.admitted:
            return True
        return cell >= 0 and (self.rank[cell] == FIXED or 0 <= self.rank[cell] < self.first_stale)

    cdef inline void discover(self, Py_ssize_t cell) noexcept nogil:
        if self.rank[cell] == UNSEEN:
            self.rank[cell] = STALE_FRONT
            self.front[self.waiting] = cell
            self.waiting += 1

    cdef void admit(self) noexcept nogil:
        """Raises the threshold by one step, and moves the cells of the front that are below it into the order."""
        cdef Py_ssize_t index, cell, kept = 0, first = self.admitted
        cdef double least = INFINITY
        cdef int action
        for index in range(self.waiting):
            cell = self.front[index]
            if self.rank[cell] == STALE_FRONT:
                self.rank[cell] = FRONT
                self.back_up(cell)
            least = min(least, self.values[cell])
        self.threshold = max(self.threshold, least) + self.step
        for index in range(self.waiting):
            cell = self.front[index]
            if self.values[cell] <= self.threshold:
                self.rank[cell], self.order[self.admitted], self.stale[self.admitted] = self.admitted, cell, True
                self.admitted += 1
            else:
                self.front[kept] = cell
                kept += 1
        self.waiting = kept
        for index in range(first, self.admitted):
            cell = self.order[index]
            for action in range(ACTIONS):
                if self.moves[cell] >> action & 1:
                    self.discover(cell + self.offsets[action])

    cdef void revise(self) noexcept nogil:
        """One pass over the stale cells, nearest to an exit first."""
        cdef Py_ssize_t index = self.first_stale
        cdef unsigned char* stale = &self.stale[0]
        cdef unsigned char* found
        self.first_stale = self.admitted
        while index < self.admitted:
            if not stale[index]:
                found = <unsigned char*>memchr(stale + index, 1, self.admitted - index)
                if found == NULL:
                    break
                index = found - stale
            stale[index] = False
            self.back_up(self.order[index])
            index += 1

    cdef inline void back_up(self, Py_ssize_t cell) noexcept nogil:
        """Gives a cell the value of its best action. If that is news, its neighbours go stale."""
        cdef double* value = &self.values[cell]
        cdef unsigned int moves = self.moves[cell]
        cdef double cost = self.cost[cell], best = INFINITY, slipped = 0, outcome, share = self.slip / (STRAIGHT + 1)
        cdef int action, chosen = CUT_OFF, stays = STRAIGHT + 1, rank
        for action in range(ACTIONS):
            if moves >> action & 1:
                outcome = cost * self.lengths[action] + value[self.offsets[action]]
                chosen = action if outcome < best else chosen
                best = outcome if outcome < best else best
                if action < STRAIGHT and outcome < INFINITY:  # a cell not yet valued counts as a wall for now
                    slipped += outcome
                    stays -= 1
        # Staying leads back to this cell's own value, so the equation is solved for it.
        outcome = ((1 - self.slip) * best + share * (slipped + stays * cost * self.lengths[0])) / (1 - share * stays)
        self.backups += 1
        self.policy[cell] = chosen
        if not fabs(outcome - value[0]) > TOLERANCE * self.step:
            return
        value[0] = outcome
        for action in range(ACTIONS):
            if moves >> action & 1:
                rank = self.rank[cell + self.offsets[action]]
                if rank >= 0:
                    self.stale[rank] = True
                    self.first_stale = min(self.first_stale, rank)
                elif rank == FRONT:
                    self.rank[cell + self.offsets[action]] = STALE_FRONT


def follow(const unsigned char[::1] policy, const unsigned short[::1] moves, offsets, Py_ssize_t cell):
    """The cells that a policy leads through, until an exit, a dead end, or the first cell that comes twice."""
    cdef Py_ssize_t[ACTIONS] steps = offsets
    cdef Py_ssize_t marker = cell, count = 0
    cells = [cell]
    while policy[cell] < ACTIONS and moves[cell] >> policy[cell] & 1:
        cell += steps[policy[cell]]
        cells.append(cell)
        if cell == marker:
            break
        count += 1
        if count & (count - 1) == 0:  # Brent's way to notice a loop
            marker = cell
    return np.array(cells)


def count_routes(const unsigned char[::1] policy, const unsigned short[::1] moves, offsets):
    """For each cell, how many cells the policy leads through it to an exit, itself included. 0 if it leads nowhere."""
    cdef Py_ssize_t[ACTIONS] steps = offsets
    cdef Py_ssize_t cell, other, index = 0, found = 0
    cdef int action
    counts = np.zeros(policy.shape[0], np.int32)
    cdef int[::1] through = counts, queue = np.empty(policy.shape[0], np.int32)
    for cell in range(policy.shape[0]):
        if policy[cell] == EXIT:
            queue[found] = cell
            found += 1
    while index < found:
        cell = queue[index]
        index += 1
        for action in range(ACTIONS):
            other = cell + steps[action]
            if moves[cell] >> action & 1 and policy[other] == action ^ 1:
                queue[found] = other
                found += 1
    for index in range(found - 1, -1, -1):
        cell = queue[index]
        through[cell] += 1
        if policy[cell] != EXIT:
            through[cell + steps[policy[cell]]] += through[cell]
    return counts


def steps_to(goals, const unsigned short[::1] moves, offsets):
    """The fewest moves from each cell to any of the goals, or -1 where there is no way."""
    cdef Py_ssize_t[ACTIONS] steps = offsets
    cdef Py_ssize_t cell, other, index = 0, found = 0
    cdef int action
    counts = np.full(moves.shape[0], -1, np.int32)
    cdef int[::1] count = counts, queue = np.empty(moves.shape[0], np.int32)
    for cell in set(goals):
        count[cell], queue[found] = 0, cell
        found += 1
    while index < found:
        cell = queue[index]
        index += 1
        for action in range(ACTIONS):
            other = cell + steps[action]
            if moves[cell] >> action & 1 and count[other] < 0:
                count[other], queue[found] = count[cell] + 1, other
                found += 1
    return counts
