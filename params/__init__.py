"""Settings, the bad-input error and the file helpers that every package shares."""
