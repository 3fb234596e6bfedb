"""Brigades with a radio. A macro level shares them out among the fires; a micro level picks each one's target."""

from libc.math cimport INFINITY, exp, log, pow
from libc.stdint cimport uint64_t

import numpy as np

from planner.fire._brigades cimport Brigades, Policy
from planner.fire._fire cimport HEAT_PER_WATER, IGNITION_POINT, is_burning
from planner.fire._random cimport seeded, uniform

cdef enum Rule:
    PRESSING, NEAREST, COOLEST, WET_NEIGHBOUR, REFILL, RULES

cdef enum:
    FREE = 0  # the group of brigades that go to no fire
    STATES = 24

RULE_NAMES = ("pressing", "nearest", "coolest", "wet a neighbour", "refill")
TABLE_SHAPE = (STATES, RULES)

cdef struct Weights:
    # The logarithm of a fire's worth is linear in these.
    double area, heat, burning, inferno, exposure, age
    # A fire needs exp(need) * (loads of water to put it out) ** need_growth brigades.
    double need, need_growth, teamwork
    # What a brigade pays for a cycle's drive, and gains by staying with its fire or by going to none.
    double travel, loyalty, freedom
    double cluster_m  # fires this close are one
    double top_up, leave  # tank levels: below the first a free brigade refills, and at the second it has enough
    double scout_heat, scout_area, scout_travel, scout_apart


cdef double settle(const double[:, ::1] utility, const double[:, ::1] cost, int groups, int[::1] choice,
                   int[::1] size) noexcept:
    """Best responses in turn, until nobody gains by moving. Returns the team's utility less its costs."""
    cdef int brigade, group, best, calm = 0, count = choice.shape[0]
    cdef double gain, most, total = 0
    size[:groups] = 0
    for brigade in range(count):
        size[choice[brigade]] += 1
    brigade = 0
    while calm < count:
        best = choice[brigade]
        size[best] -= 1
        most = utility[best, size[best] + 1] - utility[best, size[best]] - cost[brigade, best] + 1e-9
        for group in range(groups):
            gain = utility[group, size[group] + 1] - utility[group, size[group]] - cost[brigade, group]
            if gain > most:
                most, best = gain, group
        calm = calm + 1 if best == choice[brigade] else 1
        choice[brigade] = best
        size[best] += 1
        brigade = brigade + 1 if brigade + 1 < count else 0
    for group in range(groups):
        total += utility[group, size[group]]
    for brigade in range(count):
        total -= cost[brigade, choice[brigade]]
    return total


cpdef void assign(const double[:, ::1] utility, const double[:, ::1] cost, int groups, int[::1] choice,
                  int[::1] trial, int[::1] size) noexcept:
    """The DCOP: chooses a group for each brigade, to maximise sum utility[group, its size] - sum cost[brigade, group].

    Local search from the given choice. A fire may repay several brigades but not one, so it then tries to draw the
    nearest few to each group at once. `trial` and `size` are scratch space.
    """
    cdef double best = settle(utility, cost, groups, choice, size), total, gain, most, least, extra
    cdef int group, brigade, joining, nearest, members, count = choice.shape[0]
    for group in range(groups):
        # How many of the nearest brigades this group repays best, if nobody missed them.
        members, most, gain = 0, 0, 0
        for brigade in range(count):
            trial[brigade] = -1
        for joining in range(1, count + 1):
            least, nearest = INFINITY, 0
            for brigade in range(count):
                extra = cost[brigade, group] - cost[brigade, choice[brigade]]
                if trial[brigade] < 0 and extra < least:
                    least, nearest = extra, brigade
            if least == INFINITY:
                break
            trial[nearest] = joining
            gain -= least
            if gain + utility[group, joining] > most:
                most, members = gain + utility[group, joining], joining
        if members > 1:
            for brigade in range(count):
                trial[brigade] = group if 0 < trial[brigade] <= members else choice[brigade]
            total = settle(utility, cost, groups, trial, size)
            if total > best:
                best = total
                for brigade in range(count):
                    choice[brigade] = trial[brigade]


cdef class Team(Policy):
    cdef Weights weights
    cdef const double[:, ::1] values
    cdef double exploration
    cdef uint64_t random
    cdef Brigades crew
    cdef int radio, fire_count, groups
    cdef int[::1] fires, group_of, choice, trial, size, last_target, refilling
    cdef double[::1] temperature, urgency, group_worth, group_need, lure, crowd
    cdef double[:, ::1] utility, cost
    cdef readonly int[::1] decisions  # each brigade's state * RULES + rule in this cycle, or -1

    def __init__(self, dict weights, values, double exploration=0, seed=0):
        """`values` is the micro level's table. A share `exploration` of its choices are made at random."""
        self.weights, self.exploration, self.random = weights, exploration, seeded(seed)
        self.values = np.ascontiguousarray(values, float).reshape(TABLE_SHAPE)  # shared with a learner

    cdef void join(self, Brigades crew):
        self.crew, self.radio = crew, crew.count
        self.fires, self.group_of, self.size = np.zeros((3, crew.buildings + 1), np.int32)
        self.choice, self.trial, self.refilling, self.decisions = np.zeros((4, crew.count), np.int32)
        self.last_target = np.full(crew.count, crew.buildings, np.int32)
        self.temperature, self.urgency, self.group_worth, self.group_need, self.lure = np.zeros((5, crew.buildings + 1))
        self.utility, self.cost = np.zeros((crew.buildings + 1, crew.count + 1)), np.zeros((crew.count, len(self.size)))
        self.crowd = np.arange(crew.count + 1.0) ** self.weights.teamwork

    cpdef void command(self, Brigades brigades):
        cdef int brigade
        cdef bint scouting = False
        if self.crew is not brigades:
            self.join(brigades)
        self.group_fires()
        self.allocate()
        for brigade in range(brigades.count):
            self.decisions[brigade], self.last_target[brigade] = -1, brigades.buildings
            if self.refilling[brigade]:
                self.refill(brigade)
            elif self.choice[brigade] != FREE:
                self.fight(brigade)
            elif brigades.tank[brigade] < self.weights.top_up * self.weights.leave * brigades.capacity:
                self.refill(brigade)
            else:
                if not scouting:
                    self.rate_unseen()
                    scouting = True
                self.scout(brigade)

    cdef double drive_cycles(self, int brigade, int building) noexcept:
        """Roughly, until the building is in reach."""
        cdef double beyond = self.crew.distance(brigade, building) - self.crew.reach_mm
        return 1 + beyond / self.crew.drive_mm if beyond > 0 else 0

    cdef void group_fires(self) noexcept:
        """Lists the fires that are believed to burn, group after group, with each group's worth and need."""
        cdef Weights* w = &self.weights
        cdef int building, member, other, entry, stage, done = 0
        cdef double exposed, worth, need
        for building in range(self.crew.buildings):
            if self.crew.seen_cycle[self.radio, building] == self.crew.cycle:
                self.temperature[building] = self.crew.seen_temperature[self.radio, building]
            stage = self.crew.seen_fieryness[self.radio, building]
            self.group_of[building] = -(is_burning(stage) and self.temperature[building] >= IGNITION_POINT)
        self.groups, self.fire_count = 1, 0
        for building in range(self.crew.buildings):
            if self.group_of[building] >= 0:
                continue
            self.group_of[building], self.fires[self.fire_count] = self.groups, building
            self.group_worth[self.groups] = self.group_need[self.groups] = 0
            self.fire_count += 1
            while done < self.fire_count:
                member, exposed = self.fires[done], 0
                done += 1
                for entry in range(self.crew.neighbour_start[member], self.crew.neighbour_start[member + 1]):
                    other = self.crew.neighbour[entry]
                    if self.group_of[other] < 0 and self.crew.neighbour_mm[entry] < w.cluster_m * 1000:
                        self.group_of[other], self.fires[self.fire_count] = self.groups, other
                        self.fire_count += 1
                    elif self.crew.seen_fieryness[self.radio, other] in (0, 4, 5):
                        exposed += self.crew.ground_m2[other]
                stage = self.crew.seen_fieryness[self.radio, member]
                worth = exp(
                    w.area * log(self.crew.ground_m2[member] / 200) + w.heat * log(self.temperature[member] / 200)
                    + w.burning * (stage == 2) + w.inferno * (stage == 3) + w.exposure * log(0.25 + exposed / 400)
                    + w.age * log(1 + self.crew.cycle - self.crew.seen_cycle[self.radio, member])
                )
                need = self.temperature[member] * self.crew.heat_capacity[member] / (HEAT_PER_WATER * self.crew.power)
                need = exp(w.need + w.need_growth * log(need))
                self.urgency[member] = worth / need
                self.group_worth[self.groups] += worth
                self.group_need[self.groups] += need
            self.groups += 1

    cdef void allocate(self) noexcept:
        cdef int group, brigade, k, count = self.crew.count
        cdef double need, cost
        for k in range(count + 1):
            self.utility[<int>FREE, k] = k * self.weights.freedom
        for group in range(1, self.groups):
            need = pow(self.group_need[group], self.weights.teamwork)
            for k in range(count + 1):
                self.utility[group, k] = self.group_worth[group] * self.crowd[k] / (self.crowd[k] + need)
        for brigade in range(count):
            if self.crew.tank[brigade] == 0:
                self.refilling[brigade] = True
            elif self.crew.tank[brigade] >= self.weights.leave * self.crew.capacity:
                self.refilling[brigade] = False
            self.cost[brigade, 1:self.groups] = INFINITY
            self.choice[brigade] = FREE
            if not self.refilling[brigade]:
                for k in range(self.fire_count):
                    group = self.group_of[self.fires[k]]
                    cost = self.weights.travel * self.drive_cycles(brigade, self.fires[k])
                    self.cost[brigade, group] = min(self.cost[brigade, group], cost)
                self.choice[brigade] = group = self.group_of[self.last_target[brigade]]
                self.cost[brigade, group] -= self.weights.loyalty if group != FREE else 0
            self.cost[brigade, <int>FREE] = 0
        assign(self.utility, self.cost, self.groups, self.choice, self.trial, self.size)

    cdef int pick(self, int brigade, int rule) noexcept:
        """The building in the brigade's group that the rule prefers."""
        cdef int k, building, best = -1
        cdef double merit, most = -INFINITY
        for k in range(self.fire_count):
            building = self.fires[k]
            if self.group_of[building] == self.choice[brigade]:
                if rule == NEAREST:
                    merit = -self.crew.distance(brigade, building)
                elif rule == COOLEST:
                    merit = -self.temperature[building]
                else:
                    merit = self.urgency[building] / (1 + self.drive_cycles(brigade, building))
                if merit > most:
                    most, best = merit, building
        return best

    cdef void fight(self, int brigade):
        cdef int target = self.pick(brigade, PRESSING), rule = PRESSING, each, entry, other
        cdef double warmest = 0
        # The tank in thirds, a small group or a large one, a young fire or an old one, in reach or not.
        cdef int state = min(3 * self.crew.tank[brigade] // self.crew.capacity, 2)
        state = 2 * state + (self.group_need[self.choice[brigade]] > self.crew.count / 2.0)
        state = 2 * state + (self.crew.seen_fieryness[self.radio, target] > 1)
        state = 2 * state + (self.drive_cycles(brigade, target) == 0)
        for each in range(<int>RULES):
            if self.values[state, each] > self.values[state, rule]:
                rule = each
        if self.exploration and uniform(&self.random) < self.exploration:
            rule = <int>(uniform(&self.random) * <int>RULES)
        self.decisions[brigade] = state * RULES + rule
        if rule == REFILL:
            self.refill(brigade)
            return
        self.last_target[brigade] = target = self.pick(brigade, rule)
        if rule == WET_NEIGHBOUR:
            for entry in range(self.crew.neighbour_start[target], self.crew.neighbour_start[target + 1]):
                other = self.crew.neighbour[entry]
                if warmest < self.temperature[other] < IGNITION_POINT and not self.crew.is_refuge[other]:
                    warmest, target = self.temperature[other], other
        self.attack(brigade, target)

    cdef void attack(self, int brigade, int building):
        self.crew.attack(brigade, building)
        if self.drive_cycles(brigade, building) == 0:  # hoses reach further than eyes, so count the water
            self.temperature[building] -= HEAT_PER_WATER * self.crew.power / self.crew.heat_capacity[building]

    cdef void refill(self, int brigade):
        self.refilling[brigade] = True
        self.crew.fetch_water(brigade)

    cdef void rate_unseen(self) noexcept:
        """A building is worth a look if it has gone unseen for long, is large, and lies near heat."""
        cdef int building, entry, age
        cdef double heat
        for building in range(self.crew.buildings):
            age = self.crew.cycle - self.crew.seen_cycle[self.radio, building]
            self.lure[building] = 0
            if age and not self.group_of[building] and self.crew.seen_fieryness[self.radio, building] != 8:
                heat = self.crew.seen_temperature[self.radio, building]
                for entry in range(self.crew.neighbour_start[building], self.crew.neighbour_start[building + 1]):
                    heat += self.crew.seen_temperature[self.radio, self.crew.neighbour[entry]]
                self.lure[building] = age * exp(
                    self.weights.scout_heat * log(1 + heat / 100)
                    + self.weights.scout_area * log(1 + self.crew.ground_m2[building])
                )

    cdef void scout(self, int brigade):
        cdef int building, entry, best = -1
        cdef double merit, most = 0
        for building in range(self.crew.buildings):
            if self.lure[building] > most:
                merit = self.crew.distance(brigade, building) / self.crew.drive_mm
                merit = self.lure[building] / pow(1 + merit, self.weights.scout_travel)
                if merit > most:
                    most, best = merit, building
        if best < 0:
            return
        self.crew.drive(brigade, best)
        self.lure[best] = 0  # the others look elsewhere
        for entry in range(self.crew.neighbour_start[best], self.crew.neighbour_start[best + 1]):
            self.lure[self.crew.neighbour[entry]] *= self.weights.scout_apart
