"""What a person touches: the command line, the ground station and reports."""
