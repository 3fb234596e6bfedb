"""The flight log, and what is learned from one."""
