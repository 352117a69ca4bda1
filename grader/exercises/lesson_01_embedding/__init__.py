"""Vocabularies, the embedding table, and the row that it keeps for padding."""
