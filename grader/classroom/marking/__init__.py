"""Runs repaired notebooks, and judges what they did."""
