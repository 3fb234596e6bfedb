"""The simulated world: plant, sensors, faults, autopilots and lock-step flights."""
