"""Finds each sequence in an output, and measures how far it is from its answer alone."""
