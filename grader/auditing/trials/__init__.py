"""Runs the model: each sequence alone, and in batches that differ in one respect each."""
