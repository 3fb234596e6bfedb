"""Fire spread as in RoboCup Rescue, brigades that fight it, and the same fire in the rooms of a building."""
