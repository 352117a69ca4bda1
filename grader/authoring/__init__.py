"""Builds the notebooks: sources, then executed solutions, then starters."""
