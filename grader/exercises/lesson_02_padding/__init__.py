"""Padding, lengths and masks; the last real step; pooling."""
