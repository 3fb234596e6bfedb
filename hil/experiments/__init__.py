"""Many flights with one question: campaigns, trials and the tuner."""
