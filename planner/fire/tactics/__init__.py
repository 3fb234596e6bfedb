"""Brigade policies, and how they are learned and judged."""
