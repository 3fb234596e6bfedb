"""MAVLink: frames, messages, commands, clocks, transports and signing."""
