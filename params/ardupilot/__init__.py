"""ArduPilot's parameters: their names, their files, the values that y6evac wants, and the rules for the rest."""
