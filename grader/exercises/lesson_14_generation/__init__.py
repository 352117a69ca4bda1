"""Generating in batches: left padding, positions, the KV cache, and rows that leave and join."""
