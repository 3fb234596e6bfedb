"""Simulated sensors, which read the plant's truth."""
