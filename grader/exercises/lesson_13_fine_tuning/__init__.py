"""Causal attention, labels for completions, and a loss that does not depend on the grouping."""
