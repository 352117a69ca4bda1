"""From the files that a student handed in to notebooks that can be run and marked."""
