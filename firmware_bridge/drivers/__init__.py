"""The real-time drivers, which own the clock, the links and the disk, and run the pure cores on them."""
