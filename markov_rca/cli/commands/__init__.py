"""The commands. Each imports the heavy libraries inside its function, so that `--help` answers at once."""
