"""Spares each nbgrader command over a second, which jsonschema spends on this optional grammar."""

raise ImportError
