"""Runs a notebook's cells in a process of their own: from bytes to plain data."""
