"""The two methods that learn by moving, and the world that they move in."""

import numpy as np

cimport cython
from libc.stdint cimport uint32_t, uint64_t

cdef enum:
    ACTIONS = 10
    STRAIGHT = 6
    EXIT = 0xFFFF  # in GridWorld.places
    NOISE_BITS = 16
    BATCH = 128

cdef int DOOR_STEPS_LOG2 = 6  # every 64 steps, each door and window is open or closed anew
cdef float FIXED_POINT = 65536  # holds Q log k up to 4,000
cdef float GAMMA = 0.9, EXIT_REWARD = 100, WALL_REWARD = -1


cdef inline uint64_t mixed(uint64_t bits) noexcept nogil:
    """The output function of SplitMix64."""
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return bits ^ (bits >> 31)


@cython.final
cdef class GridWorld:
    """`places` holds for each cell 0, EXIT, or the number of its door or window, an index into `closed`."""

    cdef const unsigned short[::1] moves, places
    cdef const double[::1] closed
    cdef const Py_ssize_t[::1] starts
    cdef Py_ssize_t[ACTIONS] offsets
    cdef uint64_t seed, random_state, slip
    cdef readonly long long steps
    cdef readonly Py_ssize_t cell

    def __init__(self, moves, places, closed, starts, offsets, double slip, uint64_t seed):
        self.moves, self.places, self.closed, self.starts, self.offsets = moves, places, closed, starts, offsets
        self.slip, self.seed = <uint64_t>(slip * 2.0**32), mixed(seed + 1)
        self.random_state = self.seed
        self.cell = self.any_start()

    cdef inline uint64_t random(self) noexcept nogil:
        self.random_state += 0x9E3779B97F4A7C15ULL
        return mixed(self.random_state)

    cdef inline Py_ssize_t any_start(self) noexcept nogil:
        return self.starts[(self.random() >> 32) * self.starts.shape[0] >> 32]

    cdef inline Py_ssize_t move(self, Py_ssize_t cell, int action, uint64_t slip_bits, int* hit) noexcept nogil:
        """The cell that an action ends in, and whether it hit something. `slip_bits` is 32 random bits."""
        self.steps += 1
        if slip_bits < self.slip:
            action = slip_bits % (STRAIGHT + 1)
            if action == STRAIGHT:
                hit[0] = False
                return cell
        # Without a branch: whether a wall is hit is the least predictable thing here.
        cdef Py_ssize_t is_open = self.moves[cell] >> action & 1, target = cell + (self.offsets[action] & -is_open)
        cdef uint64_t place = self.places[target]
        hit[0] = 1 - is_open
        if 0 < place < EXIT and place != self.places[cell]:
            if mixed(self.seed + (place << 40) + (self.steps >> DOOR_STEPS_LOG2)) < self.closed[place] * 2.0**64:
                hit[0] = True
                return cell
        return target


cdef struct Entry:
    float[STRAIGHT] q
    uint32_t[STRAIGHT] visits


@cython.final
cdef class QLearner:
    """Algorithm 1 of the Y6 paper, with its equations 4, 20 and 21."""

    cdef GridWorld world
    cdef Entry[::1] entries
    cdef const int[::1] gumbel
    cdef readonly object table

    def __init__(self, GridWorld world):
        self.world = world
        layout = [("q", np.float32, STRAIGHT), ("visits", np.uint32, STRAIGHT)]
        self.entries = self.table = np.zeros(world.moves.shape[0], layout)
        shares = (np.arange(1 << NOISE_BITS) + 0.5) / (1 << NOISE_BITS)
        self.gumbel = (-np.log(-np.log(shares)) * FIXED_POINT).astype(np.int32) * 8

    cdef inline uint32_t draw(self, int* noise) noexcept nogil:
        """Fills in one step's noise, and returns the bits that decide a slip."""
        cdef uint64_t first = self.world.random(), second = self.world.random()
        cdef int action
        for action in range(STRAIGHT):
            noise[action] = self.gumbel[(first if action < 4 else second) >> NOISE_BITS * (action % 4) & 0xFFFF]
        return second >> 32

    def run(self, Py_ssize_t steps, double log_k, double log_k_per_step, int[::1] trail=None):
        """Makes so many steps, while k grows. `trail` gets the cell of each."""
        cdef GridWorld world = self.world
        cdef Entry* entries = &self.entries[0]
        cdef Entry* entry
        cdef int[BATCH][STRAIGHT] noise  # drawn ahead, so that a step never waits for it
        cdef uint32_t[BATCH] slip_bits
        cdef Py_ssize_t step, cell = world.cell, recorded = 0 if trail is None else trail.shape[0]
        cdef int action, place, hit
        cdef float reward
        with nogil:
            for step in range(steps):
                if step < recorded:
                    trail[step] = cell
                if step & (BATCH - 1) == 0:
                    for place in range(BATCH):
                        slip_bits[place] = self.draw(noise[place])
                entry, place = entries + cell, step & (BATCH - 1)
                action = choose(entry.q, log_k + log_k_per_step * step, noise[place])
                cell = world.move(cell, action, slip_bits[place], &hit)
                reward = WALL_REWARD * hit
                if world.places[cell] == EXIT:
                    reward, cell = EXIT_REWARD, world.any_start()
                else:
                    reward += GAMMA * largest(entries[cell].q)
                entry.visits[action] += 1
                entry.q[action] += (reward - entry.q[action]) * (<float>1 / (1 + entry.visits[action]))
        world.cell = cell

    def chosen(self, const float[::1] q, double log_k):
        """One draw of equation 21 for six Q values."""
        cdef int[STRAIGHT] noise
        self.draw(noise)
        return choose(&q[0], log_k, noise)


cdef inline float largest(const float* q) noexcept nogil:
    return max(max(max(q[0], q[1]), max(q[2], q[3])), max(q[4], q[5]))


cdef inline int choose(const float* q, float log_k, const int* noise) noexcept nogil:
    """The largest of Q log k plus Gumbel noise is a draw in proportion to k ** Q, and no power can overflow."""
    cdef int[STRAIGHT] scores  # in fixed point, with the action in the lowest bits, so that no branch is needed
    cdef int action
    for action in range(STRAIGHT):
        scores[action] = <int>(q[action] * (log_k * FIXED_POINT)) * 8 + (noise[action] + action)
    return max(max(max(scores[0], scores[1]), max(scores[2], scores[3])), max(scores[4], scores[5])) & 7


cdef class Explorer:
    """Learns which moves are open and what each cell costs, knowing only where it is and what a step has cost.

    In each round it tries once every move that has never worked, and walks to the nearest cell that has one left.
    Rounds lie far apart in time, so a door that was closed or a slip does not pass for a wall.
    """

    cdef GridWorld world
    cdef const float[::1] true_cost
    cdef readonly object moves, cost, visits
    cdef unsigned short[::1] known, tried
    cdef float[::1] known_cost
    cdef uint32_t[::1] visited
    cdef int[::1] queue, came_from, searched
    cdef list way
    cdef unsigned short every_action
    cdef int search, round_began, rounds
    cdef Py_ssize_t idle_starts, cells_seen
    cdef double slips, chances_to_slip
    cdef readonly int round

    def __init__(self, GridWorld world, cost, int actions, int rounds):
        count = len(cost)
        self.world, self.true_cost, self.every_action, self.rounds = world, cost, (1 << actions) - 1, rounds
        self.known = self.moves = np.zeros(count, np.uint16)
        self.known_cost = self.cost = np.full(count, np.inf, np.float32)
        self.visited = self.visits = np.zeros(count, np.uint32)
        self.tried = np.zeros(count, np.uint16)
        self.queue, self.came_from, self.searched = (np.zeros(count, np.int32) for _ in range(3))
        self.way = []

    @property
    def slip(self):
        """As estimated from the moves that ended in a third cell."""
        return min(self.slips / self.chances_to_slip, 0.5) if self.chances_to_slip else 0.0

    def run(self, Py_ssize_t steps, int[::1] trail=None, const unsigned char[::1] policy=None):
        """Explores for so many steps, or until the last round ends. Given a policy, it follows that instead."""
        cdef Py_ssize_t step
        cdef int action
        for step in range(steps):
            if policy is None and self.round == self.rounds:
                break
            if trail is not None:
                trail[step] = self.world.cell
            action = self.next_action() if policy is None else policy[self.world.cell]
            if action < ACTIONS:
                self.act(action)
            else:
                self.world.steps += 1
                self.begin_episode()

    cdef inline unsigned int untried(self, Py_ssize_t cell) noexcept:
        return self.every_action & ~(self.known[cell] | self.tried[cell])

    cdef int next_action(self):
        cdef Py_ssize_t cell = self.world.cell
        cdef int action
        if self.untried(cell):
            for action in range(ACTIONS):
                if self.untried(cell) >> action & 1:
                    self.tried[cell] |= 1 << action
                    self.way.clear()
                    self.idle_starts = 0
                    return action
        if self.way or self.find_way(cell):
            return self.action_between(cell, self.way[len(self.way) - 1])
        # Nothing is left here. Other parts of the building are only ever found by starting in them.
        self.idle_starts += 1
        if self.idle_starts > self.cells_seen:
            self.round, self.idle_starts, self.round_began = self.round + 1, 0, self.search
            self.tried[:] = 0
        return ACTIONS

    cdef int action_between(self, Py_ssize_t cell, Py_ssize_t target) noexcept:
        """Where a map is one row or column wide, two moves can share an offset; only one of them is ever open."""
        cdef int action
        for action in range(ACTIONS):
            if cell + self.world.offsets[action] == target and self.world.moves[cell] >> action & 1:
                return action
        return ACTIONS

    cdef bint find_way(self, Py_ssize_t start):
        cdef Py_ssize_t index = 0, found = 1, cell, other
        cdef int action
        if self.searched[start] < -self.round_began:  # a search of this round has already exhausted this part
            return False
        self.search += 1
        self.queue[0], self.searched[start] = start, self.search
        while index < found:
            cell = self.queue[index]
            index += 1
            if self.untried(cell):
                while cell != start:
                    self.way.append(cell)
                    cell = self.came_from[cell]
                return True
            for action in range(ACTIONS):
                other = cell + self.world.offsets[action]
                if self.known[cell] >> action & 1 and self.searched[other] != self.search:
                    if self.world.places[other] != EXIT:
                        self.searched[other], self.came_from[other], self.queue[found] = self.search, cell, other
                        found += 1
        for index in range(found):
            self.searched[self.queue[index]] = -self.search
        return False

    cdef void act(self, int action):
        cdef int hit, other
        cdef Py_ssize_t cell = self.world.cell, target = self.world.move(cell, action, self.world.random() >> 32, &hit)
        cdef int made = self.action_between(cell, target)
        self.cells_seen += self.visited[cell] == 0
        self.visited[cell] += 1
        self.known_cost[cell] = self.true_cost[cell]
        if self.round:  # by now it knows where a slip can lead
            self.slips += made != action and made < ACTIONS
            for other in range(STRAIGHT):
                self.chances_to_slip += (other != action and self.known[cell] >> other & 1) / (STRAIGHT + 1.0)
        if made == ACTIONS:
            return
        self.known[cell] |= 1 << made
        self.known[target] |= 1 << (made ^ 1)
        self.world.cell = target
        if self.world.places[target] == EXIT:
            self.begin_episode()
        elif self.way and self.way[len(self.way) - 1] == target:
            self.way.pop()
        elif self.way:
            self.way.append(cell)

    cdef void begin_episode(self):
        self.world.cell = self.world.any_start()
        self.way.clear()
