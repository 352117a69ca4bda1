"""Signals: lengths through convolutions, masked windows and norms, and CTC."""
