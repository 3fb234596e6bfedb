"""Where the vehicle is, what pushes it, and whether its motors are sound."""
