"""The two autopilots of a simulated flight: the built-in one and ArduCopter SITL."""
