"""Prioritised Q backups for the expected seconds to an exit.

A move costs its length times the seconds per metre of the cell that it leaves. With chance `slip` the outcome is
instead one of seven, drawn evenly: the six straight moves, or staying. A slip into a wall also stays.

Cells are admitted in order of value, as in Dijkstra's method. A slip makes a cell depend a little on those behind it,
so the band just admitted is backed up again, in the same order, until nothing in it changes. A repair is the same
wave, started from the cells that changed: it forgets those whose routes ran through them, and spreads only as far as
values move.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, fabs
from libc.string cimport memchr

cpdef enum:
    ACTIONS = 10
    STRAIGHT = 6  # the moves that come first, and that a slip can make
    EXIT = 10  # what a policy holds for a cell that has no move
    CUT_OFF = 11
    WALL = 12

cdef enum:  # the rank of a cell that is not in the order
    IDLE = -1
    FRONT = -2  # waiting for the threshold to reach its value
    STALE_FRONT = -3

cdef enum:
    ALL_LEVEL_MOVES = 0b1111001111

cdef double TOLERANCE = 1e-6  # of one cheapest step
cdef int ADMISSIONS_PER_PASS = 3


@cython.final
cdef class Sweeper:
    """Solves in place, in slices of any size. Exits are the cells whose policy is EXIT; moves must be symmetric."""

    cdef const unsigned short[::1] moves
    cdef const float[::1] cost
    cdef double[::1] values
    cdef unsigned char[::1] policy
    cdef unsigned char[::1] stale, moved  # by rank: needs a backup; by cell: changed while in the front
    cdef int[::1] rank, order, front
    cdef Py_ssize_t[ACTIONS] offsets
    cdef double[ACTIONS] lengths
    cdef double slip, step, threshold
    cdef Py_ssize_t admitted, first_stale, waiting
    cdef readonly long long backups
    # In a draft, admitted cells are not revised. That is four times as fast, and values come out a per cent or two low.
    cdef public bint drafting

    def __init__(self, moves, cost, offsets, lengths, double slip, double step_s, values, policy):
        self.moves, self.cost, self.values, self.policy = moves, cost, values, policy
        if not len(moves) == len(cost) == len(values) == len(policy):
            raise ValueError("the arrays must have one entry for each cell")
        self.offsets, self.lengths, self.slip, self.step = offsets, lengths, slip, step_s
        self.rank = np.full(len(moves), IDLE, np.int32)
        self.order, self.front = np.empty(len(moves), np.int32), np.empty(len(moves), np.int32)
        self.stale, self.moved = np.zeros(len(moves), np.uint8), np.zeros(len(moves), np.uint8)

    def restart(self, changed):
        """Takes the cells whose cost, moves or being an exit have changed. To solve afresh, from values that are all
        infinite, give it the exits. It ends a draft, and returns how many cells it has forgotten."""
        cdef Py_ssize_t index = 0, count, cell, other
        cdef int action
        order, front, rank = np.asarray(self.order), np.asarray(self.front), np.asarray(self.rank)
        unfinished = front[: self.waiting], order[0 if self.drafting else self.first_stale : self.admitted]
        seeds = np.unique(np.concatenate((np.asarray(changed, np.int32), *unfinished)))
        rank[order[: self.admitted]] = rank[front[: self.waiting]] = IDLE
        self.admitted = self.first_stale = self.waiting = 0
        self.threshold, self.drafting = 0, False
        count = len(seeds)
        order[:count] = seeds
        np.asarray(self.values)[seeds] = np.where(np.asarray(self.policy)[seeds] == EXIT, 0, np.inf)
        while index < count:
            cell = self.order[index]
            index += 1
            if self.policy[cell] == EXIT:
                continue
            self.policy[cell] = CUT_OFF if self.cost[cell] < INFINITY else WALL
            for action in range(ACTIONS):
                other = cell + self.offsets[action]
                if self.moves[cell] >> action & 1 and self.policy[other] == action ^ 1:
                    if self.values[other] < INFINITY:
                        self.values[other], self.order[count] = INFINITY, other
                        count += 1
        # The wave starts wherever a forgotten cell borders on a value. In index order, memory is read in sequence.
        for cell in range(self.moves.shape[0]):
            if self.values[cell] == INFINITY and self.moves[cell]:
                for action in range(ACTIONS):
                    if self.moves[cell] >> action & 1 and self.values[cell + self.offsets[action]] < INFINITY:
                        self.discover(cell)
        for cell in seeds[np.asarray(self.policy)[seeds] == EXIT].tolist():
            for action in range(ACTIONS):
                if self.moves[cell] >> action & 1:
                    self.discover(cell + self.offsets[action])
        return count

    def run(self, long long backups, Py_ssize_t until_settled=-1):
        """Works for about so many backups, or until one cell's value is final. Returns whether it got that far."""
        cdef long long last = self.backups + backups
        cdef int _
        with nogil:
            while not self.settled(until_settled) and self.backups < last:
                for _ in range(ADMISSIONS_PER_PASS):
                    self.admit()
                if self.drafting:
                    self.first_stale = self.admitted
                else:
                    self.revise()
        return self.settled(until_settled)

    @property
    def reached(self):
        return self.admitted

    cdef bint settled(self, Py_ssize_t cell) noexcept nogil:
        cdef bint calm = self.first_stale >= self.admitted
        if calm and self.waiting == 0:
            return True
        if cell < 0 or not IDLE <= self.rank[cell] < self.first_stale:
            return False
        return self.values[cell] < (self.threshold if calm else self.values[self.order[self.first_stale]])

    cdef inline void discover(self, Py_ssize_t cell) noexcept nogil:
        if self.rank[cell] == IDLE and self.policy[cell] != EXIT:
            self.rank[cell], self.moved[cell] = STALE_FRONT, False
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
                self.moved[cell] |= self.back_up(cell, False)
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
            for action in range(ACTIONS if self.moved[cell] else 0):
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
            self.back_up(self.order[index], True)
            index += 1

    cdef inline bint back_up(self, Py_ssize_t cell, bint admitted) noexcept nogil:
        # Most cells lie in the open; with their moves as a constant, the compiler drops every test of them.
        if self.moves[cell] == ALL_LEVEL_MOVES:
            return _back_up(self, cell, ALL_LEVEL_MOVES, admitted)
        return _back_up(self, cell, self.moves[cell], admitted)


cdef inline bint _back_up(Sweeper sweeper, Py_ssize_t cell, unsigned int moves, bint admitted) noexcept nogil:
    """Gives a cell the value of its best action. If that is news it returns true, and its neighbours go stale."""
    cdef double* value = &sweeper.values[cell]
    cdef int* rank = &sweeper.rank[cell]
    cdef unsigned char* stale = &sweeper.stale[0]
    cdef double cost = sweeper.cost[cell], best = INFINITY, slipped = 0, outcome, share = sweeper.slip / (STRAIGHT + 1)
    cdef int action, chosen = CUT_OFF, stays = STRAIGHT + 1, other
    cdef Py_ssize_t first_stale = sweeper.first_stale
    for action in range(ACTIONS):
        if moves >> action & 1:
            outcome = cost * sweeper.lengths[action] + value[sweeper.offsets[action]]
            chosen += (outcome < best) * (action - chosen)
            best = outcome if outcome < best else best
            if action < STRAIGHT and outcome < INFINITY:  # a cell not yet valued counts as a wall for now
                slipped += outcome
                stays -= 1
    # Staying leads back to this cell's own value, so the equation is solved for it.
    outcome = (1 - sweeper.slip) * best + share * (slipped + stays * cost * sweeper.lengths[0])
    outcome /= 1 - share * stays
    sweeper.backups += 1
    sweeper.policy[cell] = chosen
    if not fabs(outcome - value[0]) > TOLERANCE * sweeper.step:
        return False
    value[0] = outcome
    for action in range(ACTIONS):
        if moves >> action & 1:
            other = rank[sweeper.offsets[action]]
            if other >= 0:
                stale[other] = True
                first_stale = min(first_stale, other)
            elif other == FRONT:
                rank[sweeper.offsets[action]] = STALE_FRONT
            elif admitted:
                sweeper.discover(cell + sweeper.offsets[action])
    sweeper.first_stale = first_stale
    return True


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
