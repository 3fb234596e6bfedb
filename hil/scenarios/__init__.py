"""What happens during a simulated flight: faults, followers and fire."""
