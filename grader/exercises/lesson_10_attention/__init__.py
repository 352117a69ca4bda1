"""Attention over a padded source, and batched beam search."""
