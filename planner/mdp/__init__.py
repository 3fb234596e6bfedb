"""The Q-table: learning it, storing it, and repairing it when the building changes."""
