"""Runs code, and finds what each value is and what it depends on. It imports only torch."""
