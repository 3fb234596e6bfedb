"""The ground station: a page in the browser that shows a flight, live or from a log, and commands it."""
