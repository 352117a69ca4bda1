"""Documents end to end: offsets, positions, the mask, the labels, and filling rows."""
