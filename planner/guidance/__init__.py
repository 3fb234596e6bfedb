"""From a Q-table to smooth setpoints: the guide, its course, landing spots and map edits."""
