"""One module for each family of commands. Heavy imports go inside the commands, to keep start-up short."""
