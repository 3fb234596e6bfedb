"""What a person touches: the command line, the ground station and reports."""

__version__ = "0.1.0"
