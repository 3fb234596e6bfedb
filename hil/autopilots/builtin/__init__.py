"""A small autopilot that speaks MAVLink as ArduCopter does, for flights at over 100 times real time."""
