"""Buildings, the grid MDP, the Q-table and the guide that turns it into setpoints."""
