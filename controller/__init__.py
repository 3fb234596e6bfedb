"""Reference shaping, SE(3) control, observers and the Y6 mixer. No I/O."""
