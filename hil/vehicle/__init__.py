"""The simulated Y6, and what it can touch."""
