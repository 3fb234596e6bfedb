"""The guide's and the station's ends of the ground link, as pure cores."""
