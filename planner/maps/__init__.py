"""Floor plans as people have them, and the building that they make."""
