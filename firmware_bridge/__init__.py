"""Everything that speaks to ArduPilot or to a pose source."""
