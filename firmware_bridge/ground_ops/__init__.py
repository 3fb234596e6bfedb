"""Work on a disarmed vehicle: set-up, logs, and the tests that are done with the propellers off."""
